package amqp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

const (
	frameSize = 128 << 10
	// callTimeout bounds a request to a broker whose heartbeats still come.
	callTimeout = time.Minute
	// closeTimeout bounds an orderly close, which a blocked broker never answers.
	closeTimeout = 2 * time.Second
)

var errClosed = errors.New("the queue was closed")

// link is one connection with one channel. Once it fails it is thrown away,
// with every delivery tag and confirmation that belongs to it.
type link struct {
	*socket
	connection *amqp091.Connection
	channel    *amqp091.Channel
	roundTrip  time.Duration

	// From RabbitMQ 4.2.6 on, an account may be able to use a queue or an exchange and
	// yet not ask about it. These are the broker's refusals of that, or nil.
	queueLookDenied, exchangeLookDenied error
}

// dial tries each host in turn. Deliveries go to the inbox, if there is one.
func (q *remoteQueue) dial(ctx context.Context, inbox *inbox) (*link, error) {
	var failures error
	for _, host := range q.hosts {
		l, err := q.dialHost(ctx, host, inbox)
		if err == nil {
			return l, nil
		}
		if len(q.hosts) > 1 {
			err = fmt.Errorf("%s: %w", host, err)
		}
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
	}
	return nil, failures
}

func (q *remoteQueue) dialHost(ctx context.Context, host string, inbox *inbox) (*link, error) {
	timeout := q.connectTimeout
	if deadline, bounded := ctx.Deadline(); bounded {
		// Hosts that never answer must leave time for the others.
		timeout = min(timeout, time.Until(deadline)/time.Duration(len(q.hosts)-slices.Index(q.hosts, host)))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout.Round(time.Second/10)))
	defer cancel()
	login, err := q.login()
	if err != nil {
		return nil, err
	}
	conn, err := q.dialSocket(ctx, host)
	if err != nil {
		return nil, markRefusal(err)
	}
	l := &link{socket: newSocket(conn, 2*q.heartbeat, inbox)}
	if err := l.within(ctx, func() error { return l.open(q.address, login) }); err != nil {
		return nil, q.explainLogin(err)
	}
	return l, nil
}

func (q *remoteQueue) dialSocket(ctx context.Context, host string) (net.Conn, error) {
	name, _, err := net.SplitHostPort(host)
	if err != nil {
		return nil, err
	}
	config, err := q.tlsConfig(name)
	switch {
	case err != nil:
		return nil, err
	case config == nil:
		return new(net.Dialer).DialContext(ctx, "tcp", host)
	}
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", host)
}

func (l *link) open(a address, login amqp091.Authentication) (err error) {
	properties := amqp091.Table{"product": "Piecewise", "connection_name": "piecewise " + a.queue}
	l.connection, err = amqp091.Open(l.socket, amqp091.Config{
		SASL:       []amqp091.Authentication{loginWithReason{login, properties}},
		Vhost:      a.vhost,
		FrameSize:  frameSize,
		Heartbeat:  a.heartbeat,
		Properties: properties,
		Locale:     "en_US",
	})
	if err != nil {
		return err
	}
	return l.openChannel()
}

// openChannel replaces the channel, which the broker closes when it says no.
func (l *link) openChannel() (err error) {
	asked := time.Now()
	l.channel, err = l.connection.Channel()
	l.roundTrip = time.Since(asked)
	return err
}

// within runs requests, which amqp091 cannot interrupt. The link ends if they
// fail, or outlast the context.
func (l *link) within(ctx context.Context, requests func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errors.New("the broker does not answer"))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { l.abort(context.Cause(ctx)) })
	err := requests()
	if !stop() {
		return context.Cause(ctx)
	}
	if err != nil {
		err = l.explain(err)
		l.abort(err)
	}
	return err
}

// explain prefers the broker's words, then the socket's, to those of amqp091.
func (l *link) explain(err error) error {
	reported, fromLibrary := errors.AsType[*amqp091.Error](err)
	switch {
	case !fromLibrary:
		return markRefusal(err)
	case reported.Server:
		return markRefusal(brokerError{reported})
	case errors.Is(err, amqp091.ErrSASL):
		return refusal{errors.New("the broker does not offer this auth_mechanism")}
	case reported.Reason == amqp091.ErrFrame.Error() || reported.Reason == amqp091.ErrFrameTooLarge.Error():
		return errBadFrame
	case l.alive.Err() != nil:
		return markRefusal(context.Cause(l.alive))
	}
	return errors.New(reported.Reason)
}

// close ends the connection in good order, so that the broker has taken every acknowledgement.
func (l *link) close() {
	timer := time.AfterFunc(closeTimeout, func() { l.abort(errClosed) })
	defer timer.Stop()
	_ = l.connection.Close() // what it could not finish is delivered or published again
	l.abort(errClosed)
}

// open dials, and creates what is missing of the routes.
func (q *remoteQueue) open(ctx context.Context, routes []route, inbox *inbox) (*link, error) {
	l, err := q.dial(ctx, inbox)
	if err != nil {
		return nil, err
	}
	if err := l.within(ctx, func() error { return q.declare(l, routes) }); err != nil {
		return nil, err
	}
	return l, nil
}
