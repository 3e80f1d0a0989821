//go:build linux

// Package crash_test kills the built binary, cuts its power and fills its disks.
// PIECEWISE_SOAK=1 runs the long form, and -v shows the counts.
package crash_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

// files maps paths to contents.
type files = map[string]string

// form picks the value for the short form or the long one.
func form[T any](short, long T) T {
	if testtool.Soak() {
		return long
	}
	return short
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// launch starts a program that dies with the test program, however that ends.
func launch(t testing.TB, command *exec.Cmd) *testtool.Process {
	t.Helper()
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return testtool.StartCommand(t, command)
}

// limited puts a command under a shell's ulimit, such as "-n 256".
func limited(limit string, command *exec.Cmd) *exec.Cmd {
	shell := exec.Command("sh", append([]string{"-c", "ulimit " + limit + ` && exec "$@"`, "sh"}, command.Args...)...)
	shell.Dir, shell.Env = command.Dir, command.Env
	return shell
}

func hasEnded(p *testtool.Process) bool {
	select {
	case <-p.Ended():
		return true
	default:
		return false
	}
}

// text returns about size bytes of lines that depend on the name, which is the first.
func text(name string, size int) string {
	seed := sha256.Sum256([]byte(name))
	var lines strings.Builder
	lines.WriteString(name + "\n")
	for line := range slices.Chunk(testtool.RandomBytes(seed[0], size/2), 40) {
		lines.WriteString(hex.EncodeToString(line) + "\n")
	}
	return lines.String()
}

func sha(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// cut makes the pieces of a transfer, as another program's sender would.
func cut(id, name, content string, count int) []*message.Piece {
	pieces, sum := make([]*message.Piece, count), sha(content)
	for i := range pieces {
		pieces[i] = &message.Piece{
			TransferID: id, TargetName: name, PieceNumber: int64(i + 1), TotalPieceCount: int64(count),
			Checksum: sum, Body: []byte(content[i*len(content)/count : (i+1)*len(content)/count]),
		}
		pieces[i].PieceHash = message.HashBody(pieces[i].Body)
	}
	return pieces
}

// pieceFiles names pieces so that they are read in this order.
func pieceFiles(t testing.TB, prefix string, pieces []*message.Piece) files {
	stored := files{}
	for i, piece := range pieces {
		encoded, err := piece.MarshalBinary()
		must(t, err)
		stored[fmt.Sprintf("%s%07d.piece", prefix, i)] = string(encoded)
	}
	return stored
}

// under returns the files below a folder by their relative paths, but for the hidden ones.
func under(all files, folder string) files {
	found := files{}
	for name, content := range all {
		if name, is := strings.CutPrefix(name, folder+"/"); is && name != "" && !strings.Contains("/"+name, "/.") && !strings.HasSuffix(name, "/") {
			found[name] = content
		}
	}
	return found
}

// within is the reverse of under.
func within(folder string, relative files) files {
	all := files{}
	for name, content := range relative {
		all[folder+"/"+name] = content
	}
	return all
}

func sameFiles(what string, got, want files) error {
	if maps.Equal(got, want) {
		return nil
	}
	return fmt.Errorf("%s holds %s, want %s", what, summary(got), summary(want))
}

func summary(all files) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		lines = append(lines, fmt.Sprintf("%s (%d bytes, %.6s)", name, len(all[name]), sha(all[name])))
	}
	return "[" + strings.Join(lines, ", ") + "]"
}
