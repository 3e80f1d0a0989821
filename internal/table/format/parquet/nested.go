package parquet

import (
	"errors"

	"github.com/parquet-go/parquet-go"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// node is a field at any depth. A nested one is read as JSON text.
type node struct {
	name                   string
	definition, repetition int
	isRepeated             bool
	isWrapper              bool // it stands for its only child, as the groups of a list do
	children               []*node
	firstLeaf, endLeaf     int
	convert                conversion
	scratch                *rows.Vector
}

func (n *node) isPlain() bool { return n.convert != nil && !n.isRepeated }

func newNode(field parquet.Field, parent *node, leaves *[]*node) (*node, error) {
	n := &node{
		name: field.Name(), definition: parent.definition, repetition: parent.repetition,
		isRepeated: field.Repeated(), firstLeaf: len(*leaves),
	}
	if !field.Required() {
		n.definition++
	}
	if n.isRepeated {
		n.repetition++
	}
	if field.Leaf() {
		t, convert := columnType(field.Type())
		*leaves = append(*leaves, n)
		n.convert = convert
		n.scratch = rows.NewVector(t)
		n.endLeaf = len(*leaves)
		return n, nil
	}
	members := field.Fields()
	if _, isVariant := annotation(field.Type()).(*spec.VariantType); isVariant {
		return nil, errors.New("the type VARIANT cannot be read; have it written as JSON text")
	}
	if len(members) == 0 {
		return nil, errors.New("a group without fields cannot be read")
	}
	holdsItems := members[0].Repeated() && isCollection(field.Type())
	isOldItem := n.name == "array" || n.name == parent.name+"_tuple" // the names of a record that is itself the item
	holdsItem := n.isRepeated && parent.isWrapper && !isOldItem
	n.isWrapper = len(members) == 1 && (holdsItems || holdsItem)
	for _, member := range members {
		child, err := newNode(member, n, leaves)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	n.endLeaf = len(*leaves)
	return n, nil
}

// appendJSON takes the node's values from the front of its leaves.
func (n *node) appendJSON(dst []byte, leaves [][]parquet.Value) (_ []byte, err error) {
	if leaves[n.firstLeaf][0].DefinitionLevel() < n.definition {
		for leaf := n.firstLeaf; leaf < n.endLeaf; leaf++ {
			leaves[leaf] = leaves[leaf][1:]
		}
		if n.isRepeated {
			return append(dst, "[]"...), nil
		}
		return append(dst, "null"...), nil
	}
	if !n.isRepeated {
		return n.appendElement(dst, leaves)
	}
	for before := byte('['); ; before = ',' {
		if dst, err = n.appendElement(append(dst, before), leaves); err != nil {
			return nil, err
		}
		if rest := leaves[n.firstLeaf]; len(rest) == 0 || rest[0].RepetitionLevel() < n.repetition {
			return append(dst, ']'), nil
		}
	}
}

func (n *node) appendElement(dst []byte, leaves [][]parquet.Value) (_ []byte, err error) {
	switch {
	case n.convert != nil:
		n.scratch.Reset()
		if err := n.convert(n.scratch, &leaves[n.firstLeaf][0]); err != nil {
			return nil, err
		}
		leaves[n.firstLeaf] = leaves[n.firstLeaf][1:]
		return n.scratch.AppendJSON(dst, 0), nil
	case n.isWrapper:
		return n.children[0].appendJSON(dst, leaves)
	}
	before := byte('{')
	for _, child := range n.children {
		dst = append(rows.AppendJSONString(append(dst, before), []byte(child.name)), ':')
		before = ','
		if dst, err = child.appendJSON(dst, leaves); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}
