package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/operator/pause"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

// Reload says when to read the settings again, and how.
type Reload struct {
	// Asked is nil if that never happens.
	Asked <-chan os.Signal
	// Load returns what config.Load does.
	Load func() (*config.File, error)
	// Accept, if it is set, gets a config whose agents are valid, before any of them changes. Its error ends the reload.
	Accept func(*config.File) error
}

// reload replaces the agents whose settings or files have changed, and leaves the others alone.
// It changes nothing unless the whole config is valid.
func (g *Group) reload(ctx context.Context, reload Reload) {
	next, err := g.successor(ctx, reload.Load)
	if err == nil && reload.Accept != nil {
		err = reload.Accept(next.file)
	}
	defer g.recordReload(err)
	if err != nil {
		for _, mistake := range option.Split(err) {
			g.process.Log.Error("the config was not reloaded, and all goes on as before: " + mistake.Error())
		}
		return
	}
	if next.file.Process != g.file.Process {
		g.process.Log.Warn("log-format and metrics stay as they are until the next start")
	}

	var kept, added []*member
	leaving := slices.Clone(g.members)
	for _, m := range next.members {
		if i := slices.IndexFunc(leaving, m.isSameAs); i >= 0 {
			leaving[i].takeCompanionsOf(m.Agent)
			kept = append(kept, leaving[i])
			leaving = slices.Delete(leaving, i, i+1)
		} else {
			added = append(added, m)
		}
	}
	// The old ones end first, since the new ones may need their locks.
	for _, m := range leaving {
		m.stop(nil)
	}
	for _, m := range leaving {
		<-m.ended
		for _, kind := range health.Kinds {
			m.output.Problems.Replace(kind, nil)
		}
	}
	for _, m := range added {
		g.adopt(m)
		g.start(ctx, m)
	}
	g.members = slices.Concat(kept, added)
	g.process.Log.Info(fmt.Sprintf("reloaded the config: %d unchanged, %d stopped, %d started", len(kept), len(leaving), len(added)))
}

// recordReload tells the history of each agent, since a reload can change who may send to it.
func (g *Group) recordReload(failure error) {
	isRecorded := map[string]bool{}
	for _, m := range g.members {
		if !isRecorded[m.attempts.Folder] {
			isRecorded[m.attempts.Folder] = true
			m.recordReload(failure)
		}
	}
}

func (a *Agent) recordReload(failure error) {
	event := report.Event{Kind: report.OperatorActed, Details: map[string]report.Detail{"action": "reload"}}
	if failure != nil {
		event.Reason = "nothing was reloaded: " + failure.Error()
	}
	if err := history.RecordAction(a.attempts.Folder, a.role, event); err != nil {
		a.output.Log.Warn("the reload is not in the history: " + err.Error())
	}
}

// adopt gives a reload's agent its metrics.
func (g *Group) adopt(m *member) {
	key := m.role + m.label
	g.problems[key] = cmp.Or(g.problems[key], m.output.Problems)
	m.output.Problems = g.problems[key]
	if metrics := g.process.Metrics; metrics != nil {
		m.output.Meter = metrics.Agent(m.role, m.label, m.output.Problems)
	}
	m.attempts.Unused = nil // it has the output as it was
}

// successor checks the config as it is now. Its agents have no metrics yet.
func (g *Group) successor(ctx context.Context, load func() (*config.File, error)) (*Group, error) {
	file, invalid := load()
	if file == nil {
		return nil, invalid
	}
	g.keepLabels(file)
	p := g.process
	p.Metrics = nil
	next, err := NewGroup(ctx, file, p, false)
	return next, errors.Join(invalid, err)
}

// keepLabels gives an entry without a label that of the agent which has its settings. A new
// entry at the top of a list would otherwise rename all below it.
func (g *Group) keepLabels(file *config.File) {
	for _, m := range g.members {
		for _, s := range file.Senders {
			if s != nil && s.Label == "" && reflect.DeepEqual(m.settings, senderSettings(s)) {
				s.Label = m.label
				break
			}
		}
		for _, r := range file.Receivers {
			if r != nil && r.Label == "" && reflect.DeepEqual(m.settings, receiverSettings(r)) {
				r.Label = m.label
				break
			}
		}
	}
}

func (m *member) isSameAs(other *member) bool {
	return m.label == other.label && m.files == other.files && reflect.DeepEqual(m.settings, other.settings)
}

// settings has what decides an agent's work, in one of its two fields.
type settings struct {
	sender   config.Sender
	receiver config.Receiver
}

func senderSettings(s *config.Sender) settings {
	all := settings{sender: *s}
	all.sender.Label = ""
	return all
}

func receiverSettings(r *config.Receiver) settings {
	all := settings{receiver: *r}
	all.receiver.Label = ""
	all.receiver.Expect = nil
	return all
}

// digestFiles stands for the content of the keys, the script and the schema or copybook that the settings name.
func (s *settings) digestFiles() string {
	paths := slices.Concat(s.sender.KeyPaths(), s.receiver.KeyPaths(), []string{s.receiver.Script})
	if table := s.receiver.Table; table != nil {
		paths = append(paths, table.Schema, table.Copybook)
	}
	var contents []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			content, _ := os.ReadFile(path) // the agent reports one that cannot be read
			contents = append(contents, path, string(content))
		}
	}
	return checksum.Key(contents...)
}

// RunAndReload is Run for a daemon that has flags and no config file. When it is asked to, it
// starts anew if its keys or other files have changed, and are valid.
func (a *Agent) RunAndReload(ctx context.Context, asked <-chan os.Signal) error {
	for {
		own, stop := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() { ended <- a.Run(own) }()
		next, err := a.awaitNewFiles(ctx, asked, ended)
		stop()
		if next == nil {
			return err
		}
		<-ended
		a.attempts.Unused = next
	}
}

// awaitNewFiles returns an attempt that uses them, or else the error that the agent has ended with.
func (a *Agent) awaitNewFiles(ctx context.Context, asked <-chan os.Signal, ended <-chan error) (pause.Attempt, error) {
	for {
		select {
		case err := <-ended:
			return nil, err
		case <-asked:
		}
		files := a.settings.digestFiles()
		next, err := a.attempts.Next(ctx)
		switch {
		case err != nil:
			a.output.Log.Error("nothing was reloaded, and all goes on as before: " + err.Error())
			a.recordReload(err)
		case files == a.files:
			a.output.Log.Info("nothing to reload: the keys and other files are as they were")
		default:
			a.output.Log.Info("reloading the keys and other files")
			a.recordReload(nil)
			a.files = files
			return next, nil
		}
	}
}
