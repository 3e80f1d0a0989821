//go:build linux

package crash_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const noSpace = "no space left"

// fillAtEachSize runs an agent under ever larger quotas, up to what it needs, so
// that one write after another is the first to fail. It then frees the disk.
func (r *rig) fillAtEachSize(volume string, start func() *testtool.Process, check func() error) {
	before := r.disk.Snapshot()
	steps, err := r.record(func() error { return exits(start(), 0) })
	must(r, err)
	least, most := before.Usage(volume), 0
	for _, step := range steps {
		most = max(most, step.Usage(volume))
	}
	waits := 0
	for quota := least; quota < most; quota += form(max((most-least)/8, 4096), 4096) {
		r.disk.Restore(before)
		r.disk.SetQuota(volume, quota)
		agent := start()
		testtool.Eventually(r, "the agent waits or ends", func() bool { return hasEnded(agent) || strings.Contains(agent.Output(), noSpace) })
		if strings.Contains(agent.Output(), "waiting") {
			waits++
		}
		r.disk.LiftQuota(volume)
		if err := cmp.Or(exits(agent, 0), check()); err != nil {
			r.Fatalf("with %d of %d bytes: %v\n%s", quota, most, err, agent.Output())
		}
	}
	if waits == 0 {
		r.Fatal("the agent never said that it waits")
	}
	r.Logf("%d waits for space", waits)
}

func TestSenderWaitsForSpace(t *testing.T) {
	t.Parallel()
	sources := files{"a": text("a", 50_000), "b": text("b", 100)}
	for _, volume := range []string{queueDisk, stateDisk} {
		t.Run(volume, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.put(within(inbox, sources))
			r.fillAtEachSize(volume, func() *testtool.Process { return r.send("--count", "10KiB", "--after", "delete", "--trust-queue") }, func() error {
				err := exits(r.drain(keepBoth...), 0)
				return cmp.Or(err, sameFiles("the target", under(r.files(), root), sources), sameFiles("the source", under(r.files(), inbox), nil))
			})
		})
	}
}

func TestReceiverWaitsForSpace(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"out of order", "append", "converted"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, work := newRig(t), receptions[name]
			if name != "out of order" {
				must(t, work.run(r)) // so that more of the quotas bind on the data
			}
			r.put(work.queued(r, 0, len(work.batches)))
			r.fillAtEachSize(targetDisk, func() *testtool.Process { return r.drain(work.flags...) }, func() error { return work.check(r.files(), nil) })
		})
	}
}

func TestFileLargerThanTheQueuesDiskPasses(t *testing.T) {
	t.Parallel()
	r, sources := newRig(t), files{"a": text("a", 200_000)}
	r.put(within(inbox, sources))
	r.disk.SetQuota(queueDisk, 80<<10)
	sender := r.send("--count", "32KiB", "--wait").Says(noSpace)
	r.receive()
	sender.Expect(0)
	must(t, sameFiles("the target", under(r.files(), root), sources))
}

// The second transfer must not take the first one's bytes for an attempt of its own.
func TestEqualAppendsThatCannotBeWrittenBothLand(t *testing.T) {
	t.Parallel()
	r, old, added := newRig(t), text("old", 2<<20), text("added", 100)
	r.put(files{root + "/log": old})
	r.put(pieceFiles(t, spool+"/", slices.Concat(cut("a", "log", added, 1), cut("b", "log", added, 1))))
	launch(t, limited(fmt.Sprint("-f ", len(old)/1024), r.command(receiveArgs("--if-exists", "append")...))).Says("too large").Kill()
	r.drain("--if-exists", "append").Expect(0)
	must(t, sameFiles("the target", under(r.files(), root), files{"log": old + added + added}))
}
