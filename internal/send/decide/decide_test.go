package decide

import (
	"io/fs"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/message"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// The policies of some command lines.
var (
	plain       = Policy{Run: "now"}
	waiting     = Policy{Run: "now", Wait: true, NeedsReceipts: true}
	deleting    = Policy{Run: "now", Removes: true, NeedsReceipts: true}
	archiving   = Policy{Run: "now", Removes: true}
	watching    = Policy{Run: "now", Watch: true}
	changedOnly = Policy{Run: "now", ChangedOnly: true}
	byTime      = Policy{Run: "now", ChangedOnly: true, ByTime: true}
)

func with[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

// The file as it was sent, and what may have become of it.
var (
	sent      = source.File{Object: store.Object{Size: 5, ModTime: noon, Version: "1"}}
	unchanged = File{File: sent, VersionIsProof: true}
	onServer  = File{File: sent}
	replaced  = with(unchanged, func(f *File) { f.Version = "2" })
	chmodded  = with(replaced, func(f *File) { f.WasMerelyTouched = true })
	rewritten = with(replaced, func(f *File) { f.ModTime = noon.Add(time.Hour) })
	grown     = with(rewritten, func(f *File) { f.Size = 6 })
	folder    = source.File{Object: store.Object{Mode: fs.ModeDir, Version: "1"}}
)

func read(f File, sum string) File { return with(f, func(f *File) { f.Checksum = sum }) }

func ours(stage sendstate.Stage, changes ...func(*sendstate.Transfer)) *sendstate.Transfer {
	t := &sendstate.Transfer{Run: "now", Stage: stage, Record: sendstate.Record{File: sent, Template: new(message.Piece)}}
	t.Checksum = "sum"
	for _, change := range changes {
		change(t)
	}
	return t
}

func earlier(t *sendstate.Transfer)      { t.Run = "before" }
func removed(t *sendstate.Transfer)      { t.Source = sendstate.Gone }
func asKept(t *sendstate.Transfer)       { provenance.Facts{Kept: true}.AddTo(t.Template) }
func ofFolder(t *sendstate.Transfer)     { t.File = folder }
func smallPieces(t *sendstate.Transfer)  { t.Cut.Count = 10 }
func otherKey(t *sendstate.Transfer)     { t.KeyID = "other" }
func otherVersion(t *sendstate.Transfer) { t.File.Version = "0" }

const (
	sending   = sendstate.Sending
	confirmed = sendstate.Confirmed
	awaiting  = sendstate.Awaiting
	landed    = sendstate.Landed
)

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		name   string
		policy Policy
		last   *sendstate.Transfer
		file   File
		want   Action
	}{
		{"a new file", plain, nil, unchanged, Send},
		{"a transfer that failed", watching, ours(sendstate.Failed), unchanged, Send},
		{"a transfer that was given up", deleting, ours(sendstate.Abandoned), unchanged, Send},

		{"a killed run goes on", plain, ours(sending), unchanged, Resume},
		{"but not with a changed file", plain, ours(sending), chmodded, Send},
		{"nor with another key", plain, ours(sending, otherKey), unchanged, Send},
		{"nor with another piece size", plain, ours(sending, smallPieces), unchanged, Send},
		{"unless we chose that size", with(plain, func(p *Policy) { p.AnyPieceSize = true }), ours(sending, smallPieces), unchanged, Resume},

		{"a killed run skips what it has sent", plain, ours(confirmed), unchanged, Skip},
		{"a completed run sends again", plain, ours(confirmed, earlier), unchanged, Send},
		{"a watcher remembers", watching, ours(confirmed, earlier), unchanged, Skip},
		{"a watcher sends a new time", watching, ours(confirmed), rewritten, Send},
		{"a watcher reads a file with the same time", watching, ours(confirmed), replaced, Compare},
		{"and remembers one that is the same", watching, ours(confirmed), read(replaced, "sum"), Remember},
		{"and sends one that is not", watching, ours(confirmed), read(replaced, "other"), Send},

		{"changed-only needs no reading of another size", changedOnly, ours(confirmed, earlier), grown, Send},
		{"changed-only reads a new time", changedOnly, ours(confirmed, earlier), rewritten, Compare},
		{"changed-only distrusts a server's version", changedOnly, ours(confirmed, earlier), onServer, Compare},
		{"by time, a new time is a change", byTime, ours(confirmed, earlier), rewritten, Send},
		{"by time, the same time is none", byTime, ours(confirmed, earlier), replaced, Skip},
		{"by time, a removal still reads", with(byTime, func(p *Policy) { p.Removes = true }), ours(confirmed), replaced, Compare},

		{"waiting goes on", waiting, ours(awaiting), unchanged, Await},
		{"waiting needs a transfer that asks for a receipt", waiting, ours(confirmed), unchanged, Send},
		{"waiting is over", waiting, ours(landed), unchanged, Skip},

		{"no deletion before the receipt", deleting, ours(awaiting, earlier), unchanged, Await},
		{"deletion after it, by any run", deleting, ours(landed, earlier), unchanged, Dispose},
		{"no deletion on a confirm", deleting, ours(confirmed), unchanged, Send},
		{"archiving on a confirm", archiving, ours(confirmed), unchanged, Dispose},
		{"no deletion of what was sent as kept", deleting, ours(landed, asKept), unchanged, Send},
		{"no deletion of a file that has grown", deleting, ours(landed), grown, Send},
		{"no deletion of a second delivery", deleting, ours(landed), read(replaced, "sum"), Send},
		{"nor of one with the same version", deleting, ours(landed, removed), unchanged, Send},
		{"a chmod is no second delivery, but is checked", deleting, ours(landed), chmodded, Compare},
		{"and then deleted", deleting, ours(landed), read(chmodded, "sum"), Dispose},
		{"unless its content differs", deleting, ours(landed), read(chmodded, "other"), Send},
		{"a server's version proves nothing", deleting, ours(landed), onServer, Compare},
		{"a folder stays", deleting, ours(confirmed, ofFolder), File{File: folder, VersionIsProof: true}, Skip},
	} {
		if got := c.policy.Decide(c.last, c.file); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

// The table is small enough to try every combination.
func TestAFileIsNeverDisposedOfWithoutProof(t *testing.T) {
	disposals := 0
	for flags := range 1 << 6 {
		is := func(bit int) bool { return flags>>bit&1 == 1 }
		p := Policy{Run: "now", Removes: is(0), Wait: is(1), NeedsReceipts: is(1) || is(2), Watch: is(3), ChangedOnly: is(4), ByTime: is(5)}
		for _, stage := range []sendstate.Stage{sending, confirmed, awaiting, landed, sendstate.Failed, sendstate.Abandoned} {
			for _, change := range []func(*sendstate.Transfer){earlier, removed, asKept, otherKey, otherVersion} {
				for _, f := range []File{unchanged, onServer, replaced, chmodded, rewritten, grown} {
					for _, sum := range []string{"", "sum", "other"} {
						last := ours(stage, change)
						if p.Decide(last, read(f, sum)) != Dispose {
							continue
						}
						disposals++
						isSafe := stage == landed || (!p.NeedsReceipts && (stage == confirmed || stage == awaiting))
						isWhatWasSent := sum == "sum" || (f.VersionIsProof && f.Version == last.File.Version)
						if !p.Removes || !isSafe || !isWhatWasSent {
							t.Fatalf("%+v disposes of %+v after %+v", p, read(f, sum), last)
						}
					}
				}
			}
		}
	}
	if disposals == 0 {
		t.Error("nothing was ever disposed of")
	}
}

func TestMayRemove(t *testing.T) {
	type all = []*sendstate.Transfer
	for _, c := range []struct {
		name   string
		policy Policy
		file   source.File
		latest all
		want   bool
	}{
		{"it has landed everywhere", deleting, sent, all{ours(landed), ours(landed)}, true},
		{"the queues have it, and that is enough", archiving, sent, all{ours(confirmed), ours(awaiting)}, true},
		{"one receipt is to come", deleting, sent, all{ours(landed), ours(awaiting)}, false},
		{"one queue has another version", deleting, sent, all{ours(landed), ours(landed, otherVersion)}, false},
		{"one queue has nothing", deleting, sent, all{ours(landed), nil}, false},
		{"one queue has a part", archiving, sent, all{ours(confirmed), ours(sending)}, false},
		{"there is no transfer", deleting, sent, nil, false},
		{"sources are kept", waiting, sent, all{ours(landed)}, false},
		{"it is a folder", deleting, folder, all{ours(landed, ofFolder)}, false},
	} {
		if got := c.policy.MayRemove(c.file, c.latest); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestOnReceipt(t *testing.T) {
	for _, c := range []struct {
		name     string
		policy   Policy
		transfer *sendstate.Transfer
		outcome  aggregator.Kind
		isLatest bool
		want     Effect
	}{
		{"an unknown transfer", waiting, nil, aggregator.Landed, true, Ignore},
		{"another run's", waiting, ours(awaiting, earlier), aggregator.Landed, true, Ignore},
		{"a second receipt", waiting, ours(landed), aggregator.Landed, true, Ignore},
		{"a landing", waiting, ours(awaiting), aggregator.Landed, true, End},
		{"a landing after a replay", waiting, ours(sendstate.Failed), aggregator.Landed, true, End},
		{"a second refusal", waiting, ours(sendstate.Failed), aggregator.Refused, true, Ignore},
		{"gaps", waiting, ours(sending), aggregator.Gaps, true, Repair},
		{"a newer version of a kept file has won", waiting, ours(awaiting), aggregator.Superseded, false, Drop},
		{"but a delivery is lost if that happens to it", deleting, ours(awaiting), aggregator.Superseded, false, End},
		{"and so is the latest version", waiting, ours(awaiting), aggregator.Superseded, true, End},
	} {
		if got := c.policy.OnReceipt(c.transfer, c.outcome, c.isLatest); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestOnlyALandingOfTheSameContentElsewhereIsProof(t *testing.T) {
	for answer, want := range map[receipt.Receipt]fault.Code{
		{Outcome: aggregator.Landed, Checksum: "sum"}:                  "",
		{Outcome: aggregator.Landed, Checksum: "other"}:                fault.ChecksumMismatch,
		{Outcome: aggregator.Landed, Checksum: "sum", URL: "s3://b/f"}: fault.Refused,
		{Outcome: receipt.Partial, Checksum: "sum"}:                    fault.BadRows,
		{Outcome: aggregator.Skipped, Checksum: "sum"}:                 fault.Refused,
		{Outcome: aggregator.Refused, ReasonCode: fault.WrongKey}:      fault.WrongKey,
	} {
		if got := fault.CodeOf(deleting.Check(ours(awaiting), answer, "s3://b/f")); got != want {
			t.Errorf("%+v gives %q, want %q", answer, got, want)
		}
	}
}

func TestWhatANewTransferSaysOfThePast(t *testing.T) {
	for _, c := range []struct {
		name         string
		policy       Policy
		last         *sendstate.Transfer
		mayHaveGrown bool
		want         provenance.Facts
	}{
		{"a kept file", plain, ours(confirmed, asKept), true, provenance.Facts{Kept: true}},
		{"one that the first release sent", plain, ours(confirmed), false, provenance.Facts{Kept: true, Earlier: "sum"}},
		{"one that grew before its removal", deleting, ours(landed), true, provenance.Facts{Grown: true}},
		{"a larger second delivery", deleting, ours(landed, removed), true, provenance.Facts{}},
	} {
		if got := c.policy.Provenance(c.last, c.mayHaveGrown); got != c.want {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
	if plain.Abandons(ours(sending, earlier), sent) || !plain.Abandons(ours(sending, earlier), grown.File) || plain.Abandons(ours(awaiting), grown.File) {
		t.Error("only an unfinished transfer that nobody can finish is to be abandoned")
	}
}
