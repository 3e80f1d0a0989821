// Package mail hands notices to a mail server by SMTP. It is apart from notify so that only the
// command links it.
package mail

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strconv"
	"time"

	gomail "github.com/wneessen/go-mail"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report/notify"
	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

const timeout = 30 * time.Second

// Server is a mail server. Its files are read for each mail, so they can be replaced.
type Server struct {
	Address string // HOST:PORT
	// TLS is starttls, implicit or none. If it is empty, the port decides between the first two.
	TLS, CAFile        string
	User, PasswordFile string
	From               string
}

// Check reports what is wrong with the server's files. It connects nowhere.
func (s Server) Check() error {
	_, passwordErr := s.password()
	_, rootsErr := s.roots()
	return errors.Join(passwordErr, rootsErr)
}

// Send is a notify.Mailer.
func (s Server) Send(ctx context.Context, notice notify.Mail) error {
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if err := errors.Join(message.From(s.From), message.To(notice.To)); err != nil {
		return err
	}
	message.Subject(notice.Subject)
	message.SetMessageIDWithValue(notice.ID + "@piecewise.invalid")
	message.SetGenHeader("Auto-Submitted", "auto-generated") // so that no vacation notice answers it
	message.SetBodyString(gomail.TypeTextPlain, notice.Body)

	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	client, err := s.client(ctx)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, message)
	if message.IsDelivered() { // a failure to say goodbye must not send it again
		return nil
	}
	return err
}

// client returns one whose connection ends with the context.
func (s Server) client(ctx context.Context) (*gomail.Client, error) {
	host, portText, _ := net.SplitHostPort(s.Address) // an error leaves the port empty
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, option.Errorf("server", s.Address, "use HOST:PORT")
	}
	roots, err := s.roots()
	if err != nil {
		return nil, err
	}
	secure := &tls.Config{ServerName: host, RootCAs: roots}
	isImplicit := s.TLS == "implicit" || (s.TLS == "" && port == gomail.DefaultPortSSL)
	dial := func(dialing context.Context, network, address string) (net.Conn, error) {
		connection, err := new(net.Dialer).DialContext(dialing, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = connection.Close() })
		if isImplicit {
			return tls.Client(connection, secure), nil
		}
		return connection, nil
	}
	options := []gomail.Option{gomail.WithPort(port), gomail.WithTimeout(timeout), gomail.WithTLSConfig(secure), gomail.WithDialContextFunc(dial)}
	switch {
	case isImplicit:
		options = append(options, gomail.WithSSL())
	case s.TLS == "none":
		options = append(options, gomail.WithTLSPolicy(gomail.NoTLS))
	default:
		options = append(options, gomail.WithTLSPolicy(gomail.TLSMandatory))
	}
	if s.User != "" {
		password, err := s.password()
		if err != nil {
			return nil, err
		}
		options = append(options, gomail.WithUsername(s.User), gomail.WithPassword(password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin))
	}
	return gomail.NewClient(host, options...)
}

func (s Server) password() (string, error) {
	if s.PasswordFile == "" {
		return "", nil
	}
	lines, err := textfile.ReadLines(s.PasswordFile)
	if err != nil {
		return "", option.Blame("password-file", "", textfile.WithoutPath(err))
	}
	if len(lines) != 1 {
		return "", option.Errorf("password-file", s.PasswordFile, "it must hold the password alone, on one line")
	}
	return lines[0], nil
}

// roots returns nil for the system's.
func (s Server) roots() (*x509.CertPool, error) {
	if s.CAFile == "" {
		return nil, nil
	}
	text, err := os.ReadFile(s.CAFile)
	if err != nil {
		return nil, option.Blame("ca-file", "", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, option.Errorf("ca-file", s.CAFile, "it holds no certificate in PEM form")
	}
	return roots, nil
}
