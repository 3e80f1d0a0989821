package amqp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

const (
	passwordVariable = "PIECEWISE_AMQP_PASSWORD"
	// guest is the user, and the password, of a fresh broker.
	guest = "guest"
)

// credentials say who each end is. Their files are read for every connection,
// so that a running agent picks up a new password or certificate.
type credentials struct {
	user, password, passwordFile string
	external                     bool // the client certificate logs in

	secure                                bool
	caFile, certFile, keyFile, serverName string
}

func (c credentials) checkCredentials() error {
	hasTLSParameters := c.external || c.caFile+c.certFile+c.keyFile+c.serverName != ""
	switch {
	case hasTLSParameters && !c.secure:
		return errors.New("it has TLS parameters, so it must start with amqps://")
	case c.keyFile != "" && c.certFile == "":
		return errors.New("keyfile needs certfile")
	case c.external && c.certFile == "":
		return errors.New("auth_mechanism=external needs certfile and keyfile")
	case c.password != "" && c.passwordFile != "":
		return errors.New("it has both a password and password_file: remove one")
	}
	_, loginErr := c.login()
	_, tlsErr := c.tlsConfig("")
	return cmp.Or(loginErr, tlsErr)
}

func (c credentials) login() (amqp091.Authentication, error) {
	if c.external {
		return &amqp091.ExternalAuth{}, nil
	}
	password, err := c.findPassword()
	return &amqp091.PlainAuth{Username: c.user, Password: password}, err
}

func (c credentials) findPassword() (string, error) {
	if c.passwordFile != "" {
		return readPassword(c.passwordFile)
	}
	if password := cmp.Or(c.password, os.Getenv(passwordVariable)); password != "" {
		return password, nil
	}
	if c.user == guest {
		return guest, nil
	}
	return "", errors.New("the user has no password: give it in the URL, in password_file or in " + passwordVariable)
}

func readPassword(path string) (string, error) {
	lines, err := textfile.ReadLines(path)
	if err != nil {
		return "", fmt.Errorf("password_file: %w", textfile.WithoutPath(err))
	}
	if len(lines) != 1 || strings.Contains(lines[0], "\x00") {
		return "", fmt.Errorf("password_file %s must hold the password alone, on one line, in UTF-8", path)
	}
	return lines[0], nil
}

// tlsConfig returns nil for a connection without TLS.
func (c credentials) tlsConfig(host string) (*tls.Config, error) {
	if !c.secure {
		return nil, nil
	}
	config := &tls.Config{ServerName: cmp.Or(c.serverName, host), MinVersion: tls.VersionTLS12}
	if c.caFile != "" {
		pem, err := os.ReadFile(c.caFile)
		if err != nil {
			return nil, fmt.Errorf("cacertfile: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("cacertfile %s holds no PEM certificate", c.caFile)
		}
	}
	if c.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(c.certFile, cmp.Or(c.keyFile, c.certFile))
		if err != nil {
			return nil, fmt.Errorf("certfile and keyfile must be a PEM certificate and its unencrypted key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// loginWithReason asks the broker to say so when it refuses a login. Otherwise it
// just hangs up, which looks like an outage. amqp091 overwrites the client's
// capabilities, and Response is the only call between that and sending them.
type loginWithReason struct {
	amqp091.Authentication
	properties amqp091.Table
}

func (l loginWithReason) Response() string {
	if capabilities, ok := l.properties["capabilities"].(amqp091.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return l.Authentication.Response()
}
