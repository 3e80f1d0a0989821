package history

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

// tamper changes a history as somebody with SQLite's shell would.
func tamper(t *testing.T, l *Log, statements string) {
	t.Helper()
	must(t, l.use(t.Context(), func(db *sqlite.DB) error {
		for statement := range strings.SplitSeq(statements, ";") {
			must(t, db.Exec(statement))
		}
		return db.Commit()
	}))
}

func threeEntries(t *testing.T) (*Log, Anchor) {
	l := open(t, t.TempDir())
	must(t, l.Add(t.Context(), landing("a"), landing("b"), landing("c")))
	verified, err := l.Verify(t.Context())
	must(t, err)
	anchor, err := ParseAnchor(verified.Anchor.String())
	must(t, err)
	return l, anchor
}

func expectAltered(t *testing.T, l *Log, want string, anchors ...Anchor) {
	t.Helper()
	if _, err := l.Verify(t.Context(), anchors...); !errors.Is(err, ErrAltered) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestEachChangeIsFound(t *testing.T) {
	for change, want := range map[string]string{
		`UPDATE entries SET entry = replace(entry, '"b"', '"x"')`:                                   "entry 2 has been changed",
		"UPDATE entries SET added = 0 WHERE sequence = 1":                                           "entry 1 has been changed",
		"UPDATE entries SET id = 'other' WHERE sequence = 3":                                        "entry 3 has been changed",
		"DELETE FROM entries WHERE sequence = 1":                                                    "entry 1 has been removed",
		"DELETE FROM entries WHERE sequence = 2":                                                    "entry 2 has been removed",
		"DELETE FROM entries WHERE sequence = 3":                                                    "3 to 3, have been removed",
		"DELETE FROM entries":                                                                       "1 to 3, have been removed",
		"DELETE FROM chain":                                                                         "has been removed",
		"UPDATE chain SET last = 2":                                                                 "not the one that was written last",
		"INSERT INTO search VALUES (0, 'name', 'x')":                                                "a search by name",
		"UPDATE entries SET terms = '' WHERE sequence = 2":                                          "entry 2 has been changed",
		"DELETE FROM entries WHERE sequence = 2;UPDATE entries SET sequence = 2 WHERE sequence = 3": "entry 2 has been changed",
		"UPDATE chain SET first = 2, hash_before = (SELECT hash FROM entries WHERE sequence = 1);DELETE FROM entries WHERE sequence = 1": "before their time",
	} {
		l, _ := threeEntries(t)
		tamper(t, l, change)
		expectAltered(t, l, want)
	}
}

func TestARemovedTailIsStillFoundAfterMoreEntries(t *testing.T) {
	l, _ := threeEntries(t)
	tamper(t, l, "DELETE FROM entries WHERE sequence = 3")
	must(t, l.Add(t.Context(), landing("d")))
	expectAltered(t, l, "entry 3 has been removed")
}

func TestAnAnchorFindsAHistoryThatWasMadeAnew(t *testing.T) {
	genuine, anchor := threeEntries(t)
	must(t, genuine.Add(t.Context(), landing("d")))
	_, err := genuine.Verify(t.Context(), anchor)
	must(t, err)

	forged := open(t, t.TempDir())
	must(t, forged.Add(t.Context(), landing("a"), landing("b")))
	expectAltered(t, forged, "went up to 3", anchor)
	must(t, forged.Add(t.Context(), landing("x"), landing("d")))
	expectAltered(t, forged, "not those that the anchor was made of", anchor)
}

func TestOldEntriesGoAndTheRestStillVerify(t *testing.T) {
	l := open(t, t.TempDir())
	now := morning
	l.now = func() time.Time { return now }
	must(t, l.Add(t.Context(), slices.Repeat([]Entry{landing("old")}, blockSize+5)...))
	now = morning.Add(Retention - time.Minute)
	must(t, l.Add(t.Context(), landing("young")))
	early, err := l.Verify(t.Context())
	if err != nil || early.Count != blockSize+6 {
		t.Fatalf("before their time: %+v, %v", early, err)
	}
	now = morning.Add(Retention + purgeEvery)
	must(t, l.Add(t.Context(), landing("new")))
	if got := search(t, l, Query{Name: "*"}); !slices.Equal(got, []string{"new", "young", "old"}) {
		t.Errorf("%d entries are left", len(got))
	}
	if verified, err := l.Verify(t.Context(), early.Anchor); err != nil || verified.Anchor.Sequence != blockSize+7 {
		t.Errorf("got %+v, %v", verified, err)
	}
	if _, err := l.Verify(t.Context(), Anchor{Sequence: 1}); err == nil || errors.Is(err, ErrAltered) {
		t.Errorf("an anchor that was purged gives %v", err)
	}
}

// The sample has each kind of event. A change of the hashes or of the search terms needs a migration.
func TestTheFirstVersionStillVerifies(t *testing.T) {
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("testdata/v1")))
	anchor, err := ParseAnchor("24:ca61296af3b4abc1ba9d1a006f06cee4f848f61f32487f3b9a902350c4fd7df9")
	must(t, err)
	l := open(t, folder)
	_, err = l.Verify(t.Context(), anchor)
	must(t, err)
	if got := search(t, l, Query{Name: "branch2/*/pay.dat", Host: "oslo"}); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}
