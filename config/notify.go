package config

import (
	"errors"
	"net"
	"net/mail"
	"net/url"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report/notify"
)

// Notify says where the events of all the agents of a config file are sent.
type Notify struct {
	// Events is empty for those that tell of trouble or of its end.
	Events []string
	// Repeats is how many like events are told one by one, or 0 for the default.
	Repeats int

	Webhook    string
	SecretFile string
	Mail       *Mail
}

// Settings implements Group.
func (n *Notify) Settings() []Setting {
	return append(onlyInFile(
		single("webhook", &n.Webhook, verbatim, "", "post each event to this `URL`"),
		single("secret-file", &n.SecretFile, filled, "", "sign the posts with the secret in this `FILE` (default: one made in the state folder)").asPath(),
		eventChoiceSetting(&n.Events),
		single("repeats", &n.Repeats, positiveNumber, "", "tell of this `NUMBER` of like events one by one, and count the rest (default 20)"),
	), section("mail", &n.Mail, "send the events by mail"))
}

func eventChoiceSetting(field *[]string) Setting {
	return commaList("events", field, notify.ParseChoice, "the `EVENTS` to send (default: trouble)")
}

// Validate implements Group.
func (n *Notify) Validate() error {
	if n.Webhook == "" {
		return option.Require("webhook", n.Mail != nil && n.SecretFile == "", "a URL, or only mail")
	}
	// The error leaves out the value, any part of which may be a token.
	address, err := url.Parse(n.Webhook)
	if err != nil || address.Hostname() == "" || (address.Scheme != "https" && address.Scheme != "http") {
		return option.Errorf("webhook", "", "use a whole URL, such as https://example.com/hooks/piecewise")
	}
	return nil
}

// Mail is the section of Notify for mail.
type Mail struct {
	Server string // HOST:PORT
	// TLS is starttls, implicit or none. If it is empty, the port decides between the first two.
	TLS, CAFile        string
	User, PasswordFile string

	From string
	To   []string
	// Events is empty for those of Notify.
	Events []string
}

// Settings implements Group.
func (m *Mail) Settings() []Setting {
	return onlyInFile(
		single("server", &m.Server, mailServer, "", "the mail server, as `HOST:PORT`"),
		single("from", &m.From, mailAddress, "", "the sender's `ADDRESS`"),
		list("to", &m.To, mailAddress, "the recipients' `ADDRESSES`"),
		single("user", &m.User, filled, "", "log in with this `NAME`"),
		single("password-file", &m.PasswordFile, filled, "", "the `FILE` that holds the password").asPath(),
		single("tls", &m.TLS, oneOf("starttls", "implicit", "none"), "", "`starttls|implicit|none` (default: implicit on port 465, else starttls)"),
		single("ca-file", &m.CAFile, filled, "", "trust the authorities in this `FILE`, not the system's").asPath(),
		eventChoiceSetting(&m.Events),
	)
}

// Validate implements Group.
func (m *Mail) Validate() error {
	if m.TLS == "none" && m.User != "" {
		return option.Errorf("tls", m.TLS, "the password would travel in the clear: drop this line, or user")
	}
	return errors.Join(
		option.Require("server", m.Server != "", "the mail server, such as mail.example.com:587"),
		option.Require("from", m.From != "", "the sender's address"),
		option.Require("to", len(m.To) > 0, "the recipients' addresses"),
		option.Require("password-file", m.User == "" || m.PasswordFile != "", "the file that holds the user's password"),
		option.Require("user", m.User != "" || m.PasswordFile == "", "the name that the password belongs to"),
	)
}

// notifySection is a config file's key for webhook and mail.
func notifySection(field **Notify) Setting {
	return section("notify", field, "send events by webhook and by mail")
}

// section reads one group under a key.
func section[T any, G interface {
	*T
	Group
}](key string, field **T, help string) Setting {
	return Setting{Key: key, Form: Section, Help: help, section: func(d document, node *yaml.Node) error {
		*field = new(T)
		return d.read(node, G(*field))
	}}
}

func mailServer(value string) (string, error) {
	host, port, _ := net.SplitHostPort(value) // an error leaves both empty
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
		return "", errors.New("use HOST:PORT, such as mail.example.com:587")
	}
	return value, nil
}

func mailAddress(value string) (string, error) {
	if _, err := mail.ParseAddress(value); err != nil {
		return "", errors.New("use one address, such as ops@example.com, or for to a list in brackets")
	}
	return value, nil
}
