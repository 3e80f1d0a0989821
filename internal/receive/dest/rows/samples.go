package rows

import (
	"cmp"
	"context"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/table"
)

// WithSamples has a place from New keep each file's first rows under its TransferId, while they are wanted.
func WithSamples(place dest.Place, areWanted func() bool) dest.Place {
	if d, isTable := place.(*tableDestination); isTable && areWanted != nil {
		return &samplingDestination{d, areWanted}
	}
	return place
}

type samplingDestination struct {
	*tableDestination
	areWanted func() bool
}

func (d *samplingDestination) Destination() aggregator.Destination { return d }

// Deliver also keeps a sample of a file that is refused, since that is when the schema is in doubt.
func (d *samplingDestination) Deliver(ctx context.Context, f *aggregator.File, replaces bool) error {
	err := d.tableDestination.Deliver(ctx, f, replaces)
	wasRead := f.Details["goodRows"] != "" || table.IsRefusal(err)
	if wasRead && d.areWanted() {
		_ = d.keepSample(f) // the load has reported what is wrong with the file, and a sample never holds it up
	}
	return err
}

func (d *samplingDestination) keepSample(f *aggregator.File) error {
	content, err := f.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	head := f.Properties
	name := head.SourceName
	if name == "" || name == "-" {
		name = head.TargetName
	}
	variable := provenance.RecordsOf(head)
	return d.plan.KeepSample(table.Source{
		FileName: name, Limit: f.Limit, Encoding: cmp.Or(head.SourceEncoding, variable.Encoding), Binary: head.BinaryIndicator,
		RecordSeparator: head.SourceRecordSeparator, RecordLength: int(head.RecordLength), RecordFormat: variable.Format, RecordDescriptor: variable.Descriptor,
	}, content, head.TransferID)
}
