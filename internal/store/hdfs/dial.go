package hdfs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/jcmturner/gokrb5/v8/client"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const usualService = "hdfs"

type dialer struct {
	remote.Address
	nameNodes *hadoop.NameNodes
}

// dial returns a session with the active name node.
func (d *dialer) dial(ctx context.Context) (fileserver.Session, error) {
	options, err := d.logIn()
	if err != nil {
		return nil, err
	}
	var s *session
	err = d.nameNodes.Try(ctx, func(server string) (err error) {
		s, err = d.connect(ctx, server, options)
		return err
	})
	if err != nil {
		logOut(options.KerberosClient)
		return nil, err
	}
	s.kerberos = options.KerberosClient
	return s, nil
}

func (d *dialer) logIn() (options hdfs.ClientOptions, err error) {
	options.UseDatanodeHostname = d.DataNodeHostnames
	if d.Keytab == "" {
		options.User, err = hadoop.User(d.Address)
		return options, err
	}
	options.KerberosClient, err = hadoop.LogIn(d.Address)
	options.KerberosServicePrincipleName = hadoop.ServicePattern(cmp.Or(d.Service, usualService))
	// A secure data node either has a port below 1024, or says which protection it wants.
	options.DataTransferProtection = hdfs.DataTransferProtectionAuthentication
	options.SkipSaslForPrivilegedDatanodePorts = true
	return options, err
}

func logOut(kerberos *client.Client) {
	if kerberos != nil {
		kerberos.Destroy()
	}
}

// connect returns a session that starts with one name node, if that is the active one.
func (d *dialer) connect(ctx context.Context, server string, options hdfs.ClientOptions) (*session, error) {
	// It is asked alone first, since of several the client reports only the last one's failure.
	options.Addresses = []string{server}
	s, err := newSession(ctx, d.Options, options)
	if err != nil {
		return nil, d.explainRefusal(ctx, server, err)
	}
	others := slices.DeleteFunc(d.Servers(), func(other string) bool { return other == server })
	if len(others) == 0 && !s.defaults.EncryptDataTransfer {
		return s, nil
	}
	s.Close()
	// With the others the client follows a fail-over by itself, so that an upload outlasts it.
	options.Addresses = append(options.Addresses, others...)
	if s.defaults.EncryptDataTransfer {
		options.SkipSaslForPrivilegedDatanodePorts = false
	}
	return newSession(ctx, d.Options, options)
}

// explainRefusal finds out why a name node hung up, since the client drops the reason.
func (d *dialer) explainRefusal(ctx context.Context, server string, err error) error {
	if !errors.Is(err, errHungUp) {
		return err
	}
	switch reply := d.greet(ctx, server); {
	case d.Keytab == "" && strings.Contains(reply, "SIMPLE authentication is not enabled"):
		return hadoop.ErrNeedsKerberos
	case strings.HasPrefix(reply, "HTTP/"):
		return remote.Mark(remote.ErrConnection, "this is the port of a web server: write webhdfs://, or give the name node's RPC port")
	}
	return err
}

// greet opens a connection without Kerberos, and returns the server's objection, if it has one at once.
func (d *dialer) greet(ctx context.Context, server string) string {
	const greeting = "hrpc\x09\x00\x00" + "\r\n\r\n" // the line ends make a web server answer
	options := remote.Options{Timeout: min(d.Timeout, 2*time.Second)}
	conn, err := options.Dial(ctx, "tcp", server)
	if err != nil {
		return ""
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, greeting) // a failure leaves the reply empty
	reply, _ := io.ReadAll(io.LimitReader(conn, 1024))
	return string(reply)
}
