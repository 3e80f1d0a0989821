package agent

import (
	"context"
	"fmt"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/ingest"
	"github.com/piecewise-mft/piecewise/internal/table"
)

const shortfallCure = "; the file stays: mend it, or allow bad rows with error-threshold in the schema"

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
	i.job, err = ingest.New(ctx, *settings, i.events, env.Log)
	return i, err
}

// Run makes one pass over the sources.
func (i *Ingester) Run(ctx context.Context) error {
	defer i.events.Close()
	defer i.job.Close()
	if err := i.job.Run(ctx, i.report); err != nil {
		return err
	}
	summary := fmt.Sprintf("%s into %s: %s, %d bad", counted(i.loaded, "file"), i.job.Table(), counted(i.good, "good row"), i.bad)
	if i.repeated > 0 {
		summary += fmt.Sprintf("; %d loaded before", i.repeated)
	}
	i.result("%s", summary)
	return i.verdict(i.hasLeftFiles)
}

func (i *Ingester) report(o ingest.Outcome) {
	name := o.Info.File
	if o.Loaded && o.Repeated {
		i.repeated++
		if !o.IsSameFile {
			i.result("skipped %s: it was loaded before, in load %d", name, o.Load)
		}
	} else if o.Loaded {
		i.reportRows(name, o.Result)
	}
	if o.Loaded && o.Shortfall != "" {
		i.fail("only a part of %s is loaded: %s%s", name, o.Shortfall, shortfallCure)
	}
	switch {
	case o.IsPassedOver():
		i.warn("skipped %s: %v", name, o.Err)
	case o.IsWaiting():
		i.hasLeftFiles = true
		i.warn("%s is not loaded yet: %v", name, o.Err)
	case o.IsRefused():
		i.fail("%s was not loaded: %s", name, o.Reason())
	case o.Err != nil:
		i.fail("%s: %v", name, o.Err)
	}
}

func (i *Ingester) reportRows(name string, result table.Result) {
	i.loaded++
	i.good += result.Good
	i.bad += result.Bad
	verb := "loaded"
	if result.Replaced {
		verb = "replaced"
	}
	line := fmt.Sprintf("%s %s: %s, %d bad", verb, name, counted(result.Good, "good row"), result.Bad)
	if result.Guarded > 0 {
		line += fmt.Sprintf("; %s guarded with an apostrophe", counted(result.Guarded, "formula"))
	}
	i.result("%s", line)
	i.warnOfRows(name, result)
}
