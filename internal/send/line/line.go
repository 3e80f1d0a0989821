// Package line decides whose pieces a sender publishes next. Files go in the order in which they
// joined, except that a higher priority goes first, and a small file overtakes a slow one.
// It reads no clock: its caller gives it the time.
package line

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	// Turn is how long a file has the line to itself before others are considered.
	Turn = 250 * time.Millisecond
	// A file that is being overtaken gets a turn at least this often, so that it ends.
	longestWait = time.Second
	// A file overtakes one that has at least this many times its size left to send.
	sizeRatio = 10
)

// Place is a file's place in the line.
type Place[T any] struct {
	Value T
	// Path is the source's, with slashes.
	Path string
	// Target says where it lands. Files with the same one begin in the order in which they joined: a
	// receiver that appends can wait only for those that it has heard of.
	Target   string
	Priority int
	// Left is how many bytes are still to go. The caller keeps it current.
	Left int64

	lastTurn time.Time // when it ended; zero before the first
}

// Line is for one goroutine. Its zero value is empty and ready.
type Line[T any] struct {
	// SmallOvertake lets small files overtake those of their own priority.
	SmallOvertake bool

	// lanes has the files that have not begun, one lane a priority, the highest first. None is empty.
	lanes [][]*Place[T]
	// begun has the files that are under way. Each has overtaken the one before it.
	begun  []*Place[T]
	length int
	// waiting has the files in the lanes, by their Target.
	waiting map[string][]*Place[T]
}

// Len counts the files that have joined and not left.
func (l *Line[T]) Len() int { return l.length }

// Join puts a file at the end of its priority's lane.
func (l *Line[T]) Join(p *Place[T]) {
	if l.waiting == nil {
		l.waiting = map[string][]*Place[T]{}
	}
	if ahead := l.waiting[p.Target]; len(ahead) > 0 {
		p.Priority = min(p.Priority, ahead[len(ahead)-1].Priority)
	}
	l.waiting[p.Target] = append(l.waiting[p.Target], p)

	i, found := slices.BinarySearchFunc(l.lanes, p.Priority, func(lane []*Place[T], priority int) int {
		return cmp.Compare(priority, lane[0].Priority)
	})
	if !found {
		l.lanes = slices.Insert(l.lanes, i, nil)
	}
	l.lanes[i] = append(l.lanes[i], p)
	l.length++
}

// Next returns the file whose turn it is. The line must not be empty. The turn ends with EndTurn or Leave.
func (l *Line[T]) Next(now time.Time) *Place[T] {
	if len(l.begun) == 0 {
		return l.begin(0)
	}
	current := l.begun[len(l.begun)-1]
	switch {
	case len(l.lanes) == 0 || l.lanes[0][0].Priority < current.Priority:
		return current
	case l.lanes[0][0].Priority > current.Priority:
		return l.begin(0)
	case !l.SmallOvertake || now.Sub(current.lastTurn) > longestWait:
		return current
	}
	if i := l.findOvertaker(current); i >= 0 {
		return l.begin(i)
	}
	return current
}

// findOvertaker looks in the first lane. Two kinds of file keep their place, since they often
// say that another is complete: an empty one, and one that is named like a file before it.
func (l *Line[T]) findOvertaker(current *Place[T]) int {
	stemsAhead := map[string]bool{}
	for _, p := range l.begun {
		stemsAhead[stem(p.Path)] = true
	}
	for i, p := range l.lanes[0] {
		isSmall := p.Left > 0 && p.Left <= current.Left/sizeRatio
		if isSmall && !stemsAhead[stem(p.Path)] && l.waiting[p.Target][0] == p {
			return i
		}
		stemsAhead[stem(p.Path)] = true
	}
	return -1
}

// stem returns a path up to the first dot in its file's name.
func stem(file string) string {
	folder, name := path.Split(file)
	name, _, _ = strings.Cut(name, ".")
	return folder + name
}

// begin takes a file out of the first lane.
func (l *Line[T]) begin(i int) *Place[T] {
	p := l.lanes[0][i]
	l.removeFromLane(0, i)
	l.begun = append(l.begun, p)
	return p
}

func (l *Line[T]) removeFromLane(lane, i int) {
	p := l.lanes[lane][i]
	l.lanes[lane] = without(l.lanes[lane], i)
	if len(l.lanes[lane]) == 0 {
		l.lanes = slices.Delete(l.lanes, lane, lane+1)
	}
	alike := l.waiting[p.Target]
	l.waiting[p.Target] = without(alike, slices.Index(alike, p))
	if len(alike) == 1 {
		delete(l.waiting, p.Target)
	}
}

// without moves the files before one, not those after it: it is mostly near the front.
func without[T any](places []*Place[T], i int) []*Place[T] {
	copy(places[1:], places[:i])
	places[0] = nil
	return places[1:]
}

// EndTurn says that a file has had its turn, and is not done.
func (l *Line[T]) EndTurn(p *Place[T], now time.Time) { p.lastTurn = now }

// Leave takes a file out of the line, whether it has begun or not.
func (l *Line[T]) Leave(p *Place[T]) {
	l.length--
	if i := slices.Index(l.begun, p); i >= 0 {
		l.begun = slices.Delete(l.begun, i, i+1)
		return
	}
	for lane, places := range l.lanes {
		if i := slices.Index(places, p); i >= 0 {
			l.removeFromLane(lane, i)
			return
		}
	}
}

// All returns the files in the line.
func (l *Line[T]) All() []*Place[T] { return slices.Concat(l.begun, slices.Concat(l.lanes...)) }
