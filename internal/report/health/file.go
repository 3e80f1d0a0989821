package health

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/internal/operator"
)

const (
	filePrefix = "problems-"
	fileSuffix = ".json"
	lockSuffix = ".lock"
	// A file is written at most this often, and tried again as often if that fails.
	saveEvery = 200 * time.Millisecond
	// MaxListed bounds the problems of one kind that are shown or stored.
	MaxListed = 1000
)

// inMemory are the kinds that only a running agent knows. The others follow from
// its ledger or its state.
var inMemory = []Kind{Waiting, Stopped, NotSent, NoRoom, Paused}

// Agent is the content of an agent's file.
type Agent struct {
	Agent    string
	IsDaemon bool
	Problems []Problem
}

// Publisher shows a running agent's problems to the status command, in a file beside
// its state. The file is locked while the agent lives, so one that is left unlocked
// tells of an agent that was killed.
type Publisher struct {
	set    *Set
	path   string
	lock   *flock.Flock
	report Agent
	stop   chan struct{}
	done   chan struct{}
}

// Publish keeps the file current until Close. It creates no folder, and writes
// nothing while another agent of this identity runs. A one-shot agent has a file
// only while it has problems.
func Publish(set *Set, folder, identity, agent string, isDaemon bool) *Publisher {
	path := filepath.Join(folder, fmt.Sprintf("%s%.8x%s", filePrefix, sha256.Sum256([]byte(identity)), fileSuffix))
	p := &Publisher{
		set: set, path: path, lock: flock.New(path+lockSuffix, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o640)),
		report: Agent{Agent: agent, IsDaemon: isDaemon}, stop: make(chan struct{}), done: make(chan struct{}),
	}
	go p.run()
	return p
}

func (p *Publisher) run() {
	defer close(p.done)
	for {
		changes := p.set.changes()
		isSaved := p.save() == nil
		select {
		case <-time.After(saveEvery):
		case <-p.stop:
			return
		}
		if !isSaved {
			continue
		}
		select {
		case <-changes:
		case <-p.stop:
			return
		}
	}
}

// save syncs nothing: after a power loss the agent starts, and writes the file anew.
func (p *Publisher) save() error {
	p.report.Problems = nil
	for _, kind := range inMemory {
		problems := p.set.List(kind)
		p.report.Problems = append(p.report.Problems, problems[:min(len(problems), MaxListed)]...)
	}
	if _, missing := os.Stat(p.path); missing != nil && !p.report.IsDaemon && len(p.report.Problems) == 0 {
		return nil
	}
	if locked, err := p.lock.TryLock(); err != nil || !locked {
		return errors.Join(err, fs.ErrExist)
	}
	text, err := json.Marshal(p.report)
	if err != nil {
		return err
	}
	if err := os.WriteFile(p.path+".new", text, 0o640); err != nil {
		return err
	}
	return os.Rename(p.path+".new", p.path)
}

// Close removes the file, unless the agent ends with a problem that outlasts it.
func (p *Publisher) Close() {
	close(p.stop)
	<-p.done
	p.report.IsDaemon = p.set.Count(Stopped) > 0 // else it is not expected to run any more
	if p.save() == nil && p.lock.Locked() && p.set.Count(Stopped)+p.set.Count(NoRoom) == 0 {
		remove(p.path)
	}
	_ = p.lock.Close() // the process's end would release it too
}

func remove(path string) {
	for _, suffix := range []string{"", ".new", lockSuffix} {
		_ = os.Remove(path + suffix) // the agent's next start replaces what stays
	}
}

// Read returns the problems that the agents with their state in a folder have published.
func Read(folder string) (problems []Problem, err error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if id, is := fileID(entry.Name()); is {
			problems = append(problems, readFile(filepath.Join(folder, entry.Name()), id)...)
		}
	}
	// A pause holds for an agent that is not running too, so it is read from its request.
	problems = slices.DeleteFunc(problems, func(p Problem) bool { return p.Kind == Paused })
	for _, request := range operator.Pending(folder, operator.Pause) {
		problems = append(problems, PauseOf(request))
	}
	return problems, err
}

// PauseOf describes a pause.
func PauseOf(request operator.Request) Problem {
	text := fmt.Sprintf("%s was paused by %s: piecewise resume ends that", cmp.Or(request.Subject, "the agent"), request.User)
	return Problem{Kind: Paused, Subject: request.Subject, Text: text, Since: request.Time}
}

func fileID(name string) (id string, is bool) {
	id, hasPrefix := strings.CutPrefix(name, filePrefix)
	id, hasSuffix := strings.CutSuffix(id, fileSuffix)
	return id, hasPrefix && hasSuffix
}

func readFile(path, id string) []Problem {
	info, err := os.Stat(path)
	if err != nil {
		return nil // the agent has just stopped
	}
	found := readAgent(path)
	if isRunning(path) {
		for i := range found.Problems {
			found.Problems[i].Text = found.Agent + ": " + found.Problems[i].Text
		}
		return found.Problems
	}
	lasting := slices.DeleteFunc(slices.Clone(found.Problems), func(p Problem) bool { return p.Kind != NoRoom })
	if !found.IsDaemon {
		return lasting
	}
	cause := "it was killed"
	for _, p := range found.Problems {
		if p.Kind == Stopped {
			cause = p.Text
		}
	}
	text := fmt.Sprintf("%s is not running (%s): start it again, or dismiss %s", found.Agent, cause, id)
	return append(lasting, Problem{Kind: Stopped, Subject: id, Text: text, Since: info.ModTime().UTC()})
}

// Running returns the daemons that run in a folder, and the other agents that have problems.
func Running(folder string) (agents []Agent) {
	entries, _ := os.ReadDir(folder) // nothing runs in one that cannot be read
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if _, is := fileID(entry.Name()); is && isRunning(path) {
			agents = append(agents, readAgent(path))
		}
	}
	return agents
}

func readAgent(path string) Agent {
	found := Agent{Agent: "an agent", IsDaemon: true}
	if text, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(text, &found) // a power loss can leave it empty, and then its agent is dead
	}
	return found
}

func isRunning(path string) bool {
	lock := flock.New(path+lockSuffix, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	isFree, err := lock.TryRLock()
	return err == nil && !isFree
}

// Dismiss forgets an agent that is not running, and reports whether there was one.
func Dismiss(folder, id string) bool {
	path := filepath.Join(folder, filePrefix+filepath.Base(id)+fileSuffix)
	if _, err := os.Stat(path); err != nil || isRunning(path) {
		return false
	}
	remove(path)
	return true
}

// Place is where an agent shows its problems to the status command.
type Place struct {
	Folder string
	// Identity tells apart the agents that share the folder.
	Identity string
	// Agent is how status calls it, such as "sender payroll".
	Agent    string
	IsDaemon bool
}

// Show runs an agent while its problems are on show. If a daemon fails, that stays on show.
// It only runs an agent whose place has no Folder.
func (s *Set) Show(ctx context.Context, at Place, run func(context.Context) error) error {
	if at.Folder == "" {
		return run(ctx)
	}
	defer Publish(s, at.Folder, at.Identity, at.Agent, at.IsDaemon).Close()
	err := run(ctx)
	if at.IsDaemon && err != nil && ctx.Err() == nil {
		s.Open(Problem{Kind: Stopped, Text: "it has stopped: " + err.Error()})
	} else {
		s.Close(Stopped, "")
	}
	return err
}
