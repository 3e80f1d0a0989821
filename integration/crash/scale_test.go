//go:build linux

package crash_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

const (
	memoryLimit = 128 << 20
	// heldSize is the least that a receiver gets before it can land anything, so one that kept it in memory would fail.
	heldSize = memoryLimit + 8<<20
)

func TestManyTransfersOpenAtOnce(t *testing.T) {
	for _, count := range form([]int{1000}, []int{1000, 4000}) {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			half := string(testtool.RandomBytes(1, form(heldSize, 4*heldSize)/count/2))
			dir, sums := t.TempDir(), files{}
			for i := range count {
				name := fmt.Sprint("file-", i)
				sums[name] = sha(half + name + half)
				// The first piece is staged and the last is parked, until the small one between them comes.
				all := cut(name, name, half+name+half, 3)
				for number, body := range []string{half, name, half} {
					all[number].Body = []byte(body)
					all[number].PieceHash = message.HashBody(all[number].Body)
				}
				enqueue(t, dir, "a-"+name+"-", pieces{all[0]})
				enqueue(t, dir, "b-"+name+"-", pieces{all[2]})
				enqueue(t, dir, "c-"+name+"-", pieces{all[1]})
			}
			receiveWithinLimits(t, dir, sums)
		})
	}
}

func TestManyPiecesInReverse(t *testing.T) {
	for _, count := range form([]int{10_000}, []int{25_000, 100_000}) {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			content := string(testtool.RandomBytes(2, form(heldSize, 2*heldSize)))
			reversed := cut("id", "reversed", content, count)
			slices.Reverse(reversed)
			dir := t.TempDir()
			enqueue(t, dir, "", reversed)
			receiveWithinLimits(t, dir, files{"reversed": sha(content)})
		})
	}
}

// enqueue writes piece files to the queue q in a folder.
func enqueue(t *testing.T, dir, prefix string, queued pieces) {
	for name, content := range pieceFiles(t, dir+"/q/"+prefix, queued) {
		testtool.WriteFile(t, name, content)
	}
}

func receiveWithinLimits(t *testing.T, dir string, sums files) {
	command := limited("-n 256", testtool.Command(t, dir, "receive", "--from", "q", "--into", "out"))
	began := time.Now()
	receiver := launch(t, command)
	for name := range sums {
		testtool.Eventually(t, name+" lands", func() bool { return testtool.Exists(filepath.Join(dir, "out", name)) || hasEnded(receiver) })
	}
	if hasEnded(receiver) || strings.Contains(receiver.Stderr(), "too many open files") {
		t.Fatal(receiver.Stderr())
	}
	took, peak := time.Since(began), peakMemory(t, command.Process.Pid)
	receiver.Stop()
	t.Logf("%.1f s (user %.1f s, system %.1f s), %d MiB", took.Seconds(),
		command.ProcessState.UserTime().Seconds(), command.ProcessState.SystemTime().Seconds(), peak>>20)
	if peak >= memoryLimit {
		t.Errorf("the receiver took %d MiB", peak>>20)
	}
	must(t, holdsSums(filepath.Join(dir, "out"), sums))
}

// holdsSums wants a folder to have just the files with these checksums.
func holdsSums(folder string, sums files) error {
	landed, err := testtool.Tree(folder)
	delete(landed, ".")
	return cmp.Or(err, sameFiles("the target", landed, sums))
}

// peakMemory asks while the process runs.
func peakMemory(t *testing.T, pid int) int {
	peak := testtool.PeakMiB(pid)
	if peak == 0 {
		t.Fatal("the receiver has ended")
	}
	return int(peak * (1 << 20))
}
