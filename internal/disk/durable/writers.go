package durable

import "os"

// Writers says whether somebody is still writing a file.
type Writers int

// The answers of AskForWriters.
const (
	WritersUnknown Writers = iota
	NoWriter
	HasWriter
)

// IsBeingWritten reports whether a process is known to have the file open for writing.
func IsBeingWritten(file *os.File) bool { return AskForWriters(file) == HasWriter }
