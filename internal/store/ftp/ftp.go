// Package ftp is the store driver for FTP and FTPS servers. The tests of package
// fileserver run it against real ones.
package ftp

import (
	"context"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// New returns the store at an ftp:// or ftps:// address, without connecting.
func New(_ context.Context, address remote.Address) (store.Store, error) {
	dial, err := newDialer(address)
	if err != nil {
		return nil, address.Fail("", err)
	}
	return fileserver.New(address, fileserver.Protocol{Dial: dial, CheckKey: checkOneLine, CheckNewKey: checkUTF8}), nil
}

func checkOneLine(name string) error {
	if strings.ContainsAny(name, "\r\n") {
		return remote.Mark(fs.ErrInvalid, "FTP cannot carry a name with a line break")
	}
	return nil
}

func checkUTF8(name string) error {
	if !utf8.ValidString(name) {
		return remote.Mark(fs.ErrInvalid, "its name is not UTF-8, and an FTP server might store it as another")
	}
	return nil
}
