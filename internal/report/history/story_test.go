package history

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

func TestAStoryHasTheAttemptsAtOneVersionFromBothEnds(t *testing.T) {
	sender := open(t, t.TempDir())
	receiver := open(t, t.TempDir())
	clock := morning
	add := func(l *Log, kind report.Kind, id string, size int64) {
		clock = clock.Add(time.Second)
		info := &expression.FileInfo{Filename: "a[1].dat", File: "/out/a[1].dat", Size: size}
		role := map[*Log]string{sender: Sender, receiver: Receiver}[l]
		must(t, l.Add(t.Context(), Entry{Role: role, Event: report.Event{Kind: kind, Time: clock, TransferID: id, TargetName: "b.dat", SourceFileInfo: info}}))
	}
	add(sender, report.FileSent, "earlier", 1)
	add(sender, report.FileRefused, "another version", 2)
	add(sender, report.FileRefused, "", 1)
	add(sender, report.FileSent, "lost", 1)
	add(sender, report.FileRefused, "lost", 1)
	add(sender, report.FileSent, "good", 1)
	add(receiver, report.FileLanded, "good", 1)
	add(receiver, report.CommandFailed, "good", 1)
	add(sender, report.FileDelivered, "good", 1)
	add(sender, report.FileSent, "later", 1)

	logs := []*Log{sender, receiver}
	const all = `[:fileRefused/1 lost:fileRefused/2 good:wholeFileProcessed/4]`
	for id, want := range map[string]string{"lost": "1 " + all, "good": "2 " + all, "later": "0 [later:fileSent/1]"} {
		story, err := Tell(t.Context(), logs, id)
		must(t, err)
		var attempts []string
		for _, a := range story.Attempts {
			attempts = append(attempts, fmt.Sprintf("%s:%s/%d", a.TransferID, a.Verdict().Kind, len(a.Entries)))
		}
		if got := fmt.Sprint(story.Own, attempts); got != want {
			t.Errorf("%s: got %s, want %s", id, got, want)
		}
	}
	if _, err := Tell(t.Context(), logs, "GOOD"); !errors.Is(err, ErrUnknownTransfer) {
		t.Errorf("got %v", err)
	}
}

func TestAListMergesHistoriesAndKeepsTheLatest(t *testing.T) {
	logs := []*Log{open(t, t.TempDir()), open(t, t.TempDir())}
	batches := make([][]Entry, 2)
	var names []string
	for i := range 2*readAtOnce + 10 {
		entry := landing(fmt.Sprint(i))
		entry.Time = morning.Add(time.Duration(i) * time.Second)
		batches[min(i%3, 1)] = append(batches[min(i%3, 1)], entry)
		names = append(names, entry.TargetName)
	}
	must(t, errors.Join(logs[0].Add(t.Context(), batches[0]...), logs[1].Add(t.Context(), batches[1]...)))
	for limit, want := range map[int][]string{0: names, len(names): names, 5: names[len(names)-5:]} {
		var got []string
		isCut, err := List(t.Context(), logs, Query{Limit: limit}, func(e Entry) error {
			got = append(got, e.TargetName)
			return nil
		})
		if err != nil || !slices.Equal(got, want) || isCut != (limit == 5) {
			t.Errorf("with the limit %d: %q, %v, %v", limit, got, isCut, err)
		}
	}
}

func TestATimeThatJSONCannotSpellHoldsUpNothing(t *testing.T) {
	entry := landing("a")
	entry.StartTime = morning.AddDate(20_000, 0, 0)
	entry.SourceFileInfo = &expression.FileInfo{LastModifiedTime: entry.StartTime}
	l := open(t, t.TempDir())
	must(t, l.Add(t.Context(), entry))
	if got := search(t, l, Query{}); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}
