package deadline

import (
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report"
)

const (
	// catchUp is how far back daily deadlines are judged, after a long stop or a leap of the clock.
	catchUp = 31 * day
	// A rule remembers this many judged deadlines, and keeps this many misses open.
	maxJudged = 100
	maxMisses = 400
	idLength  = 16
)

// window is one deadline, with the files that have counted for it.
type window struct {
	// ID follows from the rule and the deadline. It is also that of the problem.
	ID    string    `json:"id"`
	Due   time.Time `json:"due"`
	State State     `json:"state"`
	// Files has a digest of each file's sender and name.
	Files []string `json:"files,omitempty"`
	// Arrived and Checksum are of the last of them.
	Arrived  time.Time `json:"arrived,omitzero"`
	Checksum string    `json:"checksum,omitempty"`
	// Until is when a missed deadline loses its first claim on files to the next one.
	Until time.Time `json:"until,omitzero"`
}

// tracker is one rule's state. Its JSON form is stored.
type tracker struct {
	Rule Rule `json:"rule"`
	// Salt keeps apart the IDs of two receivers that have the same rule.
	Salt string `json:"salt"`
	// Since is when the wait for the next deadline began.
	Since time.Time `json:"since"`
	// Next has the files for that deadline. Its ID and Due come from plan.
	Next window `json:"next"`
	// Warned is the ID of the last deadline that had its warning.
	Warned string `json:"warned,omitempty"`
	// Judged has the IDs of the latest deadlines, so that a clock that is set back repeats none.
	Judged []string `json:"judged,omitempty"`
	// Misses are open, the oldest first. Previous is the latest deadline that is closed.
	Misses   []window `json:"misses,omitempty"`
	Previous *window  `json:"previous,omitempty"`

	calendar calendar
}

// setRule must be called before any other method, and after loading.
func (t *tracker) setRule(r Rule) (err error) {
	t.Rule = r
	t.calendar, err = newCalendar(r)
	if err == nil {
		t.plan()
	}
	return err
}

func (t *tracker) isDaily() bool { return t.Rule.Every == 0 }

// isWaiting is false while a rule with every is late: one silence is one miss.
func (t *tracker) isWaiting() bool { return t.isDaily() || len(t.Misses) == 0 }

func (t *tracker) isMet(w *window) bool { return len(w.Files) >= t.Rule.wanted() }

func (t *tracker) id(deadline string) string { return checksum.Key(t.Salt, deadline)[:idLength] }

// dailyID goes by the date, so that a change of the host's zone gives no day two deadlines.
func (t *tracker) dailyID(date time.Time) string { return t.id(date.Format(time.DateOnly)) }

func (t *tracker) missIndex(id string) int {
	return slices.IndexFunc(t.Misses, func(w window) bool { return w.ID == id })
}

// plan finds the next deadline.
func (t *tracker) plan() {
	if !t.isDaily() {
		t.Next.Due = t.calendar.addWorkTime(t.Since, t.Rule.Every).UTC()
		t.Next.ID = t.id(t.Next.Due.Format(time.RFC3339Nano))
		return
	}
	for after := t.Since; ; after = t.Next.Due {
		due, date := t.calendar.firstBy(after.Add(time.Nanosecond))
		t.Next.Due = due
		t.Next.ID = t.dailyID(date)
		if !slices.Contains(t.Judged, t.Next.ID) && t.missIndex(t.Next.ID) < 0 {
			return
		}
	}
}

// waitFrom begins the wait for another deadline.
func (t *tracker) waitFrom(since time.Time) {
	t.Since = since.UTC()
	t.Next = window{}
	t.plan()
}

// noticeSetBack keeps a clock that was once ahead from putting off the next deadline.
func (t *tracker) noticeSetBack(now time.Time) {
	if now.Before(t.Since) {
		t.Since = now.UTC()
		t.plan()
	}
}

// advance judges the deadlines that passed more than a delay ago, and warns of the next.
func (t *tracker) advance(now time.Time, delay time.Duration) []report.Event {
	events := t.judge(now.Add(-delay))
	left := t.Next.Due.Sub(now)
	isSoon := left > 0 && left <= t.Rule.Warn
	if isSoon && t.isWaiting() && !t.isMet(&t.Next) && t.Warned != t.Next.ID {
		t.Warned = t.Next.ID
		events = append(events, t.dueSoonEvent(t.Next, now))
	}
	return events
}

