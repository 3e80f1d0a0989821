// Package formats_test opens what earlier releases stored. The samples never change: a
// new version of a format gets a folder of its own.
//
// In v1, landed.txt has landed and its receipt and event wait to be collected,
// half.txt (sealed, 4 pieces) lacks piece 2, which is still in the queue, and
// other.txt was set aside for the host "elsewhere".
package formats_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/receipt"
	"github.com/piecewise-mft/piecewise/internal/seal"
	"github.com/piecewise-mft/piecewise/internal/sendstate"
	"github.com/piecewise-mft/piecewise/internal/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "v1"))))
	return dir
}

func TestAReceiverGoesOnFromVersion1(t *testing.T) {
	dir := sample(t)
	testtool.Run(t, dir, 0, "status", "--into", "out").Says("Landed: 1", "landed.txt", "3 of 4 pieces are here; missing 2", `for the host "elsewhere"`)
	testtool.Run(t, dir, 0, "relay", "--from", "out/.piecewise/rejected", "--to", "queue", "--once")
	testtool.Run(t, dir, 0, "relay", "--from", "repeats", "--to", "queue", "--once")
	testtool.Run(t, dir, 0, "receive", "--from", "queue", "--into", "out", "--once", "--host", "elsewhere",
		"--key-file", "key", "--retain", "36500d", "--expire", "36500d", "--events", "events")

	for name, want := range map[string]string{"half.txt": "first second third fourth\n", "other.txt": "for another host\n"} {
		if found := testtool.ReadFile(t, filepath.Join(dir, "out", name)); found != want {
			t.Errorf("%s holds %q", name, found)
		}
	}
	if testtool.Exists(filepath.Join(dir, "out", "landed.txt")) {
		t.Error("a finished transfer landed again")
	}
	events := testtool.ReadFile(t, filepath.Join(dir, "events"))
	if strings.Count(events, "wholeFileProcessed") != 3 || !strings.Contains(events, `"file":"/srv/outbox/landed.txt"`) {
		t.Errorf("the events are %s", events)
	}
}

func TestASenderKnowsItsVersion1StateAndReceipt(t *testing.T) {
	dir := sample(t)
	testtool.Run(t, dir, 0, "status", "--state", "state").Says("Awaiting a receipt:", "/srv/outbox/landed.txt")
	keys, err := seal.Load(filepath.Join(dir, "key"))
	must(t, err)
	stored, _ := filepath.Glob(filepath.Join(dir, "queue", ".receipts", "*.piece"))
	piece := new(message.Piece)
	must(t, piece.UnmarshalBinary([]byte(testtool.ReadFile(t, stored[0]))))
	answer, err := receipt.Read(piece, keys)
	must(t, err)

	state, err := sendstate.Open(t.Context(), filepath.Join(dir, "state"), slog.New(slog.DiscardHandler))
	must(t, err)
	defer state.Close()
	var sent *sendstate.Transfer
	must(t, state.Do(t.Context(), func(tx sendstate.Tx) (err error) {
		sent, err = tx.ByID(answer.TransferID)
		return err
	}))
	if sent == nil || sent.Stage != sendstate.Awaiting || sent.Checksum != answer.Checksum || answer.Outcome != aggregator.Landed {
		t.Fatalf("the receipt is %+v, and the state has %+v", answer, sent)
	}
	options := sent.Options()
	if sent.File.Key != "/srv/outbox/landed.txt" || sent.File.Size != 15 || sent.File.Version == "" || sent.KeyID != keys[0].ID() ||
		sent.Confirmed != 2 || options.Count != 8 || options.Template.TransferID != sent.ID || !strings.HasPrefix(filepath.Base(stored[0]), options.Template.ReplyTo) {
		t.Errorf("the state has %+v", sent)
	}
}
