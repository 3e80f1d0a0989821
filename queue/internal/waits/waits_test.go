package waits_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

var errDown = errors.New("it is down")

// observer sees what a set logs, and the problems that this opens.
type observer struct {
	*testing.T
	log      strings.Builder
	problems health.Set
}

func (o *observer) newSet() *waits.Set {
	return waits.New(o.problems.Watch(slog.New(slog.NewTextHandler(&o.log, nil))), "publisher", "q")
}

func (o *observer) want(problems int, line string, times int) {
	o.Helper()
	open := o.problems.List(health.Waiting)
	if len(open) != problems || strings.Count(o.log.String(), line) != times {
		o.Errorf("want %d problems and %q %d times, got %v and\n%s", problems, line, times, open, &o.log)
	}
}

func TestWaitIsLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := &observer{T: t}
		set := o.newSet()
		for range 90 {
			set.Report("the broker", errDown)
			time.Sleep(time.Second)
		}
		o.want(1, "waiting for the broker: it is down", 2)
		set.Over("the broker")
		set.Over("the broker")
		o.want(0, "done waiting for the broker", 1)
	})
}

func TestCloseEndsOnlyItsOwnWaits(t *testing.T) {
	o := &observer{T: t}
	closed := o.newSet()
	closed.Report("the broker", errDown)
	o.newSet().Report("the broker", errDown)
	closed.Close()
	closed.Report("room", errDown)
	o.want(1, "done waiting", 0)
}

func TestWhileLeavesNoWaitOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		isDown := func(err error) bool { return errors.Is(err, errDown) }
		for _, last := range []error{nil, errors.New("refused"), errDown} {
			o := &observer{T: t}
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			result := errDown
			err := o.newSet().While(ctx, "the broker", isDown, func() error {
				defer func() { result = last }()
				return result
			})
			cancel()
			if !errors.Is(err, last) {
				t.Errorf("got %v, want %v", err, last)
			}
			o.want(0, "it is down", 1)
		}
	})
}
