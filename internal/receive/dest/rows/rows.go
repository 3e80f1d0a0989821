// Package rows lands a receiver's files as the rows of a table.
package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/table"
)

// New checks the options of a table, and touches no table yet. The receiver has its own state in into.
func New(options table.Options, into, state string, log *slog.Logger) (dest.Place, error) {
	plan, err := table.Check(options, state, table.Changes{Action: options.OnChange, Repeat: options.OnRepeat})
	if err != nil {
		return nil, option.Blame("table", "", err)
	}
	if plan.IsFile() && options.Into == into {
		return nil, option.Errorf("into", into, "give a folder for the receiver's state here, and the SQLite file as into in the table section")
	}
	return &tableDestination{plan: plan, log: log, needsOrder: plan.IsMerge() && options.OrderBy == ""}, nil
}

// tableDestination opens its table when it is first needed.
type tableDestination struct {
	log        *slog.Logger
	plan       *table.Plan
	table      *table.Table
	needsOrder bool
}

func (d *tableDestination) Destination() aggregator.Destination { return d }

func (d *tableDestination) Locate(string) string { return d.plan.String() }

func (d *tableDestination) NeedsOrder() bool { return d.needsOrder }

// Check opens the table.
func (d *tableDestination) Check(ctx context.Context) (err error) {
	if d.table != nil {
		return nil
	}
	if d.table, err = d.plan.Open(ctx); err != nil {
		return err
	}
	return d.table.Recover(ctx)
}

func (d *tableDestination) Close() error {
	if d.table == nil {
		return nil
	}
	return d.table.Close()
}

func (*tableDestination) Exists(context.Context, string) (bool, error) { return false, nil }

func (d *tableDestination) Deliver(ctx context.Context, f *aggregator.File, _ bool) error {
	head := f.Properties
	if head.IsFolder() || table.IsMarker(head.TargetName) {
		return nil
	}
	if err := d.Check(ctx); fault.Is(err) {
		return errors.New(err.Error()) // it is the table's fault, so the file must wait
	} else if err != nil {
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
	variable := provenance.RecordsOf(head)
	result, err := d.table.Load(ctx, table.Source{
		FileName: name, Open: func() (io.ReadCloser, error) { return f.Open() }, Limit: f.Limit,
		Host: head.SourceHost, KeyID: f.KeyID, Sent: head.StartTime, Leaving: !f.IsKept, HasGrown: provenance.Of(head).Grown,
		Size: size, ModTime: cmp.Or(head.ModTime, head.StartTime),
		// A table remembers longer than a receiver, so a sender may use an id again.
		TransferID: strings.Join([]string{head.TransferID, head.TargetName, head.StartTime.UTC().Format(time.RFC3339Nano), head.Checksum}, "\x00"),
		Encoding:   cmp.Or(head.SourceEncoding, variable.Encoding), RecordSeparator: head.SourceRecordSeparator, RecordLength: int(head.RecordLength), Binary: head.BinaryIndicator,
		RecordFormat: variable.Format, RecordDescriptor: variable.Descriptor,
	})
	if err != nil {
		return err
	}
	maps.Copy(f.Details, result.Details())
	f.Shortfall = result.Shortfall
	if result.Repeated {
		d.log.Warn(fmt.Sprintf("skipped the rows of %s: they were loaded before, in load %d", name, result.Load))
	}
	for _, warning := range result.Warnings(name) {
		d.log.Warn(warning)
	}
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
