// Package iterator cuts a file or a stream into pieces. It knows no queue.
//
// Call [Open] for a file or [New] for any reader, call [Iterator.Next] until it
// returns [io.EOF], then [Iterator.Close]. The zero [Options] cut by bytes into
// pieces of [DefaultPieceSize]; a separator, a record length or a record format
// cuts between records instead. Bodies are the source's own bytes, in any encoding, and the
// same bytes and options always give the same pieces.
//
// Reading and the whole-file checksum run a few pieces ahead of the caller, in
// buffers that are reused: a piece is valid only until the next call of Next.
//
// A file that changes while it is read fails with [ErrSourceChanged] before its
// last piece, so no receiver lands a mix. A stream that broke off can go on
// from an [Iterator.Checkpoint] with [Resume].
package iterator

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/message"
)

// DefaultPieceSize is the size of a piece when Options.Count is 0.
const DefaultPieceSize = 1 << 20

// ErrSourceChanged marks a source that changed while it was read.
var ErrSourceChanged = errors.New("the source changed while it was read")

// suspiciousRecordSize is where a source of one record suggests a wrong separator.
const suspiciousRecordSize = 64 << 10

// Iterator yields the pieces of one transfer. Only Close may be called
// concurrently with its other methods.
type Iterator struct {
	rule     rule
	template message.Piece
	warn     func(string)
	file     *sourceFile // nil for a stream
	pipeline *pipeline

	progress progress
	piece    message.Piece
	joined   []byte // the repeated header and a piece's own bytes
	err      error
}

// New cuts a stream. TotalPieceCount is 0 until the last piece, unless
// Template.FileSize is set and the cut is by bytes or by binary records of fixed
// length. A stream of another size than Template.FileSize fails with
// [ErrSourceChanged], and one that goes on for over 32 MiB without its record separator
// fails too. The iterator does not close r.
func New(r io.Reader, options Options) (*Iterator, error) {
	rule, err := options.rule()
	if err != nil {
		return nil, err
	}
	it := newIterator(rule, options)
	if size := it.template.FileSize; size != nil && !rule.text && rule.isBytewise() {
		it.progress.Total = rule.countBytewise(*size, 0)
	}
	return it, it.readFrom(r)
}

func newIterator(rule rule, options Options) *Iterator {
	template := withIdentity(options.Template)
	rule.describe(&template)
	return &Iterator{rule: rule, template: template, warn: options.Warn}
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // SourceHost is optional
	return name
})

func withIdentity(p message.Piece) message.Piece {
	p.Extra = maps.Clone(p.Extra)
	if p.FileSize != nil {
		p.FileSize = new(*p.FileSize)
	}
	if p.TargetName == "" {
		p.TargetName = path.Base(p.SourceName)
		if p.TargetName == "." || p.TargetName == "/" {
			p.TargetName = "stream"
		}
	}
	if p.SourceHost == "" {
		p.SourceHost = hostname()
	}
	if p.StartTime.IsZero() {
		p.StartTime = time.Now().UTC()
	}
	if p.TransferID == "" {
		p.TransferID = p.NewTransferID()
	}
	return p
}

// readFrom takes the source from the offset that the iterator has reached.
func (it *Iterator) readFrom(r io.Reader) (err error) {
	size := int64(unknownSize)
	if it.template.FileSize != nil {
		size = *it.template.FileSize
	}
	s := newSplitter(it.rule, r, it.progress.Offset, size)
	s.isUncounted = it.progress.Total == 0
	it.pipeline, err = newPipeline(s, it.progress.Digest)
	return err
}

// Total returns the number of pieces, or 0 while it is unknown.
func (it *Iterator) Total() int64 { return it.progress.Total }

// Next returns the next piece, or [io.EOF] after the last. An empty source is
// one empty piece. The piece and its body are the caller's to read and change
// until the next call. An error is final.
func (it *Iterator) Next() (*message.Piece, error) {
	if it.err == nil {
		it.err = it.advance()
	}
	if it.err != nil {
		return nil, it.err
	}
	return &it.piece, nil
}

// Close releases the file and stops reading ahead. It does not wait for a read
// that is blocked, and it makes a Next that is waiting return [fs.ErrClosed].
func (it *Iterator) Close() error {
	it.pipeline.stop()
	if it.file == nil {
		return nil
	}
	if err := it.file.Close(); !errors.Is(err, fs.ErrClosed) {
		return err
	}
	return nil
}

func (it *Iterator) advance() error {
	if it.progress.isComplete() {
		it.pipeline.hold(nil)
		return io.EOF
	}
	c := it.pipeline.next()
	if c.err != nil {
		return c.err
	}
	if err := it.checkUnchanged(c); err != nil {
		return err
	}
	if err := it.build(c); err != nil {
		return err
	}
	it.warnOfMissingSeparator(c)
	it.progress.record(c)
	return nil
}

func (it *Iterator) checkUnchanged(c chunk) error {
	if it.file != nil {
		if err := it.file.checkUnchanged(); err != nil {
			return err
		}
	}
	total := it.progress.Total
	shouldBeLast := it.progress.Pieces+1 == total
	if total != 0 && c.last != shouldBeLast {
		return fmt.Errorf("%w: it no longer has %d pieces", ErrSourceChanged, total)
	}
	if len(c.body) == 0 && it.progress.Pieces > 0 {
		return fmt.Errorf("%w: it now ends after %d bytes", ErrSourceChanged, c.end)
	}
	return nil
}

func (it *Iterator) build(c chunk) error {
	it.piece = it.template
	p := &it.piece
	p.Extra = maps.Clone(p.Extra)
	p.PieceNumber = it.progress.Pieces + 1
	p.TotalPieceCount = it.progress.Total
	p.Body = c.body
	p.Checksum = c.checksum
	if p.SourceEncoding != "" {
		p.SourceEncoding = c.encoding
	}
	if p.FileSize != nil {
		p.FileSize = new(*p.FileSize)
	}
	if c.last {
		p.TotalPieceCount = p.PieceNumber
		p.Priority = 1
		p.FileSize = new(c.end)
	}
	if header := it.progress.Header; len(header) > 0 {
		if int64(len(header)+len(c.body)) > it.rule.maxBody {
			return fmt.Errorf("piece %d and the repeated header exceed the limit of %s a piece: lower %s or %s",
				p.PieceNumber, it.rule.maxBodyText(), optionname.Of("count"), optionname.Of("repeat-header"))
		}
		it.joined = append(append(it.joined[:0], header...), c.body...)
		p.Body = it.joined
		p.RepeatedHeaderSize = int64(len(header))
	}
	p.PieceHash = message.HashBody(p.Body)
	return nil
}

func (it *Iterator) warnOfMissingSeparator(c chunk) {
	if it.warn != nil && c.lacksSeparator && len(c.body) >= suspiciousRecordSize {
		it.warn(fmt.Sprintf("the record separator %#q was never found, so all %d bytes go as one record: %s",
			it.rule.separator.Spelling, len(c.body), separatorAdvice()))
	}
}
