package table

import (
	"cmp"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
)

// Source is a file to load.
type Source struct {
	// FileName is its absolute path on the host that it came from, or its URL.
	FileName string
	// RealName is a local file's path without the symlinks among its folders.
	RealName string
	// Open may be called twice. Its reader should fail if the file changes.
	Open func() (io.ReadCloser, error)
	// Limit is the widest mode that lets nobody read its rows who cannot read it. 0 sets none.
	Limit fs.FileMode
	// Announce, if set, returns the notices to commit together with the load.
	Announce func(Result) []Notice

	// TransferID identifies a received file. Host and KeyID are those of its sender.
	TransferID  string
	Host, KeyID string
	Sent        time.Time
	// How the sender read it, for what the schema leaves out.
	Encoding, RecordSeparator string
	RecordLength              int
	Binary                    bool // the length and the separator are in bytes
	// RecordFormat is variable or blocked if the sender cut it by descriptor words, and RecordDescriptor their kind.
	RecordFormat, RecordDescriptor string

	// The rest tells whether the file was loaded before.
	Stamp        string // the store's version of it
	StampIsProof bool   // the same stamp means the same content
	Size         int64
	ModTime      time.Time
	// Leaving says that the caller will archive or delete the file and then call Left,
	// unless there is a Shortfall. Of a received file, it says that its sender does not keep it.
	Leaving bool
	// HasGrown says that a received file is its last delivery and more, since that was not removed in time.
	HasGrown bool
}

func (s Source) realName() string { return cmp.Or(s.RealName, s.FileName) }

func (s Source) isReceived() bool { return s.TransferID != "" }

// unnamedHost stands for a sender that does not say who it is.
const unnamedHost = "?"

func (s Source) file() ledger.File {
	if !s.isReceived() {
		return ledger.File{FileName: s.FileName}
	}
	host := strings.ToLower(strings.ReplaceAll(s.Host, "\x00", ""))
	return ledger.File{FileName: s.FileName, Host: cmp.Or(host, unnamedHost), KeyID: s.KeyID}
}
