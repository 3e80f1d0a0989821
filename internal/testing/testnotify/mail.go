// Package testnotify starts a mail server and a webhook's server on loopback, for tests.
package testnotify

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// The one account of a mail server, and an address that it refuses.
const (
	User     = "piecewise"
	Password = "piecewise0mail0password"
	Unknown  = "unknown@example.com"
)

// Mail is a message as a reader would see it.
type Mail struct {
	Recipients    []string
	Header        mail.Header
	Subject, Body string
}

// MailServer is an SMTP server that ends with its test.
type MailServer struct {
	Address, CAFile, PasswordFile string

	mu    sync.Mutex
	mails []Mail
}

// StartMail starts a server whose TLS is starttls, implicit or none. With TLS it asks for a login.
func StartMail(t testing.TB, security string) *MailServer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	s := &MailServer{Address: listener.Addr().String(), CAFile: filepath.Join(folder, "ca.pem"), PasswordFile: filepath.Join(folder, "password")}
	lender := httptest.NewTLSServer(nil) // for its certificate, which is that of 127.0.0.1
	lender.Close()
	testtool.WriteFile(t, s.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	testtool.WriteFile(t, s.PasswordFile, Password+"\n")
	secure := &tls.Config{Certificates: lender.TLS.Certificates}

	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &session{server: s, isAllowed: security == "none"}, nil
	}))
	server.ErrorLog = log.New(io.Discard, "", 0)
	switch security {
	case "starttls":
		server.TLSConfig = secure
	case "implicit":
		listener = tls.NewListener(listener, secure)
	}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	t.Cleanup(func() { _ = server.Close() })
	return s
}

// Mails returns what the server has taken so far.
func (s *MailServer) Mails() []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.mails)
}

type session struct {
	server     *MailServer
	isAllowed  bool
	recipients []string
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.isAllowed = user == User && password == Password
		if !s.isAllowed {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.isAllowed {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if to == Unknown {
		return &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	}
	s.recipients = append(s.recipients, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if err != nil {
		return err
	}
	var body bytes.Buffer
	if _, err := body.ReadFrom(quotedprintable.NewReader(message.Body)); err != nil {
		return err
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.mails = append(s.server.mails, Mail{s.recipients, message.Header, subject, strings.ReplaceAll(body.String(), "\r\n", "\n")})
	return nil
}

func (s *session) Reset()      { s.recipients = nil }
func (*session) Logout() error { return nil }
