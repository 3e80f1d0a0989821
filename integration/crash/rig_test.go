//go:build linux

package crash_test

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// The volumes of a rig, and places on them.
const (
	sourceDisk = "source"
	stateDisk  = "state"
	queueDisk  = "queue"
	targetDisk = "target"
	otherDisk  = "other"
	logDisk    = "log"

	inbox    = sourceDisk + "/in"
	spool    = queueDisk + "/q"
	root     = targetDisk + "/out"
	eventLog = targetDisk + "/events"
	sendLog  = logDisk + "/sender/events"
	rejected = root + "/.piecewise/rejected"
	staging  = root + "/.piecewise/staging"
)

// allDisks are spared by a kill.
var allDisks = []string{sourceDisk, stateDisk, queueDisk, targetDisk, otherDisk, logDisk}

// allBut returns the volumes that are spared if only one loses power.
func allBut(volume string) []string {
	return slices.DeleteFunc(slices.Clone(allDisks), func(other string) bool { return other == volume })
}

// rig runs the binary on a faultfs disk. Its checks return errors, so that a test
// can also expect one.
type rig struct {
	*testing.T
	disk *faultfs.Disk
	dir  string
	into string // a URL that stands for the root
	// isOverlaid runs the overlay build in place of the binary, with the mutation if one is named.
	isOverlaid bool
	mutation   string
	// isLarge keeps the long form to the moments of the short one.
	isLarge bool

	seen              map[uint64]bool
	steps, recoveries int
}

func newRig(t *testing.T) *rig {
	return &rig{T: t, dir: t.TempDir(), disk: faultfs.New(t, allDisks...), seen: map[uint64]bool{}}
}

func (r *rig) put(added files) { r.disk.Restore(r.disk.Snapshot().With(added)) }

func (r *rig) files() files { return r.disk.Snapshot().Files() }

// command takes an argument that starts with @ for a place on the disk.
func (r *rig) command(args ...string) *exec.Cmd {
	args = slices.Clone(args)
	for i, arg := range args {
		if place, is := strings.CutPrefix(arg, "@"); is {
			args[i] = r.disk.Path(place)
		}
	}
	command := testtool.Command(r, r.dir, args...)
	command.Env = append(command.Env, "XDG_STATE_HOME="+r.disk.Path(stateDisk))
	if r.isOverlaid {
		command.Path = overlayBuild(r)
		command.Env = append(command.Env, mutantVariable+"="+r.mutation)
	}
	return command
}

// shell runs a script at the top of the disk. Unlike put, it syncs nothing unasked.
func (r *rig) shell(script string, args ...string) {
	r.Helper()
	launch(r, exec.Command("sh", append([]string{"-ec", `cd "$0"; ` + script, r.disk.Path(".")}, args...)...)).Expect(0)
}

func (r *rig) start(args ...string) *testtool.Process { return launch(r, r.command(args...)) }

func sendArgs(flags ...string) []string {
	return append([]string{"send", "@" + inbox, "--to", "@" + spool, "--target-name", ".", "--settle", "0s"}, flags...)
}

func receiveArgs(flags ...string) []string {
	return append([]string{"receive", "--from", "@" + spool, "--into", "@" + root, "--events", "@" + eventLog}, flags...)
}

func (r *rig) send(flags ...string) *testtool.Process { return r.start(sendArgs(flags...)...) }

func (r *rig) receive(flags ...string) *testtool.Process {
	if r.into != "" {
		flags = append([]string{"--into", r.into}, flags...)
	}
	return r.start(receiveArgs(flags...)...)
}

func (r *rig) drain(flags ...string) *testtool.Process {
	return r.receive(append([]string{"--once"}, flags...)...)
}

func exits(p *testtool.Process, codes ...int) error {
	if code := p.Wait(); !slices.Contains(codes, code) {
		return fmt.Errorf("%s exited %d:\n%s", p.Cmd.Args[1], code, p.Output())
	}
	return nil
}

func (r *rig) record(run func() error) (steps []*faultfs.Snapshot, err error) {
	steps = r.disk.Record(func() { err = run() })
	r.steps += len(steps)
	return steps, err
}

// trial crashes an agent in many ways, and says what went wrong.
type trial func(*rig) error

// runTrials gives each trial a rig of its own.
func runTrials(t *testing.T, trials map[string]trial) {
	t.Parallel()
	for name, try := range trials {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.report(try(r))
		})
	}
}

