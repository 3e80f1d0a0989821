package avroparquet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/format/parquetfile"
)

const (
	maxColumns = 10_000
	maxDepth   = 100
	maxLevel   = 250 // a level of Parquet's is one byte here
)

// shape is one Avro type as Parquet has it.
type shape struct {
	node    parquetfile.Node
	fields  []parquetfile.Node // of a record
	columns columnRange
	shred   shredder
}

// shredder splits a value into the batch's columns.
type shredder func(value avrofile.Value, repetition byte) *Error

// place is where a type stands in the schema.
type place struct {
	path    string
	present levels           // of a value that is there
	records []*avrofile.Type // those around it
}

func (p place) refuse(format string, arguments ...any) *Error {
	return &Error{Field: cmp.Or(p.path, avrofile.LoneColumn), Reason: fmt.Sprintf(format, arguments...)}
}

func (p place) optional() place {
	p.present.definition++
	return p
}

func (p place) repeated() place {
	p.present.repetition++
	return p.optional()
}

// levels returns those of a value that is there.
func (p place) levels(repetition byte) levels { return levels{repetition, p.present.definition} }

// planner makes the shapes that fill its batch.
type planner struct{ batch }

func (p *planner) planFile(root *avrofile.Type) (*parquetfile.Schema, shredder, *Error) {
	s, fault := p.plan(root, place{})
	if fault != nil {
		return nil, nil, fault
	}
	p.reset()
	if root.Kind != avrofile.Record {
		return parquetfile.NewSchema(s.node.Named(avrofile.LoneColumn)), s.shred, nil
	}
	return parquetfile.NewSchema(s.fields...), s.shred, nil
}

func (p *planner) plan(t *avrofile.Type, at place) (s shape, fault *Error) {
	first := len(p.columns)
	if first >= maxColumns {
		return s, at.refuse("is past the limit of %d columns", maxColumns)
	}
	if len(at.records)+int(at.present.repetition) > maxDepth || at.present.definition > maxLevel {
		return s, at.refuse("is nested more than %d deep", maxDepth)
	}
	switch t.Kind {
	case avrofile.Record:
		s, fault = p.planRecord(t, at)
	case avrofile.Union:
		s, fault = p.planUnion(t, at)
	case avrofile.Array:
		s, fault = p.planArray(t, at)
	case avrofile.Map:
		s, fault = p.planMap(t, at)
	default:
		s, fault = p.planLeaf(t, at)
	}
	s.columns = columnRange{first, len(p.columns)}
	return s, fault
}

func (p *planner) planRecord(t *avrofile.Type, at place) (shape, *Error) {
	if slices.Contains(at.records, t) {
		return shape{}, at.refuse("holds the record %s inside itself, and Parquet has no recursive types", t.Name)
	}
	if len(t.Fields) == 0 {
		return shape{}, at.refuse("is a record without fields, which Parquet cannot hold")
	}
	inside := at
	inside.records = append(slices.Clip(at.records), t)
	var fields []parquetfile.Node
	var members []shredder
	for _, field := range t.Fields {
		inside.path = strings.TrimPrefix(at.path+"."+field.Name, ".")
		member, fault := p.plan(field.Type, inside)
		if fault != nil {
			return shape{}, fault
		}
		fields = append(fields, member.node.Named(field.Name))
		members = append(members, member.shred)
	}
	return shape{node: parquetfile.Group(fields...), fields: fields, shred: func(value avrofile.Value, repetition byte) *Error {
		for i, shred := range members {
			if fault := shred(value.Field(i), repetition); fault != nil {
				return fault
			}
		}
		return nil
	}}, nil
}

// planUnion gives a union of several types the form that Spark and parquet-avro do:
// a group of member0, member1 and so on, of which all but one are null.
func (p *planner) planUnion(t *avrofile.Type, at place) (shape, *Error) {
	group := at
	if t.Nullable {
		group = at.optional()
	}
	inside := group
	if len(t.Branches) > 1 {
		inside = group.optional()
	}
	var members []shape
	var fields []parquetfile.Node
	for i, branch := range t.Branches {
		member, fault := p.plan(branch, inside)
		if fault != nil {
			return shape{}, fault
		}
		members = append(members, member)
		fields = append(fields, member.node.Optional().Named("member"+strconv.Itoa(i)))
	}
	node := members[0].node
	if len(members) > 1 {
		node = parquetfile.Group(fields...)
	}
	if t.Nullable {
		node = node.Optional()
	}
	all := columnRange{members[0].columns.first, len(p.columns)}
	return shape{node: node, shred: func(union avrofile.Value, repetition byte) *Error {
		value, branch := union.Branch()
		if branch < 0 {
			p.addNulls(all, at.levels(repetition))
			return nil
		}
		chosen := &members[branch]
		p.addNulls(columnRange{all.first, chosen.columns.first}, group.levels(repetition))
		p.addNulls(columnRange{chosen.columns.end, all.end}, group.levels(repetition))
		return chosen.shred(value, repetition)
	}}, nil
}

func (p *planner) planArray(t *avrofile.Type, at place) (shape, *Error) {
	inside := at.repeated()
	item, fault := p.plan(t.Element, inside)
	return shape{node: parquetfile.List(item.node), shred: func(array avrofile.Value, repetition byte) *Error {
		if array.Len() == 0 {
			p.addNulls(item.columns, at.levels(repetition))
		}
		for i := range array.Len() {
			if fault := cmp.Or(item.shred(array.Item(i), repetition), p.checkSize(&at)); fault != nil {
				return fault
			}
			repetition = inside.present.repetition
		}
		return nil
	}}, fault
}

func (p *planner) planMap(t *avrofile.Type, at place) (shape, *Error) {
	inside := at.repeated()
	keys := p.addColumn(true)
	item, fault := p.plan(t.Element, inside)
	return shape{node: parquetfile.Map(item.node), shred: func(entries avrofile.Value, repetition byte) *Error {
		if entries.Len() == 0 {
			p.addNulls(columnRange{keys, item.columns.end}, at.levels(repetition))
		}
		for key, value := range entries.Entries() {
			if fault := cmp.Or(p.addText(keys, &inside, repetition, []byte(key)), item.shred(value, repetition), p.checkSize(&at)); fault != nil {
				return fault
			}
			repetition = inside.present.repetition
		}
		return nil
	}}, fault
}

func (p *planner) checkSize(at *place) *Error {
	if p.size > maxBatchSize {
		return at.refuse("makes its record larger than %d MiB", maxBatchSize>>20)
	}
	return nil
}
