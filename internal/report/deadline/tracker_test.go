package deadline

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// june reads a time such as "1 06:00" in June 2026, whose first day is a Monday.
func june(text string) time.Time {
	parsed, err := time.Parse("2006-01-2 15:04", "2026-06-"+text)
	if err != nil {
		panic(err)
	}
	return parsed
}

func landing(name string, at time.Time) report.Event {
	return report.Event{Kind: report.FileLanded, Time: at, TargetName: name, Checksum: at.String()}
}

// restarted returns a tracker as the next run would load it.
func restarted(t *tracker, rule Rule) *tracker {
	text, _ := json.Marshal(t)
	loaded := new(tracker)
	if json.Unmarshal(text, loaded) != nil || loaded.setRule(rule) != nil {
		panic(string(text))
	}
	return loaded
}

var shortKinds = map[report.Kind]string{report.FileDueSoon: "soon", report.FileLate: "late", report.LateFileArrived: "arrived"}

// TestStories begins each rule at midnight on Monday the 1st, and restarts it after each line. A line
// has a day and a time, what lands or happens then, and after > the events with their deadline's day and time.
func TestStories(t *testing.T) {
	daily := Rule{By: "06:00"}
	for title, story := range map[string]struct {
		rule  Rule
		lines string
	}{
		"on time, then missed, then late": {Rule{By: "06:00", Warn: time.Hour}, `
			1 02:00 a
			1 07:00
			2 04:59
			2 05:00 > soon 2 06:00
			2 05:30
			2 06:01 > late 2 06:00
			2 09:00
			2 09:30 a > arrived 2 06:00`},
		"a late file is not also the next day's": {daily, `
			1 07:00 a > late 1 06:00, arrived 1 06:00
			2 06:01 > late 2 06:00`},
		"a file that never comes makes no later one late": {daily, `
			1 06:01 > late 1 06:00
			2 02:00 a
			2 03:00 a
			3 02:00 a
			3 06:01
			3 22:00 b
			3 23:00 monday > arrived 1 06:00`},
		"the newest miss is ended first": {daily, `
			1 06:01 > late 1 06:00
			2 06:01 > late 2 06:00
			2 06:10 a > arrived 2 06:00`},
		"a backlog after a long stop": {daily, `
			3 20:00 a > late 1 06:00, late 2 06:00, late 3 06:00, arrived 1 06:00
			3 20:01 a > arrived 2 06:00
			3 20:02 a > arrived 3 06:00
			4 06:01 > late 4 06:00`},
		"from parts late files from early ones": {Rule{By: "06:00", From: "22:00"}, `
			1 06:01 > late 1 06:00
			1 21:00 a > arrived 1 06:00
			1 21:30 b
			2 06:01 > late 2 06:00
			2 22:00 c
			3 06:01`},
		"weekends and holidays": {Rule{By: "06:00", Days: []string{"fri-mon"}, Holidays: []string{"2026-06-06"}}, `
			1 01:00 a
			9 00:00 > late 5 06:00, late 7 06:00, late 8 06:00`},
		"a count is of different names": {Rule{By: "06:00", Count: 2}, `
			1 01:00 a
			1 02:00 a
			1 06:01 > late 1 06:00
			1 07:00 a
			1 08:00 b > arrived 1 06:00
			2 01:00 b
			2 06:01 > late 2 06:00`},
		"a clock set back repeats nothing": {Rule{By: "06:00", Warn: time.Hour}, `
			1 05:30 > soon 1 06:00
			1 06:01 > late 1 06:00
			1 05:30
			1 06:01
			1 05:40 a > arrived 1 06:00
			2 01:00 a
			2 06:01
			2 05:30 b
			2 06:01
			3 06:01 > late 3 06:00`},
		"dismissed": {daily, `
			1 06:01 > late 1 06:00
			1 06:02 dismiss
			1 07:00 a
			2 06:01`},
		"every": {Rule{Every: 10 * time.Minute, Warn: 2 * time.Minute}, `
			1 00:07 a
			1 00:14
			1 00:15 > soon 1 00:17
			1 00:18 > late 1 00:17
			1 09:00
			1 09:01 a > arrived 1 00:17
			1 09:12 > late 1 09:11
			1 09:20 dismiss
			1 09:31 > late 1 09:30`},
		"every does not count days off": {Rule{Every: 2 * time.Hour, Days: []string{"mon", "thu"}}, `
			1 23:00 a > late 1 02:00, arrived 1 02:00
			4 00:59
			4 01:01 > late 4 01:00`},
		"every, with a clock that was ahead": {Rule{Every: time.Hour}, `
			9 00:00 a > late 1 01:00, arrived 1 01:00
			1 00:30
			1 01:31 > late 1 01:30`},
	} {
		story.rule.Zone = "UTC"
		tr := &tracker{Since: june("1 00:00")}
		for line := range strings.Lines(strings.TrimSpace(story.lines)) {
			tr = restarted(tr, story.rule)
			action, want, _ := strings.Cut(strings.TrimSpace(line), " > ")
			if got := play(tr, strings.Fields(action)); got != want {
				t.Errorf("%s: %q gave %q", title, strings.TrimSpace(line), got)
			}
		}
	}
}

