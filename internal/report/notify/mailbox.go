package notify

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report/follow"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// The pause after a mail doubles from the first to the longest, until it has been quiet for that long.
const (
	firstMailPause   = 10 * time.Second
	longestMailPause = 5 * time.Minute
)

// Mail is one message in plain text.
type Mail struct {
	// ID is the same for a message that is sent twice.
	ID                string
	To, Subject, Body string
}

// Mailer returns nil once a server has taken a mail. It must be safe for concurrent use.
type Mailer func(context.Context, Mail) error

// mailbox gathers events for one recipient, so that an address that is refused stops no other.
type mailbox struct {
	*outbox
	send Mailer
	to   string

	// digest has the events between the stored position and read.
	digest digest
	read   follow.Position

	pauses     retry.Backoff
	endOfPause time.Time
}

func newMailbox(options Options, agent Agent, to string) *mailbox {
	return &mailbox{
		outbox: newOutbox(agent, "mail-"+checksum.Key(to)[:8], options.MailEvents, options.Repeats), send: options.Mailer, to: to,
		pauses: retry.Backoff{First: firstMailPause, Longest: longestMailPause},
	}
}

// step implements follow.Step.
func (m *mailbox) step(ctx context.Context, isLast bool) error {
	if err := m.open(ctx); err != nil {
		return err
	}
	if m.digest.count == 0 {
		m.read = m.state.Position
	}
	err := m.read.Read(ctx, m.history, func(entry history.Entry) error {
		if m.wants(entry) {
			m.digest.add(entry, m.repeats)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if m.digest.count > 0 {
		if m.clock().Before(m.endOfPause) && !isLast {
			return nil
		}
		if err := m.sendDigest(ctx); err != nil {
			return err
		}
	}
	m.state.Position = m.read
	return m.file.Save(m.state)
}

func (m *mailbox) sendDigest(ctx context.Context) error {
	speaker := m.agent.Role + " " + m.agent.Label + " on " + m.host
	mail := Mail{ID: checksum.Key(m.to, m.digest.lastID), To: m.to, Subject: m.digest.subject(speaker), Body: m.digest.body(speaker)}
	if err := m.send(ctx, mail); err != nil {
		return err
	}
	m.digest = digest{}
	now := m.clock()
	if now.Sub(m.endOfPause) > longestMailPause {
		m.pauses.Reset()
	}
	m.endOfPause = now.Add(m.pauses.Next())
	return nil
}
