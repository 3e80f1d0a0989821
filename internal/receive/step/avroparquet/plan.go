package avroparquet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format/avro/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/format/parquet/parquetfile"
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

// shredder reads a value, and splits it into the batch's columns.
type shredder func(cursor *avrofile.Cursor, repetition byte) error

// place is where a type stands in the schema.
type place struct {
	path    string
	present levels           // of a value that is there
	records []*avrofile.Type // those around it
}

// refuse says what is wrong with the field at this place.
func (p place) refuse(format string, arguments ...any) error {
	return fmt.Errorf("field %q %s", cmp.Or(p.path, avrofile.LoneColumn), fmt.Sprintf(format, arguments...))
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
func (p *place) levels(repetition byte) levels { return levels{repetition, p.present.definition} }

// planner makes the shapes that fill its batch.
type planner struct{ batch }

func (p *planner) planFile(root *avrofile.Type) (*parquetfile.Schema, shredder, error) {
	s, err := p.plan(root, place{})
	if err != nil {
		return nil, nil, err
	}
	p.reset()
	if root.Kind != avrofile.Record {
		return parquetfile.NewSchema(s.node.Named(avrofile.LoneColumn)), s.shred, nil
	}
	return parquetfile.NewSchema(s.fields...), s.shred, nil
}

func (p *planner) plan(t *avrofile.Type, at place) (s shape, err error) {
	first := len(p.columns)
	if first >= maxColumns {
		return s, at.refuse("is past the limit of %d columns", maxColumns)
	}
	if len(at.records)+int(at.present.repetition) > maxDepth || at.present.definition > maxLevel {
		return s, at.refuse("is nested more than %d deep", maxDepth)
	}
	switch t.Kind {
	case avrofile.Record:
		s, err = p.planRecord(t, at)
	case avrofile.Union:
		s, err = p.planUnion(t, at)
	case avrofile.Array:
		s, err = p.planArray(t, at)
	case avrofile.Map:
		s, err = p.planMap(t, at)
	default:
		s, err = p.planLeaf(t, at)
	}
	s.columns = columnRange{first, len(p.columns)}
	return s, err
}

func (p *planner) planRecord(t *avrofile.Type, at place) (shape, error) {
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
		member, err := p.plan(field.Type, inside)
		if err != nil {
			return shape{}, err
		}
		fields = append(fields, member.node.Named(field.Name))
		members = append(members, member.shred)
	}
	return shape{node: parquetfile.Group(fields...), fields: fields, shred: func(cursor *avrofile.Cursor, repetition byte) error {
		for _, shred := range members {
			if err := shred(cursor, repetition); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// planUnion gives a union of several types the form that Spark and parquet-avro do:
// a group of member0, member1 and so on, of which all but one are null.
func (p *planner) planUnion(t *avrofile.Type, at place) (shape, error) {
	if len(t.Branches) == 0 {
		return p.planNull(t, at), nil
	}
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
		member, err := p.plan(branch, inside)
		if err != nil {
			return shape{}, err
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
	return shape{node: node, shred: func(cursor *avrofile.Cursor, repetition byte) error {
		branch := cursor.Branch(t)
		if branch < 0 {
			p.addNulls(all, at.levels(repetition))
			return nil
		}
		chosen := &members[branch]
		if len(members) > 1 {
			p.addNulls(columnRange{all.first, chosen.columns.first}, group.levels(repetition))
			p.addNulls(columnRange{chosen.columns.end, all.end}, group.levels(repetition))
		}
		return chosen.shred(cursor, repetition)
	}}, nil
}

func (p *planner) planArray(t *avrofile.Type, at place) (shape, error) {
	inside := at.repeated()
	item, err := p.plan(t.Element, inside)
	return shape{node: parquetfile.List(item.node), shred: func(cursor *avrofile.Cursor, repetition byte) error {
		count := cursor.Items()
		if count == 0 {
			p.addNulls(item.columns, at.levels(repetition))
		}
		for ; count > 0; count = cursor.Items() {
			for range count {
				if err := item.shred(cursor, repetition); err != nil {
					return err
				}
				repetition = inside.present.repetition
			}
		}
		return nil
	}}, err
}

func (p *planner) planMap(t *avrofile.Type, at place) (shape, error) {
	inside := at.repeated()
	keys := p.addColumn(true)
	item, err := p.plan(t.Element, inside)
	var entries []avrofile.Entry
	return shape{node: parquetfile.Map(item.node), shred: func(cursor *avrofile.Cursor, repetition byte) error {
		entries = cursor.AppendEntries(entries[:0], t)
		if len(entries) == 0 {
			p.addNulls(columnRange{keys, item.columns.end}, at.levels(repetition))
		}
		for i := range entries {
			if err := p.addText(keys, &inside, repetition, entries[i].Key); err != nil {
				return err
			}
			if err := item.shred(&entries[i].Value, repetition); err != nil {
				return err
			}
			repetition = inside.present.repetition
		}
		return nil
	}}, err
}
