// Package spool holds what every writer and reader of a folder of piece files
// shares: how the files are named, and how a folder of any size is listed.
package spool

import (
	"fmt"
	"io"
	"os"
	"time"
)

// Suffix ends the name of a piece file.
const Suffix = ".piece"

// Marker is the file that marks a folder as a queue.
const Marker = ".piecewise-queue"

const namesAtOnce = 1024

// Names gives the stems of piece files. Its zero value is ready.
type Names struct{ last int64 }

// Next returns a stem that sorts after every one before it, whatever the clock does.
func (n *Names) Next() string {
	n.last = max(n.last+1, time.Now().UnixNano())
	return fmt.Sprintf("%016x", n.last)
}

// EachName visits the names in a folder without holding them all, until visit fails.
func EachName(folder *os.File, visit func(name string) error) error {
	for {
		names, err := folder.Readdirnames(namesAtOnce)
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
