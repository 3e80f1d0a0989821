package ftp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strings"
	"sync/atomic"

	"github.com/jlaffaye/ftp"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

type dialer struct {
	remote.Address
	server   string
	tls      *tls.Config // nil for plain FTP
	implicit bool
	// lacksMLSD is learnt at the first login: a server without MLSD must be
	// asked for its dot-files, which the client can only be told before it dials.
	lacksMLSD atomic.Bool
}

func newDialer(address remote.Address) (fileserver.Dial, error) {
	usualPort := "21"
	if address.TLS == "implicit" {
		usualPort = "990"
	}
	host, port := address.HostPort(usualPort)
	d := &dialer{Address: address, server: net.JoinHostPort(host, port)}
	if _, err := d.Password(); err != nil {
		return nil, fmt.Errorf("password_file: %w", err)
	}
	if address.Scheme == remote.FTP {
		return d.dial, nil
	}
	roots, err := remote.ReadAuthorities(address.CAFile)
	d.tls = &tls.Config{ServerName: host, RootCAs: roots, MinVersion: tls.VersionTLS12}
	d.implicit = address.TLS == "implicit" || (address.TLS == "" && port == "990")
	return d.dial, err
}

func (d *dialer) dial(ctx context.Context) (fileserver.Session, error) {
	password, err := d.Password()
	if err != nil {
		return nil, remote.Mark(remote.ErrConnection, "password_file: %v", err)
	}
	lacksMLSD := d.lacksMLSD.Load()
	s := &session{}
	s.lifetime, s.end = context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, s.end)()
	if err := d.logIn(s, password, d.options(s, lacksMLSD)); err != nil {
		s.Close()
		return nil, d.explain(err, password)
	}
	if !lacksMLSD && !s.client.IsTimePreciseInList() {
		s.Close()
		d.lacksMLSD.Store(true)
		return d.dial(ctx)
	}
	return s, nil
}

func (d *dialer) logIn(s *session, password string, options []ftp.DialOption) (err error) {
	s.client, err = ftp.Dial(d.server, options...)
	if err != nil {
		return err
	}
	if d.User == "" {
		password = cmp.Or(password, "anonymous@")
	}
	if err := s.client.Login(cmp.Or(d.User, "anonymous"), password); err != nil {
		return err
	}
	home, err := s.client.CurrentDir()
	s.home = fileserver.Home(home)
	return err
}

func (d *dialer) explain(err error, password string) error {
	if cause := remote.ExplainNetwork(err); cause != nil {
		return cause
	}
	words := err.Error()
	reply, replied := errors.AsType[*textproto.Error](err)
	if replied {
		words = fmt.Sprint(reply.Code, " ", reply.Msg)
	}
	if password != "" { // some servers repeat a command that they refuse
		words = strings.ReplaceAll(words, password, "***")
	}
	if replied && reply.Code == ftp.StatusNotLoggedIn {
		return remote.Mark(fileserver.ErrLogin, "the server refused the login of %q: %s", cmp.Or(d.User, "anonymous"), remote.Line(words))
	}
	return remote.Mark(remote.ErrConnection, "cannot log in with %s://: %s", d.Scheme, remote.Line(words))
}

// options makes every connection of a session notice stalls and end with its lifetime.
func (d *dialer) options(s *session, lacksMLSD bool) []ftp.DialOption {
	options := []ftp.DialOption{ftp.DialWithForceListHidden(lacksMLSD), ftp.DialWithWritingMDTM(true)}
	config := d.tls.Clone()
	if config != nil {
		// Servers insist that a data connection resumes the TLS session of its own login.
		config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		options = append(options, ftp.DialWithTLS(config))
	}
	return append(options, ftp.DialWithDialFunc(func(network, address string) (net.Conn, error) {
		plain, err := d.Dial(s.lifetime, network, address)
		if err != nil {
			return nil, err
		}
		var conn net.Conn = &sessionConn{Conn: plain, stopWatching: context.AfterFunc(s.lifetime, func() { _ = plain.Close() })}
		if s.control == nil {
			return d.openControl(s, conn, config)
		}
		if config != nil {
			conn = &secureDataConn{Conn: tls.Client(conn, config)}
		}
		if s.listed != nil {
			conn = readingFrom{Conn: conn, reader: io.TeeReader(conn, s.listed)}
		}
		return conn, nil
	}))
}

// openControl secures a session's first connection, and shares it between the session and its client.
func (d *dialer) openControl(s *session, conn net.Conn, config *tls.Config) (net.Conn, error) {
	var greeting string
	if config != nil && !d.implicit {
		if err := askForTLS(textproto.NewConn(conn)); err != nil {
			return nil, err
		}
		greeting = "220 Ready\r\n" // the client waits for the one that askForTLS has read
	}
	if config != nil {
		conn = tls.Client(conn, config)
	}
	s.control = textproto.NewConn(conn)
	return readingFrom{Conn: conn, reader: io.MultiReader(strings.NewReader(greeting), s.control.R)}, nil
}

func askForTLS(control *textproto.Conn) error {
	if _, _, err := control.ReadResponse(ftp.StatusReady); err != nil {
		return err
	}
	if err := control.PrintfLine("AUTH TLS"); err != nil {
		return err
	}
	_, _, err := control.ReadResponse(ftp.StatusAuthOK)
	return err
}
