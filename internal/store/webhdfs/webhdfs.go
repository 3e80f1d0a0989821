// Package webhdfs is the store driver for HDFS by its REST interface, which name nodes
// and HttpFS servers offer. The tests in integration/stores run it against a real cluster.
package webhdfs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// cluster is what the sessions of one store share.
type cluster struct {
	remote.Address
	scheme    string // http or https
	tls       *tls.Config
	nameNodes *hadoop.NameNodes
}

// New returns the store at a webhdfs:// or swebhdfs:// address, without connecting.
func New(_ context.Context, address remote.Address) (store.Store, error) {
	c, err := newCluster(address)
	if err != nil {
		return nil, address.Fail("", err)
	}
	return fileserver.New(address, hadoop.Protocol(c.dial)), nil
}

func newCluster(address remote.Address) (*cluster, error) {
	password, err := address.Password()
	if err != nil {
		return nil, fmt.Errorf("password_file: %w", err)
	}
	if password != "" && address.Keytab != "" {
		return nil, errors.New("give a password or a keytab, not both")
	}
	if err := hadoop.CheckKerberos(address); err != nil {
		return nil, err
	}
	c := &cluster{Address: address, scheme: "http", nameNodes: hadoop.NewNameNodes(address)}
	if address.Scheme == remote.SWebHDFS {
		c.scheme = "https"
	}
	roots, err := remote.ReadAuthorities(address.CAFile)
	c.tls = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return c, err
}

// dial logs in, but leaves connecting to the first request.
func (c *cluster) dial(context.Context) (fileserver.Session, error) {
	login, err := logIn(c.Address)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: c.tls.Clone()}
	c.TuneTransport(transport)
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() {
		transport.CloseIdleConnections()
		login.logOut()
	})
	return &session{
		cluster: c, ctx: ctx, cancel: cancel, transport: transport, login: login, home: hadoop.HomeOf(login.user), isTwiceByHost: map[string]bool{},
	}, nil
}
