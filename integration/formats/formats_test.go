// Package formats_test opens what earlier releases stored. The samples never change: a
// new version of a format gets a folder of its own.
//
// In v1, landed.txt has landed and its receipt and event wait to be collected,
// half.txt (sealed, 4 pieces) lacks piece 2, which is still in the queue, and
// other.txt was set aside for the host "elsewhere".
//
// In v2, all is sealed. kept.txt has landed twice as kept-1.txt, its arrival command has
// failed, and a third version is in late. half.txt was archived, and lacks the piece that
// is in late. gone.txt has landed and its receipt waits. other.txt was set aside.
// In relayed, a relay has passed a piece on, and the receipt is yet to go back. The files in
// records have a value in every field of a stored record. Those of the ledger are read by
// the aggregator's own tests, since their types are not exported.
//
// In v3, the partner branch sends to office. landed.txt has landed and its receipt waits.
// half.txt lacks the piece that is in late, and other.txt was set aside after it was staged.
// The piece in shared is sealed with the shared key.
//
// In v4, the ledger and the sender's state are at version 3. The first version of dump.txt is in
// late, so its number is missing, and the delta of the second waits for it. lost.txt is lost, which
// only the tally in the queue tells.
package formats_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/delta"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t *testing.T, version string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", version))))
	return dir
}

