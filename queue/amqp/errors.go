package amqp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"

	"github.com/rabbitmq/amqp091-go"
)

// brokerError is an error in the broker's own words.
type brokerError struct{ reported *amqp091.Error }

func (e brokerError) Error() string { return fmt.Sprintf("the broker says %q", e.reported.Reason) }
func (e brokerError) Unwrap() error { return e.reported }

// Is makes a missing right an fs.ErrPermission. The broker has the same code for other
// refusals, such as of a reserved name.
func (e brokerError) Is(target error) bool {
	lacksRight := e.reported.Code == amqp091.AccessRefused && strings.Contains(e.reported.Reason, "access to ")
	return lacksRight && target == fs.ErrPermission
}

func hasCode(err error, codes ...int) bool {
	reported, ok := errors.AsType[*amqp091.Error](err)
	return ok && reported.Server && slices.Contains(codes, reported.Code)
}

// refusal is a failure that comes from the settings, so that waiting is no use.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }

func markRefusal(err error) error {
	operation, fromNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isRefusal(err):
	case hasCode(err, amqp091.AccessRefused, amqp091.NotAllowed, amqp091.PreconditionFailed, amqp091.ResourceLocked, amqp091.NotImplemented):
		return refusal{err}
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return refusal{fmt.Errorf("%w (check cacertfile and server_name_indication)", err)}
	case errors.As(err, new(tls.RecordHeaderError)):
		return refusal{errors.New("this port does not speak TLS: use amqp://, or the broker's TLS port")}
	case fromNetwork && operation.Op == "remote error": // how crypto/tls reports the peer's alert
		return refusal{fmt.Errorf("%w (check certfile and keyfile)", err)}
	}
	return err
}

func (q *remoteQueue) explainLogin(err error) error {
	switch {
	case !q.secure && errors.Is(err, errBadFrame):
		return refusal{fmt.Errorf("%w: check the port, and use amqps:// for one with TLS", err)}
	case !hasCode(err, amqp091.AccessRefused):
		return err
	case q.external:
		return refusal{errors.New("login refused: the client certificate names no user of the broker")}
	case q.user == guest:
		return refusal{errors.New(`login refused for user "guest": check the user name and password; guest may log in from the broker's own host only`)}
	}
	return refusal{fmt.Errorf("login refused for user %q: check the user name and password", q.user)}
}
