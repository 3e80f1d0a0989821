package ledger

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newLedger has the entries as its loads, with their positions for ids and turns.
func newLedger(t *testing.T, entries ...Entry) Ledger {
	db, err := sqlite.Open(filepath.Join(t.TempDir(), "ledger"), Ledger{}.Create(), Ledger{}.Upgrade())
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	l := Ledger{DB: db, Target: "t"}
	for i, entry := range entries {
		entry.ID = fmt.Sprint(i + 1)
		entry.Turn = int64(i + 1)
		must(t, l.Add(&entry))
	}
	return l
}

func numbers(loads []Entry, err error) string {
	var found []int64
	for _, load := range loads {
		found = append(found, load.Number)
	}
	return fmt.Sprint(found, err)
}

var (
	local    = File{FileName: "/a"}
	fromHere = File{FileName: "/a", Host: "here"}
)

func TestEveryFieldComesBack(t *testing.T) {
	want := Entry{
		ID: "1", Number: 1, File: File{"/a.gz", "host", "key"}, GivenName: "/link", Turn: 1, State: Kept,
		Stamp: "stamp", Digest: "digest", Size: 2, Modified: 3, Written: 4, Sent: 5, UnpackedName: "/a", UnpackedDigest: "plain",
		Good: 6, Bad: 7, Rejects: "/bad", Guarded: 8, Added: 9, Deleted: 10,
	}
	got, found, err := newLedger(t, want).ByNumber(1)
	want.LoadedAt = got.LoadedAt
	if got != want || !found || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOnlyOneSendersVersionsAreInPlace(t *testing.T) {
	l := newLedger(t,
		Entry{File: local, State: Gone}, Entry{File: local, State: Kept}, Entry{File: fromHere, State: Kept}, Entry{File: local, State: Leaving})
	if got := numbers(l.InPlace(local)); got != "[2 4] <nil>" {
		t.Errorf("got %s", got)
	}
	must(t, l.Mark(local, Replaced))
	if got := numbers(l.InPlace(local)) + numbers(l.InPlace(fromHere)); got != "[] <nil>[3] <nil>" {
		t.Errorf("after marking: got %s", got)
	}
}

func TestContentIsFoundOnlyWhileItsRowsAreHeld(t *testing.T) {
	for _, c := range []struct {
		load    Entry
		isFound bool
	}{
		{Entry{File: fromHere, State: Gone, Good: 1}, true},
		{Entry{File: local, State: Kept, Good: 1}, true},
		{Entry{File: File{FileName: "/a", Host: "there"}, State: Kept, Good: 1}, false},
		{Entry{File: fromHere, State: Kept}, false},
		{Entry{File: fromHere, State: Replaced, Good: 1}, false},
		{Entry{File: fromHere, State: Undone, Good: 1}, false},
	} {
		c.load.Size = 3
		c.load.Digest = "d"
		if _, found, err := newLedger(t, c.load).WithDigest(fromHere, 3, "d"); found != c.isFound || err != nil {
			t.Errorf("%+v: got %v, %v", c.load, found, err)
		}
	}
}

func TestTablesInOneLedgerAreApart(t *testing.T) {
	l := newLedger(t, Entry{File: local, State: Kept})
	must(t, l.PutNotice(Notice{ID: "n", Body: "first"}))
	must(t, l.PutNotice(Notice{ID: "n", Body: "renewed"}))
	other := Ledger{DB: l.DB, Target: "other"}
	must(t, other.Clear())
	must(t, other.DropNotice("n"))
	if got := numbers(l.From(0)) + numbers(other.From(0)); got != "[1] <nil>[] <nil>" {
		t.Errorf("got %s", got)
	}
	if notices, err := l.Notices(); len(notices) != 1 || notices[0].Body != "renewed" {
		t.Errorf("the notices are %v, %v", notices, err)
	}
}
