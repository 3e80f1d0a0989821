package sftp

import (
	"bytes"
	"encoding/binary"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
)

// From version 3 of the SFTP protocol.
const (
	openRequest    = 3
	mkdirRequest   = 14
	hasPermissions = 4
	// A request starts with its length, its type, its id and the length of its path.
	typeAt = 4
	pathAt = 13
)

// modeWriter carries requests to the server, and adds a mode to the one that
// creates a file or a folder, which the SFTP library cannot. A chmod afterwards
// would be too late: whoever has opened the file by then can read all that follows.
type modeWriter struct {
	io.WriteCloser
	pending atomic.Pointer[creation]
}

type creation struct {
	path string
	mode fs.FileMode
}

// create runs a request that creates path, so that it asks for mode.
func (w *modeWriter) create(path string, mode fs.FileMode, request func() error) error {
	w.pending.Store(&creation{path: path, mode: mode})
	defer w.pending.Store(nil)
	return request()
}

func (w *modeWriter) Write(request []byte) (int, error) {
	wanted := w.pending.Load()
	if wanted == nil || !createsWithoutAttributes(request, wanted.path) {
		return w.WriteCloser.Write(request)
	}
	withMode := slices.Clone(request[:len(request)-4])
	withMode = binary.BigEndian.AppendUint32(withMode, hasPermissions)
	withMode = binary.BigEndian.AppendUint32(withMode, uint32(wanted.mode.Perm()))
	binary.BigEndian.PutUint32(withMode, uint32(len(withMode)-4))
	if _, err := w.WriteCloser.Write(withMode); err != nil {
		return 0, err
	}
	return len(request), nil
}

// createsWithoutAttributes recognises a whole request to open or make path,
// which ends in the four bytes that say which attributes follow: none.
func createsWithoutAttributes(request []byte, path string) bool {
	if len(request) < pathAt || int(binary.BigEndian.Uint32(request)) != len(request)-4 {
		return false
	}
	creates := request[typeAt] == openRequest || request[typeAt] == mkdirRequest
	return creates && bytes.HasPrefix(request[pathAt:], []byte(path)) && bytes.HasSuffix(request, make([]byte, 4))
}
