// Package sftp is the store driver for SFTP servers. The tests of package fileserver
// run it against real ones.
package sftp

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// New returns the store at an sftp:// address, without connecting.
func New(_ context.Context, address remote.Address) (store.Store, error) {
	dial, err := newDialer(address)
	if err != nil {
		return nil, address.Fail("", err)
	}
	return fileserver.New(address, fileserver.Protocol{Dial: dial}), nil
}