func play(t *tracker, words []string) string {
	now := june(words[0] + " " + words[1])
	t.noticeSetBack(now)
	var events []report.Event
	switch {
	case len(words) == 2:
		events = t.advance(now, 0)
	case words[2] == "dismiss":
		t.endMiss(t.Misses[0].ID, Dismissed, now)
	default:
		events = t.land(landing(words[2], now))
	}
	var said []string
	for _, e := range events {
		due, _ := time.Parse(time.RFC3339, string(e.Details["deadline"]))
		said = append(said, shortKinds[e.Kind]+due.Format(" 2 15:04"))
	}
	return strings.Join(said, ", ")
}

func TestALateFileThatIsSentTwiceCountsOnce(t *testing.T) {
	tr := restarted(&tracker{Since: june("1 00:00")}, Rule{By: "06:00", Zone: "UTC"})
	file := landing("a", june("1 07:00"))
	tr.land(file)
	file.Time = june("1 07:05")
	tr.land(file)
	if got := play(tr, []string{"2", "06:01"}); got != "late 2 06:00" {
		t.Errorf("got %q", got)
	}
}

func TestAClockThatWasAYearAheadHidesNoDeadline(t *testing.T) {
	tr := restarted(&tracker{Since: june("1 00:00")}, Rule{By: "06:00", Zone: "UTC"})
	tr.land(landing("a", june("1 01:00")))
	if events := tr.advance(june("1 02:00").AddDate(1, 0, 0), 0); len(events) != 31 {
		t.Errorf("the leap made %d events", len(events))
	}
	play(tr, []string{"1", "02:00"})
	if got := play(tr, []string{"2", "07:00"}); got != "late 2 06:00" || len(tr.problems(june("2 07:00"))) != 1 {
		t.Errorf("got %q and %v", got, tr.problems(june("2 07:00")))
	}
}

func TestDaylightSaving(t *testing.T) {
	for _, c := range []struct{ zone, by, date, want string }{
		{"Europe/Oslo", "06:00", "2026-03-28", "06:00+01:00"},
		{"Europe/Oslo", "06:00", "2026-03-29", "06:00+02:00"},
		{"Europe/Oslo", "01:30", "2026-03-29", "01:30+01:00"},
		{"Europe/Oslo", "02:30", "2026-03-29", "03:30+02:00"},
		{"Europe/Oslo", "02:30", "2026-10-25", "02:30+01:00"},
		{"Europe/Oslo", "01:30", "2026-10-25", "01:30+02:00"},
		{"America/New_York", "02:30", "2026-03-08", "03:30-04:00"},
		{"America/New_York", "01:30", "2026-11-01", "01:30-05:00"},
		{"America/Santiago", "00:00", "2026-09-06", "01:00-03:00"},
		{"Australia/Lord_Howe", "02:15", "2026-10-04", "02:45+11:00"},
	} {
		calendar, err := newCalendar(Rule{Zone: c.zone, By: c.by})
		if err != nil {
			t.Fatal(err)
		}
		date, _ := time.Parse(time.DateOnly, c.date)
		if got := calendar.at(date, calendar.by).In(calendar.zone).Format("2006-01-02 15:04Z07:00"); got != c.date+" "+c.want {
			t.Errorf("%v gave %s", c, got)
		}
	}
}

