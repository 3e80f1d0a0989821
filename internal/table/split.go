package table

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/table/bytype"
	"github.com/piecewise-mft/piecewise/internal/table/content"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
)

// A split is one source on its way into a table for each record type. The first table that needs its rows reads it for all.
type split struct {
	plan   *Plan  // of all the tables
	digest string // of the source, once a table has read it for that

	// These are set once the source is read.
	records     bytype.Sorted
	fingerprint content.Fingerprint
}

// copyPart is copyRows for a table that takes one record type.
func (l *load) copyPart(ctx context.Context, entry *ledger.Entry) (_ content.Fingerprint, err error) {
	s := l.split
	if s.fingerprint.Digest == "" {
		s.fingerprint, err = l.content().Read(func(file *registry.File) error { return l.sortRecords(ctx, entry, file) })
		if err != nil {
			return s.fingerprint, err
		}
	}
	source, err := s.records.Open(l.plan.schema.RecordTypes[0])
	if err != nil {
		return s.fingerprint, err
	}
	return s.fingerprint, l.moveRows(ctx, entry, source, false)
}

func (l *load) sortRecords(ctx context.Context, entry *ledger.Entry, file *registry.File) (err error) {
	// The scratch folder will not do, since it is emptied between transactions.
	job := bytype.Job{Input: file.Input, Note: l.note, Folder: l.plan.home, Rejects: l.newRejects(entry.ID + " of all types")}
	job.Rejects.IsPart = false
	if job.Schema, err = l.schemaFor(l.split.plan.schema, file); err != nil {
		return err
	}
	if err := l.plan.makeHomeFolder(job.Folder); err != nil {
		return err
	}
	good, err := l.split.records.Fill(ctx, job)
	if err != nil {
		l.result.count(good, job.Rejects)
	}
	return err
}