func (t *tracker) judge(now time.Time) (events []report.Event) {
	for t.isWaiting() && t.Next.Due.Before(now) {
		passed := t.Next
		switch {
		case t.isMet(&passed):
			t.remember(passed.ID)
			t.close(passed, OnTime)
		case !t.isDaily() || now.Sub(passed.Due) <= catchUp:
			t.remember(passed.ID)
			passed.State = Late
			passed.Until = t.endOfClaim(now)
			t.Misses = latest(append(t.Misses, passed), maxMisses)
			events = append(events, t.lateEvent(passed, now))
		}
		t.waitFrom(passed.Due)
	}
	return events
}

func (t *tracker) remember(id string) {
	if t.isDaily() {
		t.Judged = latest(append(t.Judged, id), maxJudged)
	}
}

func latest[T any](list []T, count int) []T { return list[max(0, len(list)-count):] }

func (t *tracker) close(w window, state State) {
	w.State = state
	if t.Previous == nil || !t.isDaily() || !w.Due.Before(t.Previous.Due) {
		t.Previous = &w
	}
}

// endOfClaim returns the Until of a miss that is found now: the next from, or else halfway to the
// next deadline. Without such an end, one file that never comes would make every later one late.
func (t *tracker) endOfClaim(now time.Time) time.Time {
	due, date := t.calendar.firstBy(now)
	if opening := t.calendar.opening(date); t.Rule.From != "" && opening.After(now) {
		return opening
	}
	return now.Add(due.Sub(now) / 2).UTC()
}

// land judges the deadlines before a landing that the rule matches, and then counts it.
func (t *tracker) land(landing report.Event) []report.Event {
	events := t.judge(landing.Time)
	return append(events, t.count(landing)...)
}

// count gives a file to one deadline at most.
func (t *tracker) count(landing report.Event) (events []report.Event) {
	file := checksum.Key(landing.Partner, landing.SourceHost, landing.TargetName)[:idLength]
	w := t.claimant(landing, file)
	isBeforeWait := !t.isDaily() && t.isWaiting() && landing.Time.Before(t.Since)
	if w == nil || isBeforeWait || slices.Contains(w.Files, file) {
		return nil
	}
	w.Files = append(w.Files, file)
	w.Arrived = landing.Time.UTC()
	w.Checksum = landing.Checksum
	switch {
	case !t.isMet(w):
	case w.State == Late:
		events = append(events, t.arrivedEvent(*w, landing))
		t.endMiss(w.ID, ArrivedLate, landing.Time)
	case !t.isDaily():
		t.close(*w, OnTime)
		t.waitFrom(landing.Time)
	}
	return events
}

// claimant returns the deadline that a file is for, or nil.
func (t *tracker) claimant(landing report.Event, file string) *window {
	switch {
	case t.isDaily():
		return t.dailyClaimant(landing, file)
	case t.isWaiting():
		return &t.Next
	}
	return &t.Misses[0]
}

func (t *tracker) dailyClaimant(landing report.Event, file string) *window {
	at := landing.Time
	_, date := t.calendar.firstBy(at)
	own := t.dailyID(date)
	if i := t.missIndex(own); i >= 0 { // the clock was set back, or the history was slow
		return &t.Misses[i]
	}
	var newest *window
	isClaimed := t.repeatsLateFile(landing, file)
	for i := range t.Misses {
		miss := &t.Misses[i]
		if !miss.Due.Before(at) {
			continue
		}
		newest = miss
		if at.Before(miss.Until) {
			if !slices.Contains(miss.Files, file) {
				return miss
			}
			isClaimed = true
		}
	}
	isOpen := own == t.Next.ID && (t.Rule.From == "" || !at.Before(t.calendar.opening(date)))
	isWanted := !t.isMet(&t.Next) || slices.Contains(t.Next.Files, file)
	switch {
	case isClaimed:
		return nil
	case isOpen && isWanted:
		return &t.Next
	}
	return newest
}

// repeatsLateFile reports whether the file that has ended the last miss was sent again soon after.
func (t *tracker) repeatsLateFile(landing report.Event, file string) bool {
	p := t.Previous
	return p != nil && landing.Time.Before(p.Until) && p.Checksum == landing.Checksum && slices.Contains(p.Files, file)
}

// endMiss closes the miss with an ID, if the rule has it.
func (t *tracker) endMiss(id string, state State, now time.Time) {
	i := t.missIndex(id)
	if i < 0 {
		return
	}
	t.close(t.Misses[i], state)
	t.Misses = slices.Delete(t.Misses, i, i+1)
	if !t.isDaily() {
		t.waitFrom(now)
	}
}
