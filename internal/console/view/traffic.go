package view

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

// Traffic counts what was sent and what has landed.
type Traffic struct {
	// Span is "hour", with a bar for each minute, or "day", with a bar for each hour.
	Span  string `json:"span"`
	Bars  []Bar  `json:"bars"`
	Total Bar    `json:"total"`
	// IsPartial says that a long history is still being counted. Each further request counts on.
	IsPartial bool `json:"isPartial"`
}

// Bar has the counts from a time on.
type Bar struct {
	Start       time.Time `json:"start"`
	SentFiles   int64     `json:"sentFiles"`
	SentBytes   int64     `json:"sentBytes"`
	LandedFiles int64     `json:"landedFiles"`
	LandedBytes int64     `json:"landedBytes"`
}

func (b *Bar) add(s *site, t history.Traffic) {
	if s.isReceiver() {
		b.LandedFiles += t.Files
		b.LandedBytes += t.Bytes
	} else {
		b.SentFiles += t.Files
		b.SentBytes += t.Bytes
	}
}

const (
	day = 24 * time.Hour
	// One request counts for about this long, in steps of so many entries.
	countingTime = 30 * time.Millisecond
	countAtOnce  = 512
)

// traffic picks the hour, if no span is asked for and nothing is older.
func (r *Reader) traffic(ctx context.Context, span string) (Traffic, error) {
	if span != "" && span != "hour" && span != "day" {
		return Traffic{}, QueryError{errors.New("span: use hour or day")}
	}
	now := time.Now()
	hour := newTraffic("hour", now.Truncate(time.Minute), time.Minute, 60)
	thisHour := now.Truncate(time.Minute).Add(-time.Duration(now.Minute()) * time.Minute) // in a zone such as India's too
	whole := newTraffic("day", thisHour, time.Hour, 24)
	isPartial := false
	for _, s := range r.sites {
		minutes, isCounted := s.countTraffic(ctx, countingTime/time.Duration(len(r.sites)))
		isPartial = isPartial || !isCounted
		for _, minute := range minutes {
			hour.add(s, minute)
			whole.add(s, minute)
		}
	}
	files := func(t Traffic) int64 { return t.Total.SentFiles + t.Total.LandedFiles }
	picked := whole
	if span == "hour" || (span == "" && !isPartial && files(hour) == files(whole)) {
		picked = hour
	}
	picked.IsPartial = isPartial
	return picked, nil
}

func newTraffic(span string, last time.Time, step time.Duration, count int) Traffic {
	t := Traffic{Span: span, Bars: make([]Bar, count)}
	for i := range t.Bars {
		t.Bars[i].Start = last.Add(-time.Duration(count-1-i) * step)
	}
	t.Total.Start = t.Bars[0].Start
	return t
}

func (t *Traffic) add(s *site, minute history.Traffic) {
	since := minute.Minute.Sub(t.Total.Start)
	if at := int(since / t.Bars[1].Start.Sub(t.Total.Start)); since >= 0 && at < len(t.Bars) {
		t.Bars[at].add(s, minute)
		t.Total.add(s, minute)
	}
}

// tally has a history's traffic of the last day. It counts each entry once.
type tally struct {
	mu       sync.Mutex
	byMinute map[int64]history.Traffic
	// The entries after before, and up to last, are counted. before is 0 once older ones do not matter.
	before, last int64
	// counted is when that was last brought up to date.
	counted time.Time
}

// countTraffic counts on for a time, and reports whether it has come to the end.
func (s *site) countTraffic(ctx context.Context, patience time.Duration) (minutes map[int64]history.Traffic, isCounted bool) {
	kind := report.FileSent
	if s.isReceiver() {
		kind = report.FileLanded
	}
	log := history.OpenToRead(s.folder)
	defer log.Close()
	t := &s.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	isCounted, err := t.update(ctx, log, kind, patience)
	maps.DeleteFunc(t.byMinute, func(_ int64, m history.Traffic) bool { return time.Since(m.Minute) > day })
	return maps.Clone(t.byMinute), isCounted || (err != nil && unlessUnused(err) == nil)
}

func (t *tally) update(ctx context.Context, log *history.Log, kind report.Kind, patience time.Duration) (isCounted bool, err error) {
	newest, err := log.Last(ctx)
	if err != nil {
		return false, err
	}
	if isNewHistory := newest < t.last; isNewHistory || time.Since(t.counted) > day {
		t.byMinute = map[int64]history.Traffic{}
		t.before = newest
		t.last = newest
	}
	t.counted = time.Now()
	for t.last < newest || t.before > 0 {
		if err := t.countSome(ctx, log, kind, newest); err != nil {
			return false, err
		}
		if time.Since(t.counted) > patience {
			break
		}
	}
	return t.last == newest && t.before == 0, nil
}

// countSome takes new entries first, and then goes back.
func (t *tally) countSome(ctx context.Context, log *history.Log, kind report.Kind, newest int64) error {
	goesBack := t.last == newest
	first := t.last + 1
	last := min(t.last+countAtOnce, newest)
	if goesBack {
		first = max(t.before-countAtOnce, 0) + 1
		last = t.before
	}
	minutes, added, err := log.CountTraffic(ctx, kind, first, last)
	if err != nil {
		return err
	}
	for _, m := range minutes {
		known := t.byMinute[m.Minute.Unix()]
		t.byMinute[m.Minute.Unix()] = history.Traffic{Minute: m.Minute, Files: known.Files + m.Files, Bytes: known.Bytes + m.Bytes}
	}
	switch {
	case !goesBack:
		t.last = last
	case time.Since(added) > day:
		t.before = 0
	default:
		t.before = first - 1
	}
	return nil
}
