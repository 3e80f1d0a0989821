// Package view reads what the console shows from the agents' state folders. It talks to no agent,
// opens every database only to read, and takes no lock that an agent would wait for. So it serves
// running and stopped agents alike. The JSON forms of its types are the console's API.
package view

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/operator/control"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// PageSize is the most that one page lists.
const PageSize = 50

// ErrNotFound says that nothing has an id.
var ErrNotFound = errors.New("there is no such thing here, or no longer")

// QueryError says what is wrong with a request.
type QueryError struct{ error }

// Reader reads the state of some agents. It is safe for concurrent use.
type Reader struct {
	sites  []*site
	queues []Queue
	speeds speeds
	// problemCount is that of the last reading.
	problemCount atomic.Int64
}

// site is the state folder of one receiver, or of any number of senders.
type site struct {
	id, role string
	// root is empty for senders.
	root, folder string
	agents       []Agent
	receiver     *config.Receiver
	traffic      tally
}

// New returns a reader for the agents of a config. One without a label stands for all in its state folder.
func New(file *config.File) *Reader {
	r := &Reader{queues: []Queue{}}
	for _, s := range file.Senders {
		agent := Agent{Role: history.Sender, Label: s.Label, From: redacted(s.Source...), To: []string{}, keepsRunning: s.Watch || s.Label == ""}
		addresses := slices.Clone(s.To)
		for _, route := range s.Routes {
			addresses = append(addresses, route.To...)
		}
		for _, address := range addresses {
			if q := r.queueAt(address); !slices.Contains(agent.To, q.Name) {
				q.Senders = append(q.Senders, s.Label)
				agent.To = append(agent.To, q.Name)
			}
		}
		r.add(agent, &site{role: history.Sender, folder: s.State})
	}
	for _, settings := range file.Receivers {
		agent := Agent{Role: history.Receiver, Label: settings.Label, From: []string{}, To: redacted(settings.Into), keepsRunning: true}
		if settings.From != "" {
			q := r.queueAt(settings.From)
			q.Receivers = append(q.Receivers, settings.Label)
			agent.From = []string{q.Name}
		}
		root := dest.StateRoot(settings.Into, settings.State)
		r.add(agent, &site{role: history.Receiver, root: root, folder: filepath.Join(root, aggregator.StateFolder), receiver: settings})
	}
	return r
}

func redacted(texts ...string) []string {
	safe := []string{}
	for _, text := range texts {
		safe = append(safe, redact.URLs(text))
	}
	return safe
}

// add puts an agent into a site, or into the one that has the same folder.
func (r *Reader) add(agent Agent, s *site) {
	if at := slices.IndexFunc(r.sites, func(other *site) bool { return carrier.IsSameFolder(s.folder, other.folder) }); at >= 0 {
		s = r.sites[at]
	} else {
		absolute, _ := filepath.Abs(s.folder) // it fails only without a working directory
		s.id = checksum.Key(cmp.Or(absolute, s.folder))[:8]
		r.sites = append(r.sites, s)
	}
	agent.Site = s.id
	s.agents = append(s.agents, agent)
}

func (r *Reader) site(id string) (*site, error) {
	at := slices.IndexFunc(r.sites, func(s *site) bool { return s.id == id })
	if at < 0 {
		return nil, ErrNotFound
	}
	return r.sites[at], nil
}

// End returns a site for a user to act on.
func (r *Reader) End(siteID, user string) (control.End, error) {
	s, err := r.site(siteID)
	if err != nil {
		return control.End{}, err
	}
	return control.End{Root: s.root, Folder: s.folder, User: user}, nil
}

func (s *site) isReceiver() bool { return s.role == history.Receiver }

// name calls a site by its agent, such as "receiver office", if it has only one.
func (s *site) name() string {
	if len(s.agents) > 1 {
		return "the senders"
	}
	return s.agents[0].Name()
}

// Name calls an agent as status does.
func (a Agent) Name() string { return strings.TrimSpace(a.Role + " " + a.Label) }

// unlessUnused passes over the error for a state that no agent has made yet.
func unlessUnused(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Action is something that an operator can do. Its JSON form is the body of a POST to /api/actions.
type Action struct {
	Action string `json:"action"`
	Site   string `json:"site"`
	// ID is that of a transfer or a problem, and Label that of a sender to pause or resume.
	ID    string `json:"id,omitempty"`
	Label string `json:"label,omitempty"`
	// Confirm is the file's name, to cancel what may be its last copy.
	Confirm string `json:"confirm,omitempty"`
}

// The actions.
const (
	Retry   = "retry"
	Cancel  = "cancel"
	Dismiss = "dismiss"
	Pause   = "pause"
	Resume  = "resume"
)

func (s *site) actionsOn(id string, names ...string) []Action {
	actions := []Action{}
	for _, name := range names {
		actions = append(actions, Action{Action: name, Site: s.id, ID: id})
	}
	return actions
}

// Page says which part of a list is shown.
type Page struct {
	Skip  int   `json:"skip"`
	Count int64 `json:"count"`
}

func pageOf[T any](all []T, skip int) []T {
	return append([]T{}, all[min(skip, len(all)):min(skip+PageSize, len(all))]...)
}
