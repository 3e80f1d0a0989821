package retry

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var errAway = errors.New("away")

func TestALongWaitIsMentionedOnceAMinuteAndAtItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		waiter, back := Waiter{Log: slog.New(slog.NewTextHandler(&log, nil)), For: "it"}, time.Now().Add(150*time.Second)
		err := waiter.Until(t.Context(), func() error {
			if time.Now().Before(back) {
				return errAway
			}
			return nil
		})
		said := log.String()
		if err != nil || time.Since(back) > defaultLongest || strings.Count(said, "waiting for it: away") != 3 || strings.Count(said, "done waiting") != 1 {
			t.Fatalf("%v, %v late:\n%s", err, time.Since(back), said)
		}
	})
}

func TestWhatAWaitReturnsWhenItEndsEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waiter, fail := Waiter{Log: slog.New(slog.DiscardHandler)}, func() error { return errAway }
		if err := waiter.While(t.Context(), func(error) bool { return false }, fail); !errors.Is(err, errAway) {
			t.Errorf("an error that is not worth waiting for: %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := waiter.While(ctx, func(error) bool { return true }, fail); !errors.Is(err, errAway) {
			t.Errorf("While: %v", err)
		}
		if err := waiter.Until(ctx, fail); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Until: %v", err)
		}
	})
}
