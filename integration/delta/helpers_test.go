//go:build linux

// Package delta_test sends versions of a file with --delta, through the built binary.
package delta_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

const (
	fileSize = 1 << 20
	// An edit costs less than this.
	editCost = 64 << 10
)

var fromCommand = []string{"--from-command", "cat", "--from-command", "dump", "--target-name", "dump"}

// link has a source named dump, a queue folder and a receiver's root, out.
type link struct {
	*testing.T
	dir     string
	content []byte
	edits   int
	// The flags of every send and every receive.
	sending, receiving []string
}

func newLink(t *testing.T) *link {
	t.Parallel()
	l := &link{T: t, dir: t.TempDir(), sending: []string{"dump"}}
	l.write(testtool.RandomBytes(1, fileSize))
	return l
}

func (l *link) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *link) path(name string) string { return filepath.Join(l.dir, name) }

func (l *link) write(content []byte) {
	l.content = content
	testtool.WriteFile(l, l.path("dump"), content)
}

// edit makes the source's next version, and returns it.
func (l *link) edit() []byte {
	l.edits++
	l.write(slices.Insert(slices.Clone(l.content), l.edits*77_777%len(l.content), []byte("a new row\n")...))
	return l.content
}

func (l *link) run(code int, args ...string) string {
	l.Helper()
	return testtool.Run(l, l.dir, code, args...).Output()
}

func (l *link) sendArgs(flags ...string) []string {
	return slices.Concat([]string{"send", "--to", "queue", "--state", "state", "--delta"}, l.sending, flags)
}

func (l *link) receiveArgs(flags ...string) []string {
	return slices.Concat([]string{"receive", "--from", "queue", "--into", "out"}, l.receiving, flags)
}

func (l *link) send(flags ...string) string {
	l.Helper()
	return l.run(0, l.sendArgs(flags...)...)
}

func (l *link) receive(code int, flags ...string) string {
	l.Helper()
	return l.run(code, l.receiveArgs(append(flags, "--once")...)...)
}

func (l *link) startReceiver(flags ...string) *testtool.Process {
	return testtool.Start(l, l.dir, l.receiveArgs(flags...)...)
}

// deliver sends the source, which must land.
func (l *link) deliver(flags ...string) {
	l.Helper()
	l.send(flags...)
	l.receive(0)
}

// resend takes the receiver's status to the sender.
func (l *link) resend(code int, flags ...string) string {
	l.Helper()
	status := testtool.Start(l, l.dir, "status", "--into", "out", "--json")
	status.Wait()
	testtool.WriteFile(l, l.path("status.json"), status.Stdout())
	return l.run(code, append([]string{"resend", "status.json", "--to", "queue", "--state", "state"}, flags...)...)
}

func (l *link) glob(pattern string) []string {
	paths, err := filepath.Glob(l.path(pattern))
	l.must(err)
	return paths
}

func (l *link) pieces() (pieces []*message.Piece) {
	for _, path := range l.glob("queue/*.piece") {
		p := new(message.Piece)
		l.must(p.UnmarshalBinary([]byte(testtool.ReadFile(l, path))))
		pieces = append(pieces, p)
	}
	return pieces
}

func (l *link) queued(queue string) (size int) {
	for _, path := range l.glob(queue + "/*.piece") {
		size += len(testtool.ReadFile(l, path))
	}
	return size
}

func (l *link) wantDelta() {
	l.Helper()
	if size := l.queued("queue"); size == 0 || size > editCost {
		l.Fatalf("the queue holds %d bytes, want a delta", size)
	}
}

func (l *link) wantWhole() {
	l.Helper()
	for _, p := range l.pieces() {
		if p.Sealing == "" && (p.Delta != "" || p.FormatVersion != message.FormatVersion) {
			l.Fatalf("a piece has the FormatVersion %d and the Delta %q", p.FormatVersion, p.Delta)
		}
	}
	if size := l.queued("queue"); size < len(l.content) {
		l.Fatalf("the queue holds %d bytes, want the whole file", size)
	}
}

// movePieces moves all of a folder's pieces to another.
func (l *link) movePieces(from, to string) {
	l.must(os.MkdirAll(l.path(to), 0o777))
	for _, path := range l.glob(from + "/*.piece") {
		l.must(os.Rename(path, filepath.Join(l.path(to), filepath.Base(path))))
	}
}

func (l *link) holds(name string, want []byte) {
	l.Helper()
	if got := testtool.ReadFile(l, l.path(name)); got != string(want) {
		l.Fatalf("%s holds %d bytes that are not the %d wanted", name, len(got), len(want))
	}
}

func (l *link) says(output string, texts ...string) {
	l.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			l.Fatalf("%q is not in:\n%s", text, output)
		}
	}
}

// wantNothingOpen checks that the receiver waits for nothing, and has left nothing staged.
func (l *link) wantNothingOpen() {
	l.Helper()
	l.says(l.run(0, "status", "--into", "out", "--json"), `"incomplete": []`, `"missingTransfers": []`)
	if staged := l.glob("out/.piecewise/staging/*"); len(staged) > 0 {
		l.Fatalf("still staged: %v", staged)
	}
}
