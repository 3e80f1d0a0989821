package remote

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"unicode"
)

const longestReason = 300

var (
	// ErrConnection is wrapped by errors that say nothing of the key that met them.
	ErrConnection = errors.New("no connection")
	// ErrExists refuses an exclusive Put.
	ErrExists = Mark(fs.ErrExist, "it already exists")

	errSilent = Mark(ErrConnection, "the server stopped answering (?timeout= sets how long to wait)")
)

type markedError struct {
	text string
	kind error
}

func (e *markedError) Error() string { return e.text }
func (e *markedError) Unwrap() error { return e.kind }

// Mark returns an error that wraps kind, such as fs.ErrNotExist, without repeating its words.
func Mark(kind error, format string, args ...any) error {
	return &markedError{text: fmt.Sprintf(format, args...), kind: kind}
}

// Unclassified keeps only an error's words, so that a missing key file or
// socket is not taken for a missing object.
func Unclassified(err error) error { return &markedError{text: Line(err.Error())} }

// Line makes one short, printable line of what a server or a library said.
func Line(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > longestReason {
		return string(line[:longestReason]) + "…"
	}
	return string(line)
}

// Fail puts a key's URL before an error. It returns nil for nil.
func (a Address) Fail(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", a.URL(cmp.Or(key, "/")), err)
}

// ExplainNetwork returns the plain cause of an error of the network or of TLS,
// without the request that met it, or else nil.
func ExplainNetwork(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return Mark(ErrConnection, "cannot find the host %s: %s", dns.Name, dns.Err)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Mark(ErrConnection, "the server's certificate is not trusted: %s", Line(certificate.Err.Error()))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return Mark(ErrConnection, "the server does not speak TLS on this port")
	}
	operation, ok := errors.AsType[*net.OpError](err)
	switch {
	case ok && operation.Op == "dial":
		return Mark(ErrConnection, "cannot reach %v: %v", operation.Addr, rootCause(operation))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSilent
	case ok:
		return Mark(ErrConnection, "the connection broke: %v", rootCause(operation))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Mark(ErrConnection, "the server closed the connection")
	}
	return nil
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// IsUnreachable reports whether an error came of connecting, so that no request was sent.
func IsUnreachable(err error) bool {
	operation, ok := errors.AsType[*net.OpError](err)
	return ok && operation.Op == "dial"
}
