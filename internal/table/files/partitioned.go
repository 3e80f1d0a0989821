package files

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/partition"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// sortingSink sorts the rows by partition, and then writes one partition after
// another, so that few files are open however many there are.
type sortingSink struct {
	*load
	*partition.Spill
}

func (s *sortingSink) NewWriter() rows.Writer { return checkedWriter{s.Spill.NewWriter(), s.load} }

func (s *sortingSink) BatchSize() rows.Size {
	return rows.Size{Rows: (1 << 19) / len(s.fields), Bytes: 4 << 20}.Within(s.fields)
}

func (s *sortingSink) Finish(ctx context.Context) (err error) {
	keys := s.Keys()
	outputs := make([]*output, len(keys))
	for i, key := range keys {
		if outputs[i], err = s.newOutput(key); err != nil {
			return err
		}
	}
	if err := s.writePartitions(ctx, keys, outputs); err != nil {
		return err
	}
	s.entry.Guarded = s.guarded.Load()
	for _, out := range outputs {
		if err := out.record(); err != nil {
			return err
		}
	}
	return nil
}

// writePartitions shares the partitions among workers, each with a batch and an encoder of its own.
func (s *sortingSink) writePartitions(ctx context.Context, keys []string, outputs []*output) error {
	pending := make(chan int, len(keys))
	for i := range keys {
		pending <- i
	}
	close(pending)
	group, ctx := errgroup.WithContext(ctx)
	for range rows.Workers() {
		group.Go(func() error {
			batch := rows.NewBatch(s.fields, s.constants)
			encoder := s.codec.NewEncoder()
			for i := range pending {
				if err := s.writePartition(ctx, keys[i], outputs[i], batch, encoder); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *sortingSink) writePartition(ctx context.Context, key string, out *output, batch *rows.Batch, encoder format.Encoder) error {
	if err := out.start(ctx); err != nil {
		return err
	}
	size := s.codec.BatchSize(s.constants)
	size.Bytes = min(size.Bytes, 4<<20) // a batch may get one more run than that
	err := s.Read(key, batch, size, func() error {
		block, err := s.encode(encoder, batch)
		if err != nil {
			return err
		}
		return errors.Join(out.data.Append(block), ctx.Err())
	})
	if err != nil {
		return err
	}
	return out.finish(s.entry.ID)
}

// reserveName returns the first spelling of a key that no other has, on a disk that folds case too.
func (t *Table) reserveName(key string) (string, error) {
	for _, spelling := range t.settings.Partition.Spellings(key) {
		var owner string
		folded := partition.Fold(spelling)
		found, err := t.db.Get(`SELECT value FROM partitions WHERE folded = ?`, sqlite.Args{folded}, &owner)
		switch {
		case err != nil:
			return "", err
		case !found:
			return spelling, t.db.Exec(`INSERT INTO partitions VALUES (?, ?)`, folded, key)
		case owner == key:
			return spelling, nil
		}
	}
	return "", rows.Refusef("the value %q has no name that is free", key)
}
