package avrofile

import (
	"errors"
	"fmt"
	"sync"
)

// block is a stored run of records. Its memory serves one block after another.
type block struct {
	expand codec // nil if the file is not compressed
	packed []byte
	plain  []byte
	count  int64

	opening sync.WaitGroup
	size    int64 // of all records, as the checker counts
	good    int64 // the records before the fault
	fault   error
}

// open expands a block of up to limit bytes, and checks its records.
func (b *block) open(root *Type, limit int) {
	b.size = 0
	b.good = 0
	defer func() { // a codec's library may panic on damage, and one file must not stop an agent
		if cause := recover(); cause != nil {
			b.fault = fmt.Errorf("%v", cause)
		}
	}()
	b.fault = b.unpack(limit)
	if b.fault == nil {
		b.fault = b.check(root)
	}
}

func (b *block) unpack(limit int) (err error) {
	if b.expand == nil {
		b.plain = b.packed
		return nil
	}
	b.plain, err = b.expand(b.plain, b.packed, limit)
	if err != nil && !errors.Is(err, errLargeBlock) {
		return fmt.Errorf("a block cannot be decompressed: %w", cutOff(err))
	}
	return err
}

func (b *block) check(root *Type) error {
	if b.count > int64(len(b.plain))+mostEmptyValues {
		return fmt.Errorf("a block of %d bytes claims to have %d records", len(b.plain), b.count)
	}
	check := checker{data: b.plain}
	for ; b.good < b.count; b.good++ {
		size, err := check.record(root)
		if err != nil {
			return err
		}
		b.size += int64(size)
	}
	if check.at < len(b.plain) {
		b.good = max(b.good-1, 0)
		return fmt.Errorf("a block has %d bytes after its last record", len(b.plain)-check.at)
	}
	return nil
}
