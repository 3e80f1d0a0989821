package transmit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/delta"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/message"
)

// Whole returns a new transfer that carries a delta's file whole, and tells the receiver to drop the
// delta. It is the same version, so it has the same StartTime and serial number.
func (x *Transmitter) Whole(t *sendstate.Transfer) *sendstate.Transfer {
	template := *t.Template
	template.FileInfo = abandoning(template.FileInfo, t.ID)
	template.TransferID = x.keys.NewTransferID(&message.Piece{SourceName: t.ID})
	whole := &sendstate.Transfer{ID: template.TransferID, Series: t.Series, Run: t.Run, Stage: sendstate.Sending, Record: t.Record}
	whole.Template = &template
	whole.Delta = nil
	whole.Checksum = t.Delta.Checksum
	whole.Due = t.Due
	return whole
}

// abandoning returns a FileInfo that names one transfer as abandoned, in place of any others.
func abandoning(fileInfo, id string) string {
	var piece message.Piece
	provenance.Facts{Abandons: id}.AddTo(&piece)
	merged := map[string]string{}
	// Both are objects of strings that we made, or the first is empty.
	_ = json.Unmarshal([]byte(fileInfo), &merged)
	_ = json.Unmarshal([]byte(piece.FileInfo), &merged)
	encoded, _ := json.Marshal(merged)
	return string(encoded)
}

// deltaSource cuts a delta by bytes.
type deltaSource struct {
	head      message.Piece
	reader    *delta.Reader
	size      int64
	pieceSize int64
	number    int64 // of the last piece that was returned or skipped
	buffer    []byte
}

// openDelta is open for a delta. It starts at the first wanted piece.
func (x *Transmitter) openDelta(ctx context.Context, p Pass) (pieceSource, func(), error) {
	t := p.Transfer
	s, err := newDeltaSource(p)
	if err != nil {
		return nil, nil, err
	}
	recipe, err := os.Open(x.Deltas.Path(t.ID, sendstate.Recipe))
	if err != nil {
		return nil, nil, asChanged(err)
	}
	stored := &storeReader{ctx: ctx, store: p.Origin.Store, object: t.File.Object}
	release := func() {
		_ = recipe.Close() // it was only read
		stored.close()
	}
	var source io.ReaderAt = stored
	if p.Origin.Store == nil {
		source = p.Origin.Copy
	}
	s.number = min(p.Wanted[0].First, s.head.TotalPieceCount) - 1
	if s.reader, err = delta.NewReader(recipe, source); err == nil {
		err = s.reader.Skip(s.number * s.pieceSize)
	}
	if err != nil {
		release()
		return nil, nil, asChanged(err)
	}
	return s, release, nil
}

// asChanged has a delta that can no longer be made given up, as if its source had changed.
func asChanged(err error) error {
	return fmt.Errorf("%w, or the recipe of its delta is lost: %w", store.ErrChanged, err)
}

func newDeltaSource(p Pass) (*deltaSource, error) {
	// The pieces describe the source as those of the whole file would. An empty one shows how.
	options := p.Transfer.Options()
	options.Template.FileSize = nil
	p.Follows.AddTo(&options.Template)
	empty, err := iterator.New(strings.NewReader(""), options)
	if err != nil {
		return nil, err
	}
	defer empty.Close()
	head, err := empty.Next()
	if err != nil {
		return nil, err
	}
	d := p.Transfer.Delta
	s := &deltaSource{head: *head, size: d.Size, pieceSize: iterator.DefaultPieceSize}
	if head.TransferUnitType == message.UnitBytes {
		s.pieceSize = head.TransferUnitCount
	}
	s.buffer = make([]byte, min(s.pieceSize, s.size))
	s.head.FormatVersion = message.ExtendedFormatVersion
	s.head.Delta = d.Base
	s.head.TotalPieceCount = (s.size + s.pieceSize - 1) / s.pieceSize
	s.head.FileSize = &d.FileSize
	s.head.Checksum = d.Checksum
	s.head.SourceEncoding = d.Encoding
	s.head.Priority = 0
	return s, nil
}

func (s *deltaSource) Next() (*message.Piece, error) {
	if s.number == s.head.TotalPieceCount {
		return nil, io.EOF
	}
	body := s.buffer[:min(s.pieceSize, s.size-s.number*s.pieceSize)]
	_, err := io.ReadFull(s.reader, body)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, delta.ErrBadRecipe) {
		return nil, asChanged(io.ErrUnexpectedEOF)
	} else if err != nil {
		return nil, err
	}
	s.number++
	piece := s.head
	piece.Extra = maps.Clone(piece.Extra)
	piece.PieceNumber = s.number
	piece.Body = body
	piece.PieceHash = message.HashBody(body)
	if piece.IsLast() {
		piece.Priority = 1
	}
	return &piece, nil
}

// Checkpoint returns none, since the recipe leads to any piece.
func (*deltaSource) Checkpoint() []byte { return nil }

// Reading past this many bytes costs less than opening a file again.
const longestPassedOver = 256 << 10

// storeReader reads parts of a file in a store, mostly in order.
type storeReader struct {
	ctx     context.Context
	store   store.Store
	object  store.Object
	content io.ReadCloser
	offset  int64
}

func (r *storeReader) ReadAt(buffer []byte, offset int64) (int, error) {
	if err := r.moveTo(offset); err != nil {
		return 0, err
	}
	count, err := io.ReadFull(r.content, buffer)
	r.offset = offset + int64(count)
	return count, err
}

func (r *storeReader) moveTo(offset int64) error {
	if gap := offset - r.offset; r.content != nil && gap >= 0 && gap <= longestPassedOver {
		_, err := io.CopyN(io.Discard, r.content, gap)
		return err
	}
	r.close()
	content, err := r.store.Open(r.ctx, r.object, offset)
	if err == nil {
		r.content = content
	}
	return err
}

func (r *storeReader) close() {
	if r.content != nil {
		_ = r.content.Close() // it was only read
		r.content = nil
	}
}
