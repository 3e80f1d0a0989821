// Package pipeline moves one source's rows to a sink, on several cores and in their order.
// Its workers take turns at reading and at writing, and do all else side by side.
package pipeline

import (
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rejects"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Job is one source and where its rows go.
type Job struct {
	Source    format.Source
	Sink      rows.Sink
	Fields    rows.Fields // the sink's: those of the source in any order, and the constants
	Constants rows.Constants
	Rejects   *rejects.File
}

// Run moves all rows, closes the rejects, and finishes the source and the sink.
// It counts the good rows even if it fails.
func Run(ctx context.Context, job Job) (good int64, err error) {
	p := &pipeline{Job: job, turn: make(chan struct{})}
	close(p.turn)
	err = p.run(ctx)
	return p.good, err
}

type pipeline struct {
	Job
	good int64

	reading sync.Mutex
	ended   bool
	turn    chan struct{} // closed when the batch that was taken last is written
}

func (p *pipeline) run(ctx context.Context) error {
	group, working := errgroup.WithContext(ctx)
	for range rows.Workers() {
		group.Go(func() error { return p.work(working) })
	}
	failure := group.Wait()
	if err := p.Rejects.Close(); err != nil {
		return err
	}
	if failure != nil {
		return failure
	}
	if err := p.Source.Finish(); err != nil {
		return err
	}
	if err := p.Rejects.CheckShare(p.good); err != nil {
		return err
	}
	return p.Sink.Finish(ctx)
}

func (p *pipeline) work(ctx context.Context) error {
	decoder := p.Source.NewDecoder(p.Sink.BatchSize())
	writer := p.Sink.NewWriter()
	batch := rows.NewBatch(p.Fields, p.Constants)
	batch.Follow(p.Source.Fields(), p.Fields)
	for ctx.Err() == nil {
		batch.Reset()
		turn, done, err := p.take(decoder, batch)
		if err != nil || done == nil {
			return err
		}
		decoder.Decode(batch)
		if checker, can := writer.(rows.Checker); can {
			if err := checker.Check(batch); err != nil {
				return err
			}
		}
		bad := p.setAside(decoder, batch)
		if batch.Len() > 0 {
			if err := writer.Prepare(batch); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-turn:
		}
		if err := p.write(ctx, writer, batch, bad); err != nil {
			return err
		}
		close(done)
	}
	return ctx.Err()
}

// take claims the next batch. It may be written once turn is closed, and then done is to be closed.
// At the source's end, done is nil.
func (p *pipeline) take(decoder format.Decoder, batch *rows.Batch) (turn <-chan struct{}, done chan struct{}, err error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	if p.ended {
		return nil, nil, nil
	}
	if err := decoder.Take(batch); err != nil {
		p.ended = true
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return nil, nil, err
	}
	turn = p.turn
	p.turn = make(chan struct{})
	return turn, p.turn, nil
}

// setAside takes the bad rows out of a batch, and returns them.
func (p *pipeline) setAside(decoder format.Decoder, batch *rows.Batch) (bad []rejects.Row) {
	batch.SortFaults()
	for _, fault := range batch.Faults {
		if p.Rejects.IsOverThreshold(int64(len(bad))) {
			break
		}
		record := decoder.Record(fault.Row)
		if record.Text == "" { // Avro and Parquet have no text of their own, and the source may be deleted next
			record.Text = string(batch.AppendJSON(nil, p.Source.Fields(), fault.Row))
		}
		bad = append(bad, rejects.Row{
			Line: batch.Lines[fault.Row], Column: fault.Column, Reason: fault.Reason.Error(),
			Record: record.Text, Bytes: record.Raw,
		})
	}
	batch.DropFaulty()
	return bad
}

func (p *pipeline) write(ctx context.Context, writer rows.Writer, batch *rows.Batch, bad []rejects.Row) error {
	p.good += int64(batch.Len())
	for _, row := range bad {
		if err := p.Rejects.Add(row, p.good); err != nil {
			return err
		}
	}
	if batch.Len() == 0 {
		return nil
	}
	return writer.Write(ctx)
}
