package avrofile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	maxDepth = 1000
	// maxRecordSize stops a few bytes of nulls or of long names from growing without bound.
	maxRecordSize = 256 << 20
	// mostEmptyValues bounds the values without bytes, such as nulls, in one block or one array.
	mostEmptyValues = 4 << 10
	// slotSize is the memory that a value takes in a column, beside its bytes.
	slotSize = 10
)

var (
	errCutOff   = errors.New("a value runs past the end of its block")
	errNumber   = errors.New("a number has too many bits")
	errLength   = errors.New("a length is negative")
	errChoice   = errors.New("a union or an enum has a choice that its schema lacks")
	errTooDeep  = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errTooLarge = fmt.Errorf("it would take more than %d MiB of memory", maxRecordSize>>20)
	errEmpty    = fmt.Errorf("a block or an array has more than %d values that take no bytes", mostEmptyValues)
)

var mapKey = &Type{Kind: String}

// checker finds the end of a value, and makes sure that a Cursor can read it.
type checker struct {
	data  []byte
	at    int
	depth int
	size  int64 // about the memory that the record's texts and the elements of its arrays will take
}

// record checks one of the file's values, and returns its size.
func (c *checker) record(root *Type) (int, error) {
	c.size = 0
	if root.Kind == Record {
		c.size = -int64(root.growth) // these names are those of the columns, so no row has them
	}
	err := c.value(root)
	return int(c.size), err
}

func (c *checker) value(t *Type) error {
	if t.Kind == Union {
		choice, err := c.choice(len(t.positions))
		if err != nil || t.positions[choice] < 0 {
			return err
		}
		t = t.Branches[t.positions[choice]] // which is never a union
	}
	c.size += int64(t.growth)
	switch t.Kind {
	case Null:
		return nil
	case Boolean:
		return c.pass(1)
	case Float:
		return c.pass(4)
	case Double:
		return c.pass(8)
	case Int:
		number, err := c.long()
		if number < math.MinInt32 || number > math.MaxInt32 {
			return errNumber
		}
		return err
	case Long:
		_, err := c.long()
		return err
	case Enum:
		_, err := c.choice(len(t.symbols))
		return err
	case Fixed:
		c.size += int64(t.Size)
		return c.pass(int64(t.Size))
	case Bytes, String:
		length, err := c.long()
		if err != nil {
			return err
		}
		c.size += length
		return c.pass(length)
	}
	return c.nested(t)
}

func (c *checker) nested(t *Type) (err error) {
	if c.depth == maxDepth {
		return errTooDeep
	}
	c.depth++
	if t.Kind == Record {
		err = c.fields(t)
	} else {
		err = c.elements(t)
	}
	c.depth--
	if err == nil && c.size > maxRecordSize {
		return errTooLarge
	}
	return err
}

func (c *checker) fields(t *Type) error {
	for i := range t.Fields {
		if err := c.value(t.Fields[i].Type); err != nil {
			return err
		}
	}
	return nil
}

// elements checks an array or a map.
func (c *checker) elements(t *Type) error {
	empty := 0
	for {
		count, err := c.count()
		if count == 0 || err != nil {
			return err
		}
		for range count {
			start := c.at
			if err := c.element(t); err != nil {
				return err
			}
			if c.at == start {
				empty++
			}
			if empty > mostEmptyValues {
				return errEmpty
			}
		}
	}
}

func (c *checker) element(container *Type) error {
	c.size += int64(container.leaves) * slotSize
	if container.Kind == Map {
		if err := c.value(mapKey); err != nil {
			return err
		}
	}
	return c.value(container.Element)
}

// count reads what Cursor.Items does.
func (c *checker) count() (int64, error) {
	count, err := c.long()
	if count >= 0 {
		return count, err
	}
	if count == math.MinInt64 {
		return 0, errNumber
	}
	_, err = c.long()
	return -count, err
}

func (c *checker) choice(choices int) (int, error) {
	choice, err := c.long()
	if err == nil && (choice < 0 || choice >= int64(choices)) {
		return 0, errChoice
	}
	return int(choice), err
}

func (c *checker) long() (int64, error) {
	number, size := binary.Varint(c.data[c.at:])
	switch {
	case size == 0:
		return 0, errCutOff
	case size < 0:
		return 0, errNumber
	}
	c.at += size
	return number, nil
}

func (c *checker) pass(size int64) error {
	switch {
	case size < 0:
		return errLength
	case size > int64(len(c.data)-c.at):
		return errCutOff
	}
	c.at += int(size)
	return nil
}
