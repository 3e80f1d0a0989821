package avrofile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

const markerSize = 16

// container reads a file's header, and its blocks as they are stored.
type container struct {
	content       *bufio.Reader
	schema, codec string
	marker        [markerSize]byte
}

func readHeader(content io.Reader) (*container, error) {
	c := &container{content: bufio.NewReaderSize(content, 64<<10), codec: "null"}
	var magic [len(Magic)]byte
	if _, err := io.ReadFull(c.content, magic[:]); err != nil {
		return nil, cutOff(err)
	}
	if !IsAvro(magic[:]) {
		return nil, fmt.Errorf("it starts with %q", magic)
	}
	if err := c.readMetadata(); err != nil {
		return nil, cutOff(err)
	}
	_, err := io.ReadFull(c.content, c.marker[:])
	return c, cutOff(err)
}

// readMetadata reads a map of bytes.
func (c *container) readMetadata() error {
	for {
		count, err := binary.ReadVarint(c.content)
		if count < 0 && err == nil {
			count = -count
			_, err = binary.ReadVarint(c.content)
		}
		if count == 0 || err != nil {
			return err
		}
		for range count {
			if err := c.readSetting(); err != nil {
				return err
			}
		}
	}
}

func (c *container) readSetting() error {
	key, err := c.readBytes(nil)
	if err != nil {
		return err
	}
	value, err := c.readBytes(nil)
	switch string(key) {
	case "avro.schema":
		c.schema = string(value)
	case "avro.codec":
		c.codec = string(value)
	}
	return err
}

// readBytes reads a length, and so many bytes into the memory of room.
func (c *container) readBytes(room []byte) ([]byte, error) {
	size, err := binary.ReadVarint(c.content)
	switch {
	case err != nil:
		return nil, err
	case size < 0:
		return nil, errLength
	case size > maxBlockSize:
		return nil, errLargeBlock
	}
	room = slices.Grow(room[:0], int(size))[:size]
	_, err = io.ReadFull(c.content, room)
	return room, err
}

// readBlock reads the next block that has records or bytes, or returns io.EOF at a clean end.
// Bytes without a count may be records whose count was damaged, so they are checked too.
func (c *container) readBlock(b *block) (err error) {
	for {
		if b.count, err = binary.ReadVarint(c.content); err != nil {
			return err
		}
		if b.count < 0 {
			return errLength
		}
		if b.packed, err = c.readBytes(b.packed); err != nil {
			return cutOff(err)
		}
		if err := c.readMarker(); err != nil {
			return cutOff(err)
		}
		if b.count > 0 || len(b.packed) > 0 {
			return nil
		}
	}
}

func (c *container) readMarker() error {
	marker, err := c.content.Peek(markerSize)
	if err != nil {
		return err
	}
	if !bytes.Equal(marker, c.marker[:]) {
		return errors.New("a block does not end with the file's sync marker")
	}
	_, err = c.content.Discard(markerSize)
	return err
}

// cutOff keeps an end in the wrong place from passing for a clean one.
func cutOff(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
