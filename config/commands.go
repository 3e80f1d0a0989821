package config

import (
	"errors"
	"net"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/relay"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// running is the subject of the settings that concern no file.
const running = "Running"

// Process holds the settings that all the agents of one process share.
type Process struct {
	LogFormat string // text or json
	Metrics   string
}

// Settings implements Group.
func (p *Process) Settings() []Setting {
	address := func(value string) (string, error) {
		value = strings.TrimSpace(value)
		_, port, _ := net.SplitHostPort(value)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return "", errors.New("use a host and a port, such as 127.0.0.1:9464, or :9464 for every interface")
		}
		return value, nil
	}
	return about(running,
		single("log-format", &p.LogFormat, oneOf("text", "json"), "text", "write results and diagnostics as `text|json`"),
		single("metrics", &p.Metrics, address, "", "serve /metrics and /healthz on this `ADDRESS`, such as 127.0.0.1:9464"),
	)
}

// Validate implements Group.
func (*Process) Validate() error { return nil }

// Relay holds the settings of the relay command.
type Relay struct {
	From, To string
	State    string
}

// Settings implements Group.
func (r *Relay) Settings() []Setting {
	return []Setting{
		single("from", &r.From, queueAddress, "", "the `QUEUE` to empty"),
		single("to", &r.To, queueAddress, "", "the `QUEUE` to fill"),
		stateFolder(&r.State, "remember which receipts are to go back in this `DIR`"),
	}
}

// Validate implements Group.
func (r *Relay) Validate() error {
	o := relay.Options{From: r.From, To: r.To, State: r.State}
	err := o.Validate()
	r.State = o.State
	return err
}

// Resend holds the settings of the resend command.
type Resend struct {
	To, State         string
	KeyFile, Identity string
	Recipients        []string
}

// Settings implements Group.
func (r *Resend) Settings() []Setting {
	return []Setting{
		single("to", &r.To, queueAddress, "", "the `QUEUE` to put the pieces in (default with a config file: the one that they went to)"),
		stateFolder(&r.State, "the `DIR` that send kept its state in"),
		keyFileSetting(&r.KeyFile),
		identitySetting(&r.Identity),
		recipientSetting(&r.Recipients),
	}
}

// Validate implements Group.
func (r *Resend) Validate() error {
	return errors.Join(r.Keys().Validate(), option.SettleState(&r.State))
}

// Keys returns those that the pieces are sealed with.
func (r *Resend) Keys() pack.SenderKeys {
	return pack.SenderKeys{SharedFile: r.KeyFile, IdentityFile: r.Identity, RecipientFiles: r.Recipients}
}

// Status holds the settings of the status command.
type Status struct {
	Into, State string
	JSON        bool
	Limit       int
}

// Settings implements Group.
func (s *Status) Settings() []Setting {
	return []Setting{
		single("into", &s.Into, verbatim, "", "the receiver's `DIR` or URL"),
		toggle("json", &s.JSON, "", "print JSON, which resend reads"),
		single("limit", &s.Limit, number, "1000", "list the latest `N` files and refusals"),
		stateFolder(&s.State, stateOfAgent),
	}
}

// Validate implements Group.
func (*Status) Validate() error { return nil }

// History holds the settings of the history command that say where to look. What to look for has
// no variables, since those of a receiver, such as PIECEWISE_HOST, would narrow a search unseen.
type History struct {
	Into, State string
}

// Settings implements Group.
func (h *History) Settings() []Setting {
	return []Setting{single("into", &h.Into, verbatim, "", "the receiver's `DIR` or URL"), stateFolder(&h.State, stateOfAgent)}
}

// Validate implements Group.
func (*History) Validate() error { return nil }

// Gather holds the settings of the gather command.
type Gather struct {
	From, State string
}

// Settings implements Group.
func (g *Gather) Settings() []Setting {
	return []Setting{
		single("from", &g.From, queueAddress, "", "the `QUEUE` that agents send their events to"),
		stateFolder(&g.State, "keep the history in this `DIR`"),
	}
}

// Validate implements Group.
func (g *Gather) Validate() error {
	return errors.Join(option.Require("from", g.From != "", "the queue that agents have as --events"), option.SettleState(&g.State))
}

const stateOfAgent = "the senders' `DIR`, or with a URL as --into, the receiver's"

// settleAgent checks the two keys that pick a receiver, or else the senders of one state folder.
func settleAgent(into string, state *string) error {
	if redact.IsURL(into) {
		return option.SettleState(state)
	}
	return option.Require("into", into != "" || *state != "", "the receiver's folder, or --state with the senders'")
}

// Dismiss holds the settings of the dismiss command.
type Dismiss struct {
	Into, State string
}

// Settings implements Group.
func (d *Dismiss) Settings() []Setting {
	return []Setting{single("into", &d.Into, verbatim, "", "the receiver's `DIR` or URL"), stateFolder(&d.State, stateOfAgent)}
}

// Validate implements Group.
func (d *Dismiss) Validate() error { return settleAgent(d.Into, &d.State) }

// Mode says whether a command is a daemon.
type Mode struct {
	Once bool
}

// Settings implements Group.
func (m *Mode) Settings() []Setting {
	return about(running, toggle("once", &m.Once, "", "empty the queue and exit, in place of running until stopped"))
}

// Validate implements Group.
func (*Mode) Validate() error { return nil }

// CheckQueue reports what is wrong with a queue's address, without connecting.
func CheckQueue(address string) error {
	if _, err := queueAddress(address); err != nil {
		return &Error{Key: "queue", Value: address, Err: err}
	}
	return nil
}
