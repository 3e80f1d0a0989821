package health

import (
	"context"
	"log/slog"
)

// Key is the attribute that ties a log record to a problem. A warning or an error
// with it opens that problem, and a calmer record closes it. So code that has only
// a logger, such as a queue driver, can report one.
const Key = "problem"

// About returns the attribute for the problem with this subject.
func About(subject string) slog.Attr { return slog.String(Key, subject) }

// Watch returns a logger whose records open and close problems of the kind Waiting.
func (s *Set) Watch(log *slog.Logger) *slog.Logger {
	return slog.New(watcher{log.Handler(), s})
}

type watcher struct {
	next slog.Handler
	set  *Set
}

// Enabled takes every level, since a debug record can close a problem.
func (watcher) Enabled(context.Context, slog.Level) bool { return true }

func (w watcher) Handle(ctx context.Context, record slog.Record) error {
	record.Attrs(func(attr slog.Attr) bool {
		switch {
		case attr.Key != Key:
			return true
		case record.Level >= slog.LevelWarn:
			w.set.Open(Problem{Kind: Waiting, Subject: attr.Value.String(), Text: record.Message})
		default:
			w.set.Close(Waiting, attr.Value.String())
		}
		return false
	})
	if !w.next.Enabled(ctx, record.Level) {
		return nil
	}
	return w.next.Handle(ctx, record)
}

func (w watcher) WithAttrs(attrs []slog.Attr) slog.Handler {
	return watcher{w.next.WithAttrs(attrs), w.set}
}

func (w watcher) WithGroup(name string) slog.Handler {
	return watcher{w.next.WithGroup(name), w.set}
}
