package console

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/option"
)

// access is what a login allows.
type access int

const (
	noAccess access = iota
	readOnly
	operates
)

const (
	operatorFile = "console.token"
	readOnlyFile = "console-read-only.token"
	// A token that somebody has written by hand must be at least this long.
	shortestToken = 20
	// A browser stays logged in for this long.
	sessionLife = 7 * 24 * time.Hour
)

type tokens struct {
	folder             string
	operator, readOnly string
}

// loadTokens reads them from the state folder of the first agent, and makes those that are missing.
// That is never a receiver's root, which others may read and whose mount may be away.
func loadTokens(file *config.File) (t tokens, err error) {
	for _, s := range file.Senders {
		t.folder = cmp.Or(t.folder, s.State)
	}
	for _, r := range file.Receivers {
		t.folder = cmp.Or(t.folder, r.State)
	}
	if err := option.SettleState(&t.folder); err != nil {
		return t, err
	}
	if err := durable.MkdirAll(t.folder, 0o700); err != nil {
		return t, err
	}
	if t.operator, err = loadToken(filepath.Join(t.folder, operatorFile)); err != nil {
		return t, err
	}
	if t.readOnly, err = loadToken(filepath.Join(t.folder, readOnlyFile)); err == nil && t.readOnly == t.operator {
		err = fmt.Errorf("%s and %s in %s are the same: remove one, and a new one is made", operatorFile, readOnlyFile, t.folder)
	}
	return t, err
}

func loadToken(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err := durable.WriteFile(path, durable.FileOptions{Exclusive: true, Mode: new(fs.FileMode(0o600))}, func(w io.Writer) error {
			_, err := fmt.Fprintln(w, rand.Text())
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrExist) { // another process may have been first
			return "", err
		}
		giveToOwnerOfFolder(path)
	}
	text, err := os.ReadFile(path)
	token := strings.TrimSpace(string(text))
	if err == nil && len(token) < shortestToken {
		err = fmt.Errorf("%s has fewer than %d characters: remove it, and a new one is made", path, shortestToken)
	}
	return token, err
}

// grant returns the access that a proof gives. expected makes the right proof from a token.
func (t tokens) grant(proof string, expected func(token string) string) access {
	is := func(token string) bool {
		return subtle.ConstantTimeCompare([]byte(proof), []byte(expected(token))) == 1
	}
	switch {
	case is(t.operator):
		return operates
	case is(t.readOnly):
		return readOnly
	}
	return noAccess
}

func (t tokens) accessOfToken(typed string) access {
	return t.grant(strings.TrimSpace(typed), func(token string) string { return token })
}

// sessionOf returns a cookie's value. It holds no token, and ends with its time or when its token is replaced.
func sessionOf(token string, end int64) string {
	mac := hmac.New(sha256.New, []byte(strings.TrimSpace(token)))
	fmt.Fprint(mac, "session until ", end)
	return fmt.Sprintf("%d.%x", end, mac.Sum(nil))
}

func (t tokens) accessOfSession(session string) access {
	text, _, _ := strings.Cut(session, ".")
	end, err := strconv.ParseInt(text, 10, 64)
	if err != nil || end < time.Now().Unix() {
		return noAccess
	}
	return t.grant(session, func(token string) string { return sessionOf(token, end) })
}

// Links lead to a console. Operator and ReadOnly hold tokens, and so belong in no log.
type Links struct {
	Home, Operator, ReadOnly string
	TokenFile                string
}

// ReadLinks returns those of a config's console, whether it is being served or not.
func ReadLinks(file *config.File) (Links, error) {
	c, err := newConsole(file)
	if err != nil {
		return Links{}, err
	}
	_, port, _ := net.SplitHostPort(file.Console.Address)
	return c.links(port), nil
}

func (c *console) links(port string) Links {
	host, _, _ := net.SplitHostPort(c.settings.Address)
	home := "http://" + net.JoinHostPort(host, port)
	if c.certificate != nil {
		home = "https://" + net.JoinHostPort(c.certifiedName(host), port)
	}
	home = cmp.Or(c.settings.Proxy, home)
	login := home + "/login?token="
	return Links{
		Home: home + "/", Operator: login + url.QueryEscape(c.tokens.operator), ReadOnly: login + url.QueryEscape(c.tokens.readOnly),
		TokenFile: filepath.Join(c.tokens.folder, operatorFile),
	}
}

// certifiedName returns a name that the certificate is good for, if it can find one.
func (c *console) certifiedName(host string) string {
	leaf := c.certificate.Leaf
	machine, _ := os.Hostname() // the certificate's own names remain
	names := append([]string{host, machine}, leaf.DNSNames...)
	for _, address := range leaf.IPAddresses {
		names = append(names, address.String())
	}
	for _, name := range names {
		if name != "" && !strings.Contains(name, "*") && leaf.VerifyHostname(name) == nil {
			return name
		}
	}
	return cmp.Or(machine, host)
}