// recovery starts from a disk as a crash left it, and says what went wrong.
type recovery func(crashed *faultfs.Snapshot) error

func isSync(step *faultfs.Snapshot) bool {
	return strings.HasPrefix(step.Step, "fsync") || isSyncfs(step)
}

func isSyncfs(step *faultfs.Snapshot) bool { return strings.HasPrefix(step.Step, "syncfs") }

// moments returns the steps to crash after, the last first, since a missing sync shows
// soonest there. The short form takes those with the most to lose: the last, and each
// that comes just before a sync.
func (r *rig) moments(steps []*faultfs.Snapshot) (chosen []int) {
	for i := range slices.Backward(steps) {
		if (testtool.Soak() && !r.isLarge) || i == len(steps)-1 || isSync(steps[i+1]) {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

// cutPower recovers from a power loss at each of the moments, once for each choice of
// volumes that are spared. It drops all that was not synced, and then random parts.
func (r *rig) cutPower(steps []*faultfs.Snapshot, spared [][]string, recover recovery) error {
	chosen := r.moments(steps)
	for _, i := range chosen {
		for _, volumes := range spared {
			if err := r.cutAt(steps, i, faultfs.Outage{Spared: volumes}, recover); err != nil {
				return err
			}
		}
	}
	stride := form(5, 1)
	for round := range form(1, len(spared)) {
		for n := stride - 1; n < len(chosen); n += stride {
			outage := faultfs.Outage{Spared: spared[(round+n/stride)%len(spared)], Seed: uint64(1 + round*len(steps) + n)}
			if err := r.cutAt(steps, chosen[n], outage, recover); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rig) cutAt(steps []*faultfs.Snapshot, i int, outage faultfs.Outage, recover recovery) error {
	crashed := steps[i].After(outage)
	key := fingerprint(crashed.Files())
	if r.seen[key] {
		return nil
	}
	r.seen[key] = true
	r.recoveries++
	if err := recover(crashed); err != nil {
		return fmt.Errorf("%w %+v after %s: %w", errPowerLoss, outage, describe(steps, i), err)
	}
	return nil
}

// errPowerLoss marks a fault that shows only after a crash.
var errPowerLoss = errors.New("power loss")

// secondCrash is a kill before a sync, which leaves the next run changes that look safe
// and are not, and then a power loss in that run.
type secondCrash struct {
	// before names the syncs to kill before, such as "fsync staging". If it is empty, all count.
	before []string
	spared []string
	rerun  func() error
	// letsGo picks the steps by which a run lets go of something. The power is cut
	// after those, and at the end.
	letsGo func(step string) bool
}

func (r *rig) killThenCutPower(steps []*faultfs.Snapshot, crash secondCrash, recover recovery) error {
	for kill := range slices.Backward(steps[:len(steps)-1]) {
		next := steps[kill+1]
		if !isSync(next) || (len(crash.before) > 0 && !slices.Contains(crash.before, next.Step)) {
			continue
		}
		r.disk.Restore(steps[kill])
		later, err := r.record(crash.rerun)
		for i := len(later) - 1; i >= 0 && err == nil; i-- {
			if i == len(later)-1 || (crash.letsGo(later[i].Step) && !crash.letsGo(later[i+1].Step)) {
				err = r.cutAt(later, i, faultfs.Outage{Spared: crash.spared}, recover)
			}
		}
		if err != nil {
			return fmt.Errorf("kill after %s, and in the next run %w", describe(steps, kill), err)
		}
	}
	return nil
}

func describe(steps []*faultfs.Snapshot, i int) string {
	var last []string
	for _, step := range steps[max(i-5, 0) : i+1] {
		last = append(last, step.Step)
	}
	return fmt.Sprintf("step %d of %d (%s)", i+1, len(steps), strings.Join(last, ", "))
}

func fingerprint(all files) uint64 {
	digest := xxhash.New()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(digest, "%q %x\n", name, xxhash.Sum64String(all[name]))
	}
	return digest.Sum64()
}

func (r *rig) report(err error) {
	r.Helper()
	must(r, err)
	if r.recoveries == 0 {
		r.Fatal("no power was cut")
	}
	r.Logf("%d steps, %d recoveries", r.steps, r.recoveries)
}
