// Package hdfs is the store driver for HDFS by its native protocol. The tests in
// integration/stores run it against a real cluster.
package hdfs

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// New returns the store at an hdfs:// address, without connecting.
func New(_ context.Context, address remote.Address) (store.Store, error) {
	if err := hadoop.CheckKerberos(address); err != nil {
		return nil, address.Fail("", err)
	}
	d := &dialer{Address: address, nameNodes: hadoop.NewNameNodes(address)}
	return fileserver.New(address, hadoop.Protocol(d.dial)), nil
}
