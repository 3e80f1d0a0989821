package orc

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// largestRow bounds what a few bytes of runs and dictionaries can become.
const largestRow = 256 << 20

var errLargeRow = rows.Refusef("it has a row of over %d MiB, or is a damaged ORC file", largestRow>>20)

type source struct {
	tail    *orcfile.Tail
	file    *streams.File
	fields  rows.Fields
	all     []*column // at any depth, by their numbers
	columns []*column // one for each of fields
	root    *column   // the struct that holds columns, if there is one

	clock        *clock
	dictionaries dictionaries
	nextStripe   int
	left         uint64 // rows in the open stripe
	count        int64
}

// open reads the tail, from a copy of the file.
func open(in format.Input, _ *schema.Schema, note format.NoteFunc) (format.Source, error) {
	content, err := in.Spool(in)
	if err != nil {
		return nil, err
	}
	tail, err := orcfile.ReadTail(content)
	if err != nil {
		return nil, err
	}
	s := &source{tail: tail, file: tail.File, clock: newClock(tail, note), dictionaries: dictionaries{file: tail.File, spool: in.Spool}}
	top := tail.Types[0]
	if isTransactional(top) {
		return nil, rows.Refusef("it belongs to a transactional (ACID) table of Hive, where other files update and delete its rows; " +
			"have Hive copy the table to one that is not transactional, and load that")
	}
	if top.Kind != orcfile.Struct {
		return s, s.addField("_col0", 0) // as Hive calls a column without a name
	}
	s.root = &column{values: asJSON{&structs{}}}
	s.all = append(s.all, s.root)
	for i, name := range top.Names {
		if err := s.addField(name, top.Children[i]); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func isTransactional(top orcfile.Type) bool {
	names := []string{"operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"}
	return slices.EqualFunc(top.Names, names, strings.EqualFold)
}

func (s *source) addField(name string, number uint64) error {
	c, err := s.newColumn(number)
	if err != nil {
		return rows.Refusef("column %q: %w", name, err)
	}
	s.columns = append(s.columns, c)
	s.fields = append(s.fields, rows.Field{Name: name, Type: c.Type})
	return nil
}

func (s *source) Fields() rows.Fields { return s.fields }

func (s *source) NewDecoder(size rows.Size) format.Decoder { return typed.NewDecoder(s, size) }

// Finish makes sure that no rows are passed over for want of columns.
func (s *source) Finish() error {
	hasRows := func(stripe orcfile.Stripe) bool { return stripe.Rows > 0 }
	if len(s.fields) == 0 && slices.ContainsFunc(s.tail.Stripes, hasRows) {
		return rows.Refusef("it has rows, but no columns")
	}
	return nil
}

// stripe is one that is being read.
type stripe struct {
	file *streams.File
	orcfile.Column
}

func (s stripe) openIntegers(integers *streams.Integers, kind orcfile.StreamKind, sign streams.Sign) {
	integers.Open(s.file, s.Streams[kind], sign, s.Encoding >= orcfile.DirectV2)
}

func (s *source) openStripe() error {
	if s.nextStripe == len(s.tail.Stripes) {
		return io.EOF
	}
	next := s.tail.Stripes[s.nextStripe]
	s.nextStripe++
	s.left = next.Rows
	if s.left == 0 {
		return nil
	}
	footer, err := s.tail.ReadStripeFooter(next)
	if err != nil {
		return err
	}
	if err := s.clock.setZone(footer.Zone); err != nil {
		return err
	}
	s.dictionaries.reset()
	for number, c := range s.all {
		if err := c.open(stripe{file: s.file, Column: footer.Columns[number]}); err != nil {
			return err
		}
	}
	return s.dictionaries.spoolLarge()
}

func (s *source) AppendRow(batch *rows.Batch) (size int, err error) {
	for s.left == 0 {
		if err := s.openStripe(); err != nil {
			return 0, err
		}
	}
	s.left--
	s.count++
	batch.Lines = append(batch.Lines, s.count)
	isNull := s.root != nil && s.root.nextIsNull()
	for i, c := range s.columns {
		vector := batch.Varying[i]
		if isNull || c.nextIsNull() {
			vector.AppendNull()
			continue
		}
		size -= len(vector.Bytes)
		if err := c.values.appendNext(vector); err != nil {
			vector.AppendNull()
			batch.Fail(batch.Len()-1, s.fields[i].Name, fmt.Errorf("the value %w", err))
		}
		size += len(vector.Bytes)
		if size > largestRow {
			return 0, errLargeRow
		}
	}
	return size, s.file.Err()
}
