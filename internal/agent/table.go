package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/table"
)

// useTable has files land as rows, in the order in which they were sent.
func (l *landing) useTable(settings *config.Receiver, r *reporter) error {
	plan, err := table.Check(table.Options(*settings.Table), settings.State, table.Changes{Action: settings.Table.OnChange, Repeat: settings.Table.OnRepeat})
	if err != nil {
		return &config.Error{Key: "table", Err: err}
	}
	if plan.IsFile() && settings.Table.Into == settings.Into {
		return &config.Error{Key: "into", Value: settings.Into,
			Err: errors.New("give a folder for the receiver's state here, and the SQLite file as into in the table section")}
	}
	d := &tableDestination{plan: plan, reporter: r}
	l.destination = d
	l.policy = aggregator.Append
	l.check = d.open
	l.close = d.close
	l.locate = func(string) string { return plan.String() }
	return nil
}

// tableDestination opens its table when it is first needed.
type tableDestination struct {
	*reporter
	plan  *table.Plan
	table *table.Table
}

// open blames no transfer for its errors.
func (d *tableDestination) open(ctx context.Context) (err error) {
	if d.table != nil {
		return nil
	}
	if d.table, err = d.plan.Open(ctx); err != nil {
		return err
	}
	return d.table.Recover(ctx)
}

func (d *tableDestination) close() {
	if d.table != nil {
		_ = d.table.Close() // all is committed
	}
}

func (*tableDestination) Exists(context.Context, string) (bool, error) { return false, nil }

func (d *tableDestination) Deliver(ctx context.Context, f *aggregator.File, _ bool) error {
	head := f.Properties
	if head.IsFolder() || table.IsMarker(head.TargetName) {
		return nil
	}
	if err := d.open(ctx); err != nil {
		return err
	}
	name := head.SourceName
	if name == "" || name == "-" {
		name = head.TargetName
	}
	size, err := sizeOf(f)
	if err != nil {
		return err
	}
	result, err := d.table.Load(ctx, table.Source{
		FileName: name, Open: func() (io.ReadCloser, error) { return f.Open() }, Limit: f.Limit,
		Host: head.SourceHost, KeyID: f.KeyID, Sent: head.StartTime, Leaving: !f.IsKept, HasGrown: provenance.Of(head).Grown,
		Size: size, ModTime: cmp.Or(head.ModTime, head.StartTime),
		// A table remembers longer than a receiver, so a sender may use an id again.
		TransferID: strings.Join([]string{head.TransferID, head.TargetName, head.StartTime.UTC().Format(time.RFC3339Nano), head.Checksum}, "\x00"),
		Encoding:   head.SourceEncoding, RecordSeparator: head.SourceRecordSeparator, RecordLength: int(head.RecordLength), Binary: head.BinaryIndicator,
	})
	if table.IsRefusal(err) {
		return aggregator.Refuse(err)
	} else if err != nil {
		return err
	}
	maps.Copy(f.Details, result.Details())
	f.Shortfall = result.Shortfall
	if result.Repeated {
		d.warn("skipped the rows of %s: they were loaded before, in load %d", name, result.Load)
	}
	d.warnOfRows(name, result)
	return nil
}

func sizeOf(f *aggregator.File) (int64, error) {
	content, err := f.Open()
	if err != nil {
		return 0, err
	}
	defer content.Close()
	return content.Seek(0, io.SeekEnd)
}

func (r *reporter) warnOfRows(name string, result table.Result) {
	for _, note := range result.Notes {
		r.warn("%s: %s", name, note)
	}
	if result.FirstBad != "" {
		r.warn("%s has %s, set aside in %s; the first is %s", name, counted(result.Bad, "bad row"), result.Rejects, result.FirstBad)
	}
}
