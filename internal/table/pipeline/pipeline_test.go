package pipeline

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rejects"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

var fields = rows.Fields{{Name: "n", Type: rows.Type{Kind: rows.Integer}}}

// numbers is a source of the numbers from 1 to last, of which every tenth is a bad row.
type numbers struct{ count, last int64 }

func (*numbers) Fields() rows.Fields                        { return fields }
func (n *numbers) NewDecoder(size rows.Size) format.Decoder { return typed.NewDecoder(n, size) }
func (*numbers) Finish() error                              { return nil }

func (n *numbers) AppendRow(batch *rows.Batch) (int, error) {
	if n.count == n.last {
		return 0, io.EOF
	}
	n.count++
	batch.Lines = append(batch.Lines, n.count)
	batch.Varying[0].AppendWord(n.count)
	if n.count%10 == 0 {
		batch.Fail(batch.Len()-1, "n", errors.New("it is round"))
	}
	return 1, nil
}

// list is a sink that fails once it has room for no more.
type list struct {
	values     []int64
	room       int
	isFinished bool
}

var errFull = errors.New("the list is full")

func (*list) BatchSize() rows.Size     { return rows.Size{Rows: 3, Bytes: 100} }
func (l *list) NewWriter() rows.Writer { return &listWriter{list: l} }

func (l *list) Finish(context.Context) error {
	l.isFinished = true
	return nil
}

type listWriter struct {
	list  *list
	batch *rows.Batch
}

func (w *listWriter) Prepare(batch *rows.Batch) error {
	runtime.Gosched() // so that other workers overtake this one
	w.batch = batch
	return nil
}

func (w *listWriter) Write(context.Context) error {
	if len(w.list.values) >= w.list.room {
		return errFull
	}
	w.list.values = append(w.list.values, w.batch.Columns[0].Words...)
	return nil
}

func newJob(t *testing.T, sink *list, threshold int) Job {
	bad := &rejects.File{Path: filepath.Join(t.TempDir(), "bad"), MakeFolder: func() error { return nil }, Limit: 0o600, Threshold: threshold}
	return Job{Source: &numbers{last: 10_000}, Sink: sink, Fields: fields, Rejects: bad}
}

func TestGoodRowsArriveInOrderAndBadOnesAreSetAside(t *testing.T) {
	sink := &list{room: 10_000}
	job := newJob(t, sink, schema.NoThreshold)
	good, err := Run(t.Context(), job)
	if err != nil || good != 9000 || job.Rejects.Count != 1000 {
		t.Fatalf("got %d good rows, %d bad ones and %v", good, job.Rejects.Count, err)
	}
	if len(sink.values) != 9000 || !slices.IsSorted(sink.values) || !sink.isFinished {
		t.Errorf("the sink has %d rows, is out of order or is not finished", len(sink.values))
	}
}

func TestSinkIsNotFinishedAfterAFailure(t *testing.T) {
	full := &list{room: 50}
	if _, err := Run(t.Context(), newJob(t, full, schema.NoThreshold)); !errors.Is(err, errFull) || full.isFinished {
		t.Errorf("with a full sink: got %v", err)
	}
	strict := &list{room: 10_000}
	if _, err := Run(t.Context(), newJob(t, strict, 5)); !fault.Is(err) || strict.isFinished {
		t.Errorf("with too many bad rows: got %v", err)
	}
}