func TestWhichFilesCount(t *testing.T) {
	file := landing("2026/export-1.csv", time.Time{})
	file.SourceHost = "Branch2"
	file.Partner = "north"
	file.SourceFileInfo = &expression.FileInfo{Size: 100}
	file.TargetFileInfo = &report.Target{Path: "/inbox/north/2026/export-1.parquet"}
	for _, rule := range []Rule{{Name: "export-?.csv"}, {Name: "2026/*"}, {Name: "north/*/*.parquet"}, {Name: "*", Host: "branch2", Partner: "north", MinSize: 100}} {
		refused := file
		refused.Kind = report.TransferRefused
		if !rule.matches(file) || rule.matches(refused) {
			t.Errorf("%#v is wrong about the file or its refusal", rule)
		}
	}
	for _, rule := range []Rule{{Name: "export"}, {Name: "2026*"}, {Name: "2025/*"}, {Name: "*", Host: "branch"}, {Name: "*", Partner: "south"}, {Name: "*", MinSize: 101}} {
		if rule.matches(file) {
			t.Errorf("%#v matches", rule)
		}
	}
}

func TestNoEventComesTwiceAndNoFileCountsTwice(t *testing.T) {
	testtool.QuickChecks(t, 200)
	rapid.Check(t, func(t *rapid.T) {
		rule := Rule{
			By:   fmt.Sprintf("%02d:30", rapid.IntRange(0, 23).Draw(t, "hour")),
			From: rapid.SampledFrom([]string{"", "22:00"}).Draw(t, "from"),
			Zone: rapid.SampledFrom([]string{"Europe/Oslo", "America/Santiago", "Pacific/Kiritimati"}).Draw(t, "zone"),
			Warn: time.Hour,
		}
		start := time.Date(2026, 3, 25, 0, 0, 0, 0, time.UTC)
		now := start
		tr := restarted(&tracker{Since: now}, rule)
		var ids []string
		files := 0
		late := 0
		arrived := 0
		take := func(events []report.Event) {
			for _, e := range events {
				if slices.Contains(ids, e.ID) {
					t.Fatalf("%s came twice", e.Reason)
				}
				ids = append(ids, e.ID)
				late += strings.Count(e.ID, string(report.FileLate))
				arrived += strings.Count(e.ID, string(report.LateFileArrived))
			}
		}
		furthest := now
		for _, minutes := range rapid.SliceOfN(rapid.IntRange(-120, 2000), 1, 40).Draw(t, "steps") {
			now = slices.MaxFunc([]time.Time{start, now.Add(time.Duration(minutes) * time.Minute)}, time.Time.Compare)
			furthest = slices.MaxFunc([]time.Time{furthest, now}, time.Time.Compare)
			tr = restarted(tr, rule)
			tr.noticeSetBack(now)
			if rapid.Bool().Draw(t, "lands") {
				files++
				take(tr.land(landing(fmt.Sprint(files), now)))
			}
			take(tr.advance(now, 0))
		}
		deadlines := 0
		for due, _ := tr.calendar.firstBy(start.Add(1)); due.Before(furthest); due, _ = tr.calendar.firstBy(due.Add(1)) {
			deadlines++
		}
		if len(tr.Judged) != deadlines || len(tr.Misses) != late-arrived || deadlines-len(tr.Misses) > files {
			t.Fatalf("%d deadlines, %d judged, %d late, %d arrived, %d open, %d files", deadlines, len(tr.Judged), late, arrived, len(tr.Misses), files)
		}
	})
}
