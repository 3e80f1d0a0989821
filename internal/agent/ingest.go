package agent

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/events"
	"github.com/piecewise-mft/piecewise/internal/ingest"
	"github.com/piecewise-mft/piecewise/internal/sendstate"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// Ingester loads files into a table, and reports on each.
type Ingester struct {
	*reporter
	job *ingest.Job

	loaded, repeated, good, bad int64
	hasLeftFiles                bool
}

// NewIngester checks the settings and the schema. It changes nothing and connects nowhere.
func NewIngester(ctx context.Context, settings *config.Ingest, env Environment) (_ *Ingester, err error) {
	i := &Ingester{}
	if i.reporter, err = newReporter(env, "ingester", "ingest", settings.Events); err != nil {
		return nil, err
	}
	i.job, err = ingest.New(ctx, *settings, env.Log)
	return i, err
}

// Run makes one pass over the sources.
func (i *Ingester) Run(ctx context.Context) error {
	defer i.events.Close()
	defer i.job.Close()
	if err := i.job.Run(ctx, func(outcome ingest.Outcome) error { return i.report(ctx, outcome) }); err != nil {
		return err
	}
	summary := fmt.Sprintf("%s into %s: %s, %d bad", counted(i.loaded, "file"), i.job.Table(), counted(i.good, "good row"), i.bad)
	if i.repeated > 0 {
		summary += fmt.Sprintf("; %d loaded before", i.repeated)
	}
	i.result("%s", summary)
	return i.verdict(i.hasLeftFiles)
}

func (i *Ingester) report(ctx context.Context, o ingest.Outcome) error {
	name := o.Info.File
	var list []events.Event
	if o.Loaded && o.Repeated {
		i.repeated++
	} else if o.Loaded {
		i.loaded, i.good, i.bad = i.loaded+1, i.good+o.Good, i.bad+o.Bad
		verb := "loaded"
		if o.Replaced {
			verb = "replaced"
		}
		i.result("%s %s: %s, %d bad", verb, name, counted(o.Good, "good row"), o.Bad)
		i.warnOfRows(name, o.Result)
		list = append(list, i.event("fileIngested", o, ""))
	}
	switch _, skipped := errors.AsType[*store.SkippedError](o.Err); {
	case skipped:
		i.warn("skipped %s: %v", name, o.Err)
	case isNotReady(o.Err) && !o.Loaded:
		i.hasLeftFiles = true
		i.warn("%s is not loaded yet: %v", name, o.Err)
	case o.Err != nil && o.Loaded:
		i.fail("%s: %v", name, o.Err)
	case o.Err != nil:
		reason := withoutPath(o.Err, name)
		i.fail("%s was not loaded: %s", name, reason)
		list = append(list, i.event(eventRefused, o, reason))
	}
	return i.events.Write(context.WithoutCancel(ctx), list...)
}

func (i *Ingester) event(kind string, o ingest.Outcome, reason string) events.Event {
	now, table := time.Now().UTC(), i.job.Table()
	event := events.Event{
		Event: kind, ID: sendstate.Key(kind, o.Info.File, table, now.String()), Time: now, Reason: reason,
		SourceFileInfo: &o.Info, TargetFileInfo: &events.Target{Path: table, Filename: path.Base(table), Size: o.Info.Size},
		Details: map[string]events.Detail{},
	}
	for name, value := range rowDetails(o.Result) {
		event.Details[name] = events.Detail(value)
	}
	if o.ArchivedAs != "" {
		event.Details["archivedAs"] = events.Detail(o.ArchivedAs)
	}
	return event
}