func TestAReceiverGoesOnFromVersion1(t *testing.T) {
	dir := sample(t, "v1")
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

// waitingReceipt returns the first receipt in a sample's queue, and the name of its file.
func waitingReceipt(t *testing.T, dir string, keys pack.Keys) (receipt.Receipt, string) {
	t.Helper()
	stored, _ := filepath.Glob(filepath.Join(dir, "queue", ".receipts", "*.piece"))
	piece := new(message.Piece)
	must(t, piece.UnmarshalBinary([]byte(testtool.ReadFile(t, stored[0]))))
	answer, err := receipt.Read(piece, keys)
	must(t, err)
	return answer, filepath.Base(stored[0])
}

// storedTransfer returns a transfer as a sample's sender has it, or nil.
func storedTransfer(t *testing.T, dir, id string) *sendstate.Transfer {
	t.Helper()
	state, err := sendstate.Open(t.Context(), filepath.Join(dir, "state"), slog.New(slog.DiscardHandler))
	must(t, err)
	defer state.Close()
	sent, err := sendstate.Get(t.Context(), state, func(tx sendstate.Tx) (*sendstate.Transfer, error) { return tx.ByID(id) })
	must(t, err)
	return sent
}

func TestASenderKnowsItsVersion1StateAndReceipt(t *testing.T) {
	dir := sample(t, "v1")
	testtool.Run(t, dir, 0, "status", "--state", "state").Says("Awaiting a receipt:", "/srv/outbox/landed.txt")
	keys, err := pack.LoadKeys(nil, filepath.Join(dir, "key"))
	must(t, err)
	answer, name := waitingReceipt(t, dir, keys)
	sent := storedTransfer(t, dir, answer.TransferID)
	if sent == nil || sent.Stage != sendstate.Awaiting || sent.Checksum != answer.Checksum || answer.Outcome != aggregator.Landed {
		t.Fatalf("the receipt is %+v, and the state has %+v", answer, sent)
	}
	options := sent.Options()
	if sent.File.Key != "/srv/outbox/landed.txt" || sent.File.Size != 15 || sent.File.Version == "" || sent.KeyID != keys.First() ||
		sent.Confirmed != 2 || options.Count != 8 || options.Template.TransferID != sent.ID || !strings.HasPrefix(name, options.Template.ReplyTo) {
		t.Errorf("the state has %+v", sent)
	}
}

func TestAReceiverGoesOnFromVersion2(t *testing.T) {
	dir := sample(t, "v2")
	testtool.Run(t, dir, 0, "status", "--into", "out").Says("Landed: 3", "replaced its earlier version", "missing 2", "arrival-command: kept-1.txt", "set-aside: other.txt")
	testtool.Run(t, dir, 0, "receive", "--from", "late", "--into", "out", "--once", "--key-file", "key", "--retain", "36500d", "--expire", "36500d",
		"--on-arrival", "sh", "--on-arrival", "-c", "--on-arrival", `cat "$PIECEWISE_FILE" >>read`)
	for name, want := range map[string]string{"out/kept.txt": "not ours\n", "out/kept-1.txt": "third\n", "read": "second\nfirst second third fourth\nthird\n"} {
		if found := testtool.ReadFile(t, filepath.Join(dir, name)); found != want {
			t.Errorf("%s holds %q", name, found)
		}
	}
}

func TestASenderKnowsItsVersion2State(t *testing.T) {
	dir := sample(t, "v2")
	testtool.Run(t, dir, 0, "status", "--state", "state").Says("Awaiting a receipt: 1", "/srv/outbox/gone.txt")
	state, err := sendstate.Open(t.Context(), filepath.Join(dir, "state"), slog.New(slog.DiscardHandler))
	must(t, err)
	defer state.Close()
	var half, gone *sendstate.Transfer
	must(t, state.Do(t.Context(), func(tx sendstate.Tx) (err error) {
		half, err = tx.ByID("844d6e877936263f")
		awaiting, failure := tx.AllAwaiting(1)
		gone = awaiting[0]
		return errors.Join(err, failure)
	}))
	file := half.File
	found := fmt.Sprint(file.Key, " ", file.Relative, " ", file.TargetName, " ", file.Size, " ", file.Mode, " ", file.Owner, " ", file.Control.Key, " ",
		half.Location, " ", half.Queue, " ", half.Archive, " ", half.Compress, " ", half.KeyID, " ", half.Template.Extra, " ", len(half.AllSeries), len(half.Events), half.Source)
	const want = "/srv/outbox/half.txt half.txt half.txt 26 -rw-r--r-- root /srv/outbox/half.ctl /srv/outbox /srv/queue /srv/archive true aecff0a249cf7516 map[Team:payroll] 1 32 2"
	if found != want || file.ModTime.IsZero() || file.Version == "" {
		t.Errorf("the state has %s", found)
	}
	if cut := gone.Cut; cut.RecordSeparator != ";" || cut.Encoding != "UTF-8" || cut.RepeatHeader != 1 || cut.Checksum != "MD5" || half.Cut.Count != 8 {
		t.Errorf("the cuts are %+v and %+v", cut, half.Cut)
	}
}

func TestEveryFieldOfAReceiptIsRead(t *testing.T) {
	body := testtool.ReadFile(t, "testdata/v2/records/receipt.json")
	got, err := receipt.Read(message.Single(message.Piece{TransferID: "id", TargetName: ".piecewise/receipt"}, []byte(body)), pack.Keys{})
	must(t, err)
	if fmt.Sprint(got) != "{1 id partial pay.csv sftp://host/pay.csv sum 2 a row badRows  false}" {
		t.Errorf("the receipt is %+v", got)
	}
}

func TestARelayKnowsItsVersion1State(t *testing.T) {
	dir := sample(t, "v2/relayed")
	// A route stands for the paths of its queues, and a row expires: both differ from the sample's.
	db, err := sqlite.Open(filepath.Join(dir, "state", "relay.db"), "")
	must(t, err)
	from, fromErr := carrier.Open(filepath.Join(dir, "from"), queue.Options{})
	to, toErr := carrier.Open(filepath.Join(dir, "to"), queue.Options{})
	must(t, errors.Join(fromErr, toErr))
	must(t, db.Exec("UPDATE relayed SET route = ?, touched = ?", checksum.Key(from.Identity, to.Identity), time.Now().UnixMilli()))
	must(t, errors.Join(db.Commit(), db.Close()))
	answer := message.Single(message.Piece{TransferID: "734993a2c31f89d5", TargetName: ".piecewise/receipt"}, []byte("{}"))
	must(t, carrier.PublishOnce(t.Context(), to, nil))
	must(t, carrier.PublishOnce(t.Context(), to.Replies("857124906bef0fba5f90e6ad274e86b4"), []*message.Piece{answer}))
	testtool.Run(t, dir, 0, "relay", "--from", "from", "--to", "to", "--state", "state", "--once").Says("relayed 1 receipt back")
}

// pairsSample closes the private keys, which a checkout leaves open.
func pairsSample(t *testing.T) string {
	dir := sample(t, "v3")
	must(t, errors.Join(os.Chmod(filepath.Join(dir, "branch"), 0o600), os.Chmod(filepath.Join(dir, "office"), 0o600)))
	return dir
}

func TestAReceiverGoesOnFromVersion3(t *testing.T) {
	dir := pairsSample(t)
	for _, from := range []string{"out/.piecewise/rejected", "shared"} {
		testtool.Run(t, dir, 0, "relay", "--from", from, "--to", "late", "--once")
	}
	testtool.Run(t, dir, 0, "receive", "--from", "late", "--into", "out", "--once", "--retain", "36500d", "--expire", "36500d", "--events", "events",
		"--identity", "office", "--partner", "branch=branch.pub", "--key-file", "key")
	for name, want := range map[string]string{"branch/half.txt": "first second third fourth\n", "branch/other.txt": "other\n", "shared.txt": "shared\n"} {
		if found := testtool.ReadFile(t, filepath.Join(dir, "out", name)); found != want {
			t.Errorf("%s holds %q", name, found)
		}
	}
	testtool.Run(t, dir, 0, "verify", "events", "--key", "branch.pub", "--key", "office.pub").Says("branch/half.txt", "branch/other.txt")
}

func TestASenderKnowsItsVersion3StateAndReceipt(t *testing.T) {
	dir := pairsSample(t)
	keys, err := pack.SenderKeys{IdentityFile: filepath.Join(dir, "branch"), RecipientFiles: []string{filepath.Join(dir, "office.pub")}}.Load()
	must(t, err)
	answer, _ := waitingReceipt(t, dir, keys)
	testtool.Run(t, dir, 0, "verify", answer.Proof, "--key", "branch.pub", "--key", "office.pub", "--file", "out/branch/landed.txt")
	sent := storedTransfer(t, dir, answer.TransferID)
	if sent == nil || sent.KeyID != keys.First() || sent.Recipients != keys.Recipients() || sent.Checksum != answer.Checksum {
		t.Errorf("the receipt is %+v, and the state has %+v", answer, sent)
	}
}

func TestAReceiverGoesOnFromVersion4(t *testing.T) {
	dir := sample(t, "v4")
	receive := func(from string) *testtool.Process {
		return testtool.Run(t, dir, 3, "receive", "--from", from, "--into", "out", "--once", "--retain", "36500d", "--expire", "36500d")
	}
	testtool.Run(t, dir, 0, "status", "--into", "out", "--json").Says(`"Numbers": "1"`, `"baseMissing"`)
	// A folder that the receiver has read under another path would have it count anew.
	must(t, os.Truncate(filepath.Join(dir, "queue", ".piecewise-queue"), 0))
	receive("queue").Says("from branch never came (missing numbers 3)")
	receive("late").Says("from a delta of 15 B")
	testtool.Run(t, dir, 0, "status", "--into", "out", "--json").Says(`"Numbers": "3"`, `"incomplete": []`)
	if found := testtool.ReadFile(t, filepath.Join(dir, "out", "dump.txt")); found != secondDump {
		t.Errorf("dump.txt holds %d bytes that are not its second version", len(found))
	}
}

var secondDump = strings.Repeat("a row of the dump\n", 4000) + "a new row\n"

func TestASenderKnowsItsVersion4State(t *testing.T) {
	dir := sample(t, "v4")
	// Only the counter and the records lead from these numbers to the files.
	testtool.WriteFile(t, filepath.Join(dir, "status.json"), `{"incomplete": [], "missingTransfers": [{"Counter": "18f6ee2d0b3aabb26fdccc4c", "Numbers": "1,3"}]}`)
	testtool.Run(t, dir, 1, "resend", "status.json", "--to", "again", "--state", "state").
		Says("dump.txt (TransferId a9ca3b77a2ee0a63) is not resent: the file has been sent again", "lost.txt was not resent: it has changed or gone")

	state, err := sendstate.Open(t.Context(), filepath.Join(dir, "state"), slog.New(slog.DiscardHandler))
	must(t, err)
	defer state.Close()
	sent, err := sendstate.Get(t.Context(), state, func(tx sendstate.Tx) (*sendstate.Transfer, error) { return tx.ByID("5e1e779224757068") })
	must(t, err)
	recipe, err := delta.NewReader(strings.NewReader(testtool.ReadFile(t, state.Deltas().Path(sent.ID, sendstate.Recipe))), strings.NewReader(secondDump))
	must(t, err)
	body, err := io.ReadAll(recipe)
	must(t, err)
	if string(body) != testtool.ReadFile(t, "testdata/v4/out/.piecewise/staging/1") || sent.Delta.Size != int64(len(body)) {
		t.Errorf("the recipe gives %q, and the state has %+v", body, sent.Delta)
	}

	var signature strings.Builder
	signer := delta.NewSigner(&signature)
	_, err = io.WriteString(signer, secondDump)
	must(t, errors.Join(err, signer.Close()))
	if signature.String() != testtool.ReadFile(t, state.Deltas().Path(sent.ID, sendstate.Signature)) {
		t.Error("the same file now has another signature")
	}
}
