package iterator

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
)

const checkpointVersion = 1

var errBadCheckpoint = errors.New("the checkpoint cannot be used")

// progress is the state after the last piece that was returned.
type progress struct {
	Pieces   int64  `json:"pieces"`
	Total    int64  `json:"total"`
	Offset   int64  `json:"offset"`
	Encoding string `json:"encoding,omitempty"` // with its byte order settled
	Header   []byte `json:"header,omitempty"`
	Digest   []byte `json:"digest,omitempty"`
}

func (p *progress) isComplete() bool { return p.Pieces > 0 && p.Pieces == p.Total }

func (p *progress) record(c chunk) {
	p.Pieces++
	p.Offset = c.end
	p.Encoding = c.encoding
	p.Digest = c.digest
	if c.last {
		p.Total = p.Pieces
	} else if c.header.end > c.header.start {
		p.Header = bytes.Clone(c.body[c.header.start:c.header.end])
	}
}

type checkpoint struct {
	Version    int       `json:"version"`
	TransferID string    `json:"transferId"`
	StartTime  time.Time `json:"startTime"`
	FileSize   *int64    `json:"fileSize,omitempty"`
	Cutting    cutting   `json:"cutting"`
	progress
}

// cutting is all that decides where the cuts fall and what the checksum is.
type cutting struct {
	Records    bool              `json:"records"`
	Count      int64             `json:"count"`
	Length     int64             `json:"length"`
	Separator  string            `json:"separator"`
	Encoding   string            `json:"encoding"`
	Binary     bool              `json:"binary"`
	Header     int64             `json:"header"`
	PieceSize  int64             `json:"pieceSize"`
	Algorithm  string            `json:"algorithm"`
	Format     descriptor.Format `json:"format,omitempty"`
	Descriptor descriptor.Kind   `json:"descriptor,omitempty"`
}

func (it *Iterator) cutting() cutting {
	r := &it.rule
	p := &it.template
	return cutting{
		Records: r.records, Count: r.count, Length: r.length, Binary: r.binary, Header: r.header, PieceSize: r.pieceSize,
		Separator: p.SourceRecordSeparator, Encoding: p.SourceEncoding, Algorithm: p.ChecksumAlgorithm,
		Format: r.framing.Format, Descriptor: r.framing.Kind,
	}
}

// Checkpoint returns the state after the piece that Next returned last, for
// [Resume]. It is nil with a MURMUR3 checksum, whose state cannot be saved.
// It holds the repeated header and up to 1 KiB of the last bytes read: store it as privately as the source.
func (it *Iterator) Checkpoint() []byte {
	if _, canSave := it.pipeline.digest.(encoding.BinaryMarshaler); !canSave {
		return nil
	}
	p := &it.template
	state, err := json.Marshal(checkpoint{checkpointVersion, p.TransferID, p.StartTime, p.FileSize, it.cutting(), it.progress})
	if err != nil { // a StartTime that RFC 3339 cannot spell
		return nil
	}
	return state
}

// CheckpointOffset returns how many of the source's bytes a checkpoint has behind it.
func CheckpointOffset(state []byte) (int64, error) {
	saved, err := parseCheckpoint(state)
	return saved.Offset, err
}

// Resume goes on with the piece after a checkpoint. r must be at the source's
// [CheckpointOffset], and the options must cut as before. The TransferID,
// StartTime and FileSize are the checkpoint's. It is for the caller to make sure
// that the source is unchanged.
func Resume(r io.Reader, options Options, state []byte) (*Iterator, error) {
	saved, err := parseCheckpoint(state)
	if err != nil {
		return nil, err
	}
	rule, err := options.rule()
	if err != nil {
		return nil, err
	}
	it := newIterator(rule, options)
	if err := saved.checkFits(it, options.Template.TransferID); err != nil {
		return nil, err
	}
	it.template.TransferID = saved.TransferID
	it.template.StartTime = saved.StartTime
	it.progress = saved.progress
	if saved.FileSize != nil {
		it.template.FileSize = saved.FileSize
	}
	if saved.Pieces > 0 && rule.readsBOM() {
		settled, err := charset.Lookup(saved.Encoding)
		if err == nil {
			it.rule, err = rule.in(settled)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errBadCheckpoint, err)
		}
	}
	if err := it.readFrom(r); err != nil {
		return nil, err
	}
	return it, nil
}

func parseCheckpoint(state []byte) (saved checkpoint, err error) {
	err = json.Unmarshal(state, &saved)
	switch {
	case saved.Version > checkpointVersion:
		err = fmt.Errorf("it has version %d, and this Piecewise reads up to %d", saved.Version, checkpointVersion)
	case err == nil && !saved.isConsistent():
		err = errors.New("it is damaged")
	}
	if err != nil {
		return checkpoint{}, fmt.Errorf("%w: %w", errBadCheckpoint, err)
	}
	return saved, nil
}

func (c *checkpoint) isConsistent() bool {
	isPastTotal := c.Total != 0 && c.Pieces > c.Total
	isPastEnd := c.FileSize != nil && c.Offset > *c.FileSize
	switch {
	case c.Version < 1, c.Offset < 0, c.Pieces < 0, isPastTotal, isPastEnd:
		return false
	case c.isComplete():
		return true
	case c.Pieces == 0:
		return c.Offset == 0 && len(c.Digest) == 0
	}
	return c.Offset > 0 && len(c.Digest) > 0
}

func (c *checkpoint) checkFits(it *Iterator, transferID string) error {
	size := it.template.FileSize
	switch {
	case c.Cutting != it.cutting():
		return fmt.Errorf("%w: it was made with other options, %+v", errBadCheckpoint, c.Cutting)
	case transferID != "" && transferID != c.TransferID:
		return fmt.Errorf("%w: it belongs to transfer %.40q", errBadCheckpoint, c.TransferID)
	case size != nil && !c.fitsSize(*size):
		return fmt.Errorf("%w: it now has %d bytes", ErrSourceChanged, *size)
	}
	return nil
}

// fitsSize reports whether the checkpoint can be of a source of this size.
func (c *checkpoint) fitsSize(size int64) bool {
	if c.FileSize != nil && *c.FileSize != size {
		return false
	}
	return size >= c.Offset
}
