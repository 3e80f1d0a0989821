package history

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

var morning = time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, folder string) *Log {
	l := Open(folder)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func landing(name string) Entry {
	return Entry{Event: report.Event{Kind: report.FileLanded, TargetName: name}}
}

func search(t *testing.T, l *Log, q Query) (names []string) {
	t.Helper()
	entries, err := l.Search(t.Context(), q)
	must(t, err)
	for _, e := range entries {
		names = append(names, e.TargetName)
	}
	return names
}

func TestAnEntryComesBackWholeAndOnce(t *testing.T) {
	folder := t.TempDir()
	l := open(t, folder)
	entry := Entry{Role: Receiver, Label: "office", Event: report.Event{
		Kind: report.FileLanded, ID: "one", Time: morning, StartTime: morning.Add(-time.Second), TargetName: "pay.dat", Partner: "branch2", Receipt: "proof",
		SourceFileInfo: &expression.FileInfo{Filename: "pay.dat", Size: 3}, Details: map[string]report.Detail{"goodRows": "12", "load": "007"},
	}}
	must(t, l.Add(t.Context(), entry, entry))
	must(t, open(t, folder).Add(t.Context(), entry, landing("next")))
	got, err := l.After(t.Context(), 0, 10)
	must(t, err)
	entry.Sequence = 1
	if len(got) != 2 || !reflect.DeepEqual(got[0], entry) || got[1].Sequence != 2 || got[1].ID == "" {
		t.Fatalf("got %+v", got)
	}
	if got, err = l.After(t.Context(), 1, 10); err != nil || len(got) != 1 {
		t.Fatalf("after the first: %+v, %v", got, err)
	}
	info, err := os.Stat(l.Path())
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode()&0o007 != 0 {
		t.Errorf("others can read it: %v", info.Mode())
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	folder := t.TempDir()
	if _, err := OpenToRead(folder).Last(t.Context()); !errors.Is(err, fs.ErrNotExist) || Exists(folder) {
		t.Fatalf("got %v", err)
	}
}

func TestARemovedHistoryIsBegunAnew(t *testing.T) {
	folder := t.TempDir()
	l := open(t, folder)
	must(t, l.Add(t.Context(), landing("old")))
	must(t, errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700)))
	must(t, l.Add(t.Context(), landing("new")))
	if got := search(t, open(t, folder), Query{}); !slices.Equal(got, []string{"new"}) {
		t.Fatalf("got %q", got)
	}
}

func TestWritersShareOneChain(t *testing.T) {
	folder := t.TempDir()
	var writers sync.WaitGroup
	for range 3 {
		l := open(t, folder)
		writers.Go(func() {
			for range 10 {
				if err := l.Add(t.Context(), landing("a"), landing("b")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if verified, err := open(t, folder).Verify(t.Context()); err != nil || verified.Count != 60 {
		t.Fatalf("got %+v, %v", verified, err)
	}
}

func TestNamePatterns(t *testing.T) {
	l := open(t, t.TempDir())
	renamed := landing("in/Pay.DAT")
	renamed.Partner = "branch2"
	renamed.SourceFileInfo = &expression.FileInfo{Filename: "export.tmp"}
	renamed.TargetFileInfo = &report.Target{Filename: "Pay (2).DAT"}
	must(t, l.Add(t.Context(), renamed, landing("repay.dat"), landing("a[1]\n\x00\xff.csv"), landing("Ærø/")))
	for pattern, want := range map[string]int{
		"pay.dat": 1, "*pay.dat": 2, "branch2/*": 1, "branch2/in/pay.dat": 1, "in/*": 1, "n/*": 0, "pay": 0, "export.*": 1, "pay (?).dat": 1,
		"[p-r]*.dat": 2, `a\[1]*`: 1, "*.csv": 1, "ærø": 1, "?r?/": 1, "*": 4, "pay*tmp": 0, exactly("a[1]\n\x00\xff.csv"): 1,
	} {
		if got := search(t, l, Query{Name: pattern}); len(got) != want {
			t.Errorf("%q finds %q, want %d", pattern, got, want)
		}
	}
	if _, err := l.Search(t.Context(), Query{Name: "a[1"}); !errors.Is(err, ErrBadPattern) {
		t.Errorf("got %v", err)
	}
	_, err := l.Verify(t.Context())
	must(t, err)
}

func TestPagesOfASearchAreWhatAPlainLoopFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	l := open(t, t.TempDir())
	var all []Entry
	for len(all) < 2*blockSize+50 {
		batch := make([]Entry, 1+random.IntN(400))
		for i := range batch {
			batch[i] = Entry{Event: report.Event{
				Kind: report.Kind(pick("fileSent", "fileRefused")), Time: morning.Add(time.Duration(random.IntN(100)) * time.Hour),
				TargetName: fmt.Sprint(len(all)+i, pick(".csv", ".dat")), SourceHost: pick("a", "ab", ""), Partner: pick("p", "q"),
			}}
		}
		must(t, l.Add(t.Context(), batch...))
		all = append(all, batch...)
	}
	for range 12 {
		q := Query{
			Name: pick("", "*7.csv"), Host: pick("", "A", "ab"), Partner: pick("", "p"), Outcomes: []Outcome{Outcome(pick("sent", "failed"))},
			Since: morning.Add(time.Duration(random.IntN(50)) * time.Hour), Until: morning.Add(55 * time.Hour), Limit: 1 + random.IntN(60),
		}
		var want, got []string
		for _, e := range slices.Backward(all) {
			isWho := (q.Host == "" || strings.EqualFold(q.Host, e.SourceHost)) && (q.Partner == "" || q.Partner == e.Partner)
			isWhat := strings.HasSuffix(e.TargetName, strings.TrimPrefix(q.Name, "*")) && e.Outcome() == q.Outcomes[0]
			if isWho && isWhat && !e.Time.Before(q.Since) && e.Time.Before(q.Until) {
				want = append(want, e.TargetName)
			}
		}
		for {
			page, err := l.Search(t.Context(), q)
			must(t, err)
			if len(page) == 0 {
				break
			}
			for _, e := range page {
				got = append(got, e.TargetName)
				q.Before = e.Sequence
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v finds %q, want %q", q, got, want)
		}
	}
	_, err := l.Verify(t.Context())
	must(t, err)
}
