//go:build linux

// Package model_test drives the built binary through seeded stories of what users do, under
// the defaults and under each example config. It asserts conservation: every finished
// version of a file is at the target, collected, or still at its source.
//
// PIECEWISE_SOAK=1 runs 1,000 seeds. -run 'Conservation/seed-17$' runs one.
package model_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const storyLength = 40

func TestMain(m *testing.M) {
	testserver.Isolate()
	m.Run()
}

func TestConservation(t *testing.T) {
	setups := allSetups(t)
	seeds := 2 * len(setups)
	if testtool.Soak() {
		seeds = 1000
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, uint64(seed), setups[seed%len(setups)])
			for range storyLength {
				w.pickStep()(w)
				w.checkTarget()
			}
			w.mendEverything()
			w.checkConservation()
		})
	}
}

// version is one content that a user has written under a name.
type version struct {
	id      int
	host    *host
	name    string
	content string
	// successor is what its user has written over it.
	successor *version
	wasSeen   bool // at the target
	// hasChanged says that its name has shown other content before.
	hasChanged bool
}

// world is three hosts that send, one that receives, and the people around them.
type world struct {
	*testing.T
	setup
	random *rand.Rand
	dir    string
	queue  string
	// queueFolder has the piece files, unless the queue is on a broker.
	queueFolder string
	hosts       []*host
	receiver    *agent
	versions    []*version
	// collected counts how often a consumer has taken each version away.
	collected map[int]int
	// hasLostPieces and hasLostLedger say which promises no longer hold.
	hasLostPieces, hasLostLedger bool
	story                        []string
}

type host struct {
	name    string
	sender  *agent
	current map[string]*version
	// finishWriting is set while a slow writer has a file open.
	finishWriting func()
}

func newWorld(t *testing.T, seed uint64, s setup) *world {
	w := &world{T: t, setup: s, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), collected: map[int]int{}}
	w.queue = w.path("queue")
	w.queueFolder = w.queue
	if s.usesSFTP {
		server := testserver.SFTP(t)
		w.queue = server.URL("queue")
		w.queueFolder = filepath.Join(server.Files, "queue")
	}
	if s.usesBroker {
		w.queue = testbroker.Queue(t)
	}
	testtool.MountSmallDisk(t, w.path("target"), "16m")
	testtool.Run(t, w.dir, 0, "keygen", "key")
	w.receiver = w.newAgent("target", w.receiverConfig())
	for _, name := range []string{"north", "south", "west"} {
		h := &host{name: name, current: map[string]*version{}}
		w.must(os.MkdirAll(w.path(name, "outbox"), 0o777))
		h.sender = w.newAgent(name, w.senderConfig(name))
		w.hosts = append(w.hosts, h)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("under %s:\n%s\n%s", s.name, strings.Join(w.story, "\n"), w.logs())
		}
	})
	return w
}

func (w *world) path(parts ...string) string { return filepath.Join(w.dir, filepath.Join(parts...)) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

func (w *world) logs() (all string) {
	all = w.receiver.log()
	for _, h := range w.hosts {
		all += h.sender.log()
	}
	return all
}

// agent runs one config, once or as a daemon, again and again.
type agent struct {
	*world
	config  string
	process *testtool.Process
	earlier string // the output of the runs before
}

func (w *world) newAgent(name string, config []byte) *agent {
	a := &agent{world: w, config: w.path(name + ".yaml")}
	testtool.WriteFile(w, a.config, config)
	return a
}

func (a *agent) log() string {
	if a.process == nil {
		return ""
	}
	return a.earlier + "--- " + strings.Join(a.process.Cmd.Args[1:], " ") + "\n" + a.process.Output()
}

// endsWithin reports whether the agent is not running after a time at most.
func (a *agent) endsWithin(patience time.Duration) bool {
	if a.process == nil {
		return true
	}
	select {
	case <-a.process.Ended():
	case <-time.After(patience):
		select {
		case <-a.process.Ended():
		default:
			return false
		}
	}
	if code := a.process.Wait(); code == 2 {
		a.Fatalf("its config is wrong, or it has crashed: %s", a.process.Output())
	}
	return true
}

// start does nothing to an agent that is running.
func (a *agent) start(args ...string) {
	if a.endsWithin(0) {
		a.earlier = a.log()
		a.process = testtool.Start(a, a.dir, slices.Concat([]string{"run"}, args, []string{a.config})...)
	}
}

func (a *agent) stop() {
	if a.process != nil {
		a.process.Stop()
	}
}
