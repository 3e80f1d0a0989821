//go:build linux

package crash_test

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/faultfs"
	"github.com/piecewise-mft/piecewise/internal/testtool"
)

// The volumes of a rig, and places on them.
const (
	sourceDisk = "source"
	stateDisk  = "state"
	queueDisk  = "queue"
	targetDisk = "target"
	otherDisk  = "other"

	inbox    = sourceDisk + "/in"
	spool    = queueDisk + "/q"
	root     = targetDisk + "/out"
	eventLog = targetDisk + "/events"
	rejected = root + "/.piecewise/rejected"
	staging  = root + "/.piecewise/staging"
)

// rig runs the binary on a faultfs disk. Its checks return errors, so that a test
// can also expect one.
type rig struct {
	*testing.T
	disk   *faultfs.Disk
	dir    string
	mutant *mutant // runs in place of the binary

	seen              map[uint64]bool
	steps, recoveries int
}

func newRig(t *testing.T) *rig {
	return &rig{T: t, dir: t.TempDir(), disk: faultfs.New(t, sourceDisk, stateDisk, queueDisk, targetDisk, otherDisk), seen: map[uint64]bool{}}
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
	if r.mutant != nil {
		command.Path, command.Env = r.mutant.binary, append(command.Env, mutantVariable+"="+r.mutant.mutation)
	}
	return command
}

func (r *rig) start(args ...string) *testtool.Process { return launch(r, r.command(args...)) }

func sendArgs(flags ...string) []string {
	return append([]string{"send", "@" + inbox, "--to", "@" + spool, "--target-name", ".", "--settle", "0s"}, flags...)
}

func receiveArgs(flags ...string) []string {
	return append([]string{"receive", "--from", "@" + spool, "--into", "@" + root, "--events", "@" + eventLog}, flags...)
}

func (r *rig) send(flags ...string) *testtool.Process { return r.start(sendArgs(flags...)...) }

func (r *rig) receive(flags ...string) *testtool.Process { return r.start(receiveArgs(flags...)...) }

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

// recovery starts from a disk as a crash left it, and says what went wrong.
type recovery func(crashed *faultfs.Snapshot) error

// cutPower recovers from a power loss after each step, once for each choice of
// volumes that are spared. It drops all that was not synced, and then random parts.
func (r *rig) cutPower(steps []*faultfs.Snapshot, spared [][]string, recover recovery) error {
	for i := range steps {
		for _, volumes := range spared {
			if err := r.cutAt(steps, i, faultfs.Outage{Spared: volumes}, recover); err != nil {
				return err
			}
		}
	}
	stride, rounds := form(12, 1), form(1, 2*len(spared))
	for round := range rounds {
		for i := stride - 1; i < len(steps); i += stride {
			outage := faultfs.Outage{Spared: spared[(round+i/stride)%len(spared)], Seed: uint64(1 + round*len(steps) + i)}
			if err := r.cutAt(steps, i, outage, recover); err != nil {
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
		return fmt.Errorf("power loss %+v after %s: %w", outage, describe(steps, i), err)
	}
	return nil
}

// killThenCutPower kills before each sync, which leaves the next run changes that
// look safe and are not. It cuts that run's power where it has just let go of
// something, by a step that letsGo picks, and at its end.
func (r *rig) killThenCutPower(steps []*faultfs.Snapshot, spared []string, rerun func() error, letsGo func(step string) bool, recover recovery) error {
	isSync := func(step *faultfs.Snapshot) bool { return strings.HasPrefix(step.Step, "fsync") }
	for kill := range len(steps) - 1 {
		if isSync(steps[kill]) || !isSync(steps[kill+1]) {
			continue
		}
		r.disk.Restore(steps[kill])
		later, err := r.record(rerun)
		for i := 0; i < len(later) && err == nil; i++ {
			if i == len(later)-1 || letsGo(later[i].Step) && !letsGo(later[i+1].Step) {
				err = r.cutAt(later, i, faultfs.Outage{Spared: spared}, recover)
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
