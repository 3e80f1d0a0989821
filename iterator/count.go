package iterator

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/message"
)

// CountRecords counts the records in r: lines, unless a record option says
// otherwise. A last record needs no separator. Unit and Count are ignored.
func CountRecords(r io.Reader, options Options) (int64, error) {
	options.Unit = message.UnitRecords
	options.Count = 0
	options.RepeatHeader = 0
	rule, err := options.rule()
	if err != nil {
		return 0, err
	}
	if rule.framing.Format.HasWords() {
		return rule.countVariable(r)
	}
	rule.count = 1
	rule.maxBody = math.MaxInt64 / 2 // nothing is kept, so no record is too large
	s := newSplitter(rule, r, 0, unknownSize)
	defer s.window.release()
	for records := int64(1); ; records++ {
		c, err := s.next()
		switch {
		case err != nil:
			return 0, err
		case c.last && c.end == c.header.end:
			return 0, nil
		case c.last:
			return records, nil
		}
	}
}

// countPieces finds a file's number of pieces by the cheapest means that its
// rule allows. The rule that it returns cuts this file alike, and may be faster.
func countPieces(r rule, file io.ReaderAt, size int64) (total int64, faster rule, err error) {
	fitsDefaultSize := r.count == 0 && size <= r.pieceSize
	fitsCount := size <= min(r.count*r.length, r.maxBody)
	if fitsDefaultSize || fitsCount {
		return 1, r, nil
	}
	settled, first, err := afterBOMOfFile(r, file, size)
	if err != nil {
		return 0, r, err
	}
	records := prescan{file: file, span: span{first, size}, blockSize: r.pieceSize / 4}
	// Characters of varying width can be counted as bytes if all of them are ASCII.
	decodesCharacters := r.text && r.matcher == nil && !r.isBytewise()
	if decodesCharacters && settled.charset.ASCIIIsSingleByte() {
		err = records.checkASCII()
		if err == nil {
			r.scanner = charset.Bytes
		} else if !errors.Is(err, errNotASCII) {
			return 0, r, err
		}
	}
	if r.isBytewise() {
		return r.countBytewise(size, first), r, nil
	}
	if r.count > 0 && settled.hasLocalSeparator() {
		found, err := records.countRecords(settled.matcher)
		// If a piece must be too large, cutting says which.
		total = max(1, divideUp(found-r.header, r.count))
		if err != nil || size/total <= r.maxBody {
			return total, r, err
		}
	}
	total, err = countByCutting(r, file, size)
	return total, r, err
}

// checkHasSeparator refuses a file that a wrong separator would put into memory whole.
func checkHasSeparator(r rule, file io.ReaderAt, size int64) error {
	if r.separator == nil || size <= largestUnseparated {
		return nil
	}
	r.count = 1
	r.header = 0
	s := newSplitter(r, io.NewSectionReader(file, 0, size+1), 0, size)
	defer s.window.release()
	c, err := s.next()
	if err == nil && c.lacksSeparator {
		return fmt.Errorf("the record separator %#q was never found in all %d bytes: %s", r.separator.Spelling, size, separatorAdvice())
	}
	return err
}

// afterBOMOfFile is rule.afterBOM for a file.
func afterBOMOfFile(r rule, file io.ReaderAt, size int64) (settled rule, first int64, err error) {
	if !r.readsBOM() {
		return r, 0, nil
	}
	head := make([]byte, min(size, charset.MaxCharSize))
	if _, err := file.ReadAt(head, 0); err != nil {
		return r, 0, explainEOF(err)
	}
	return r.afterBOM(head)
}

// countBytewise counts the pieces of a source whose first record is at offset first.
func (r *rule) countBytewise(size, first int64) int64 {
	inFirst := r.header + r.count
	inOthers := r.count
	lastSize := r.count * r.length
	if r.count == 0 {
		if size <= r.pieceSize {
			return 1
		}
		inFirst = max(r.header+1, (r.pieceSize-first)/r.length)
		inOthers = max(1, r.pieceSize/r.length)
		lastSize = max(r.length, r.pieceSize) // a short last record may fit where a whole one would not
	}
	rest := size - first - inFirst*r.length
	if rest <= 0 {
		return 1
	}
	return 2 + divideUp(rest-lastSize, inOthers*r.length)
}

func divideUp(amount, per int64) int64 {
	if amount <= 0 {
		return 0
	}
	return (amount-1)/per + 1
}

// countByCutting makes the cuts without keeping the bytes. Where it can, it
// reads only the end of each piece.
func countByCutting(r rule, file io.ReaderAt, size int64) (int64, error) {
	source := io.NewSectionReader(file, 0, size+1)
	s := newSplitter(r, source, 0, size)
	defer s.window.release()
	for total := int64(1); ; total++ {
		if total > 1 && r.count == 0 && s.rule.hasLocalSeparator() {
			if size-s.start <= r.pieceSize {
				return total, nil
			}
			found, err := s.probe(source)
			if err != nil {
				return 0, err
			}
			if found {
				continue
			}
		}
		if c, err := s.next(); err != nil || c.last {
			return total, err
		}
	}
}

// probe passes over a piece of the default size if a separator lies near its end.
func (s *splitter) probe(source io.Seeker) (found bool, err error) {
	start := s.start + int64(s.rule.probeStart(int(s.rule.pieceSize)))
	limit := s.start + s.rule.pieceSize
	if err := s.seek(source, start); err != nil {
		return false, err
	}
	if err := s.window.reach(start, limit); err != nil {
		return false, err
	}
	if size := s.rule.wholeRecords(s.window.from(start), int(limit-start)); size > 0 {
		s.start = start + int64(size)
		found = true
	}
	return found, s.seek(source, s.start)
}

func (s *splitter) seek(source io.Seeker, offset int64) error {
	s.window.restart(offset)
	_, err := source.Seek(offset, io.SeekStart)
	return err
}
