package notify

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report/follow"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

const defaultRepeats = 20

// Options say what is sent, and where. The zero value sends nothing.
type Options struct {
	// Repeats is how many like events are told one by one, or 0 for the default.
	Repeats int

	Webhook, SecretFile string
	WebhookEvents       Choice

	Mailer     Mailer
	Recipients []string
	MailEvents Choice
}

// Agent says whose events are sent.
type Agent struct {
	// Folder has the history. Identity tells apart the agents that share it.
	Folder, Identity string
	Role, Label      string
	Log              *slog.Logger
}

// has reports whether an entry is the agent's. Senders can share a history, also with events
// that were gathered from other hosts. What an operator did has no label.
func (a Agent) has(entry history.Entry) bool {
	isOwn := a.Role == history.Receiver || entry.Label == a.Label || entry.Label == ""
	return isOwn && entry.AgentHost == ""
}

// filePrefix starts the names of the agent's files.
func (a Agent) filePrefix() string { return "notify-" + checksum.Key(a.Role, a.Identity)[:8] + "-" }

// state is what is stored for the webhook, or for one recipient.
type state struct {
	Position follow.Position `json:"position"`
	// Bursts are the webhook's, by kind and reason.
	Bursts map[string]*burst `json:"bursts,omitempty"`
}

// outbox is one reader's place in the history.
type outbox struct {
	agent   Agent
	choice  Choice
	repeats int
	host    string
	clock   func() time.Time
	// started is where a reader without a stored position begins.
	started time.Time

	history *history.Log
	file    follow.File[state]
	state   *state // nil until the file is claimed
}

func newOutbox(agent Agent, name string, choice Choice, repeats int) *outbox {
	host, _ := os.Hostname() // a notice is of use without it
	return &outbox{
		agent: agent, choice: choice, repeats: cmp.Or(repeats, defaultRepeats), host: host, clock: time.Now, started: time.Now(),
		history: history.Open(agent.Folder),
		file:    follow.File[state]{Path: filepath.Join(agent.Folder, agent.filePrefix()+name+".json")},
	}
}

// open loads the state, if that has not been done.
func (o *outbox) open(ctx context.Context) error {
	if o.state != nil {
		return nil
	}
	s, err := o.file.Claim()
	if err != nil {
		return err
	}
	if s == nil {
		s = new(state)
		if s.Position, err = follow.Before(ctx, o.history, o.started); err != nil {
			return err
		}
	}
	if err := o.file.Save(s); err != nil {
		return err
	}
	o.state = s
	return nil
}

func (o *outbox) close() {
	_ = o.history.Close() // it was only read
	o.file.Release()
}

func (o *outbox) wants(entry history.Entry) bool {
	return o.agent.has(entry) && o.choice.has(entry.Event)
}

// Check reports what is wrong with the secret's file. It connects nowhere.
func (o Options) Check() error {
	if o.SecretFile == "" {
		return nil
	}
	_, err := readSecret(o.SecretFile)
	return err
}

// Start sends an agent's events from now on, or from where the last run got to. Call stop once the
// agent has ended. Unless the context has ended too, stop tries once to send what is left.
func Start(ctx context.Context, options Options, agent Agent) (stop func() error) {
	var stops []func() error
	var inUse []string
	run := func(o *outbox, what string, step follow.Step) {
		inUse = append(inUse, o.file.Path)
		stopSteps := follow.Run(ctx, &retry.Waiter{Log: agent.Log, For: what}, step)
		stops = append(stops, func() error {
			defer o.close()
			return stopSteps()
		})
	}
	if options.Webhook != "" {
		w := newWebhook(options, agent)
		run(w.outbox, "the webhook at "+hostOf(options.Webhook), w.step)
	}
	for _, to := range slices.Compact(slices.Sorted(slices.Values(options.Recipients))) {
		m := newMailbox(options, agent, to)
		run(m.outbox, "mail to "+to, m.step)
	}
	if err := forgetOthers(agent, inUse); err != nil {
		agent.Log.Warn("the position of a former webhook or recipient stays: " + err.Error())
	}
	return func() error {
		failures := make(chan error)
		for _, stop := range stops {
			go func() { failures <- stop() }()
		}
		var all error
		for range stops {
			all = errors.Join(all, <-failures)
		}
		return all
	}
}

// forgetOthers drops the positions that are not in use, so that a recipient who comes back is not
// sent the time between.
func forgetOthers(agent Agent, inUse []string) (err error) {
	entries, _ := os.ReadDir(agent.Folder) // the agent reports a folder that cannot be read
	for _, entry := range entries {
		path := filepath.Join(agent.Folder, entry.Name())
		isPosition := strings.HasPrefix(entry.Name(), agent.filePrefix()) && strings.HasSuffix(path, ".json")
		if isPosition && !slices.Contains(inUse, path) {
			err = errors.Join(err, follow.Remove(path))
		}
	}
	return err
}

// likeness is the same for events that count as repeats of each other.
func likeness(entry history.Entry) string {
	if entry.ReasonCode == "" {
		return string(entry.Kind)
	}
	return string(entry.Kind) + " (" + string(entry.ReasonCode) + ")"
}
