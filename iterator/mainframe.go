package iterator

import (
	"errors"
	"fmt"
	"io"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

// framing reads the record format, and refuses the options that contradict it.
func (o Options) framing() (f descriptor.Framing, err error) {
	if f.Format, err = descriptor.ParseFormat(o.RecordFormat); err != nil {
		return f, err
	}
	if f.Format.HasWords() {
		f.Kind, err = descriptor.ParseKind(o.RecordDescriptor)
	}
	switch {
	case !f.Format.HasWords() && o.RecordDescriptor != "":
		return f, fmt.Errorf("%s needs the %s variable or blocked", optionname.Of("record-descriptor"), optionname.Of("record-format"))
	case f.Format != "" && o.RecordSeparator != "":
		return f, fmt.Errorf("%s records have no separator: drop %s", f.Format, optionname.Of("record-separator"))
	case f.Format == descriptor.Fixed && o.RecordLength == 0:
		return f, fmt.Errorf("fixed records need their length in bytes: give %s", optionname.Of("record-length"))
	case f.Format.HasWords() && o.RecordLength != 0:
		return f, fmt.Errorf("%s records bring their own lengths: drop %s", f.Format, optionname.Of("record-length"))
	case f.Format == descriptor.Blocked && o.RepeatHeader != 0:
		return f, fmt.Errorf("a header cannot be taken out of its block: drop %s", optionname.Of("repeat-header"))
	}
	return f, err
}

// variableRule completes the rule for records that start with descriptor words.
func (o Options) variableRule(r rule) (rule, error) {
	r.scanner = nil
	r.variable = provenance.Records{Format: string(r.framing.Format), Descriptor: string(r.framing.Kind)}
	if o.Encoding != "" {
		c, err := charset.Lookup(o.Encoding)
		if err != nil {
			return r, err
		}
		r.variable.Encoding = c.Name
		return r, c.CheckRecords()
	}
	return r, nil
}

// wrongFormat marks what a descriptor.Scanner has found as the file's fault.
func (r *rule) wrongFormat(err error) error {
	if _, is := errors.AsType[*descriptor.Error](err); is {
		return fault.Errorf(fault.WrongRecordFormat, "it is not a file of %s records: %w", r.framing.Format, err)
	}
	return err
}

// head returns the start of the source, and whether that is all of it.
func (s *splitter) head() (head []byte, isAll bool, err error) {
	err = s.window.reach(0, descriptor.SampleSize+1)
	head = s.window.from(0)
	return head[:min(len(head), descriptor.SampleSize)], len(head) <= descriptor.SampleSize, err
}

// checkFixed refuses a source of some size that ends within a fixed record.
func (s *splitter) checkFixed(size int64) error {
	if s.rule.framing.Format != descriptor.Fixed || size == unknownSize || size%s.rule.length == 0 {
		return nil
	}
	cause := fmt.Sprintf("check %s, and that the file is whole and was transferred in binary", optionname.Of("record-length"))
	if s.start == 0 && s.window.base == 0 {
		head, isAll, err := s.head()
		if err != nil {
			return err
		}
		if framing, fits := descriptor.Guess(head, isAll); fits {
			cause = "the file fits " + framing.String()
		}
	}
	return fault.Errorf(fault.WrongRecordFormat, "it is not a file of fixed records of %d bytes, since %d of its %d bytes are left over: %s",
		s.rule.length, size%s.rule.length, size, cause)
}

// variableCut finds a piece of records that start with descriptor words.
func (s *splitter) variableCut() (c cut, err error) {
	c.start = s.start
	c.end = s.start
	if s.start == 0 {
		head, isAll, err := s.head()
		if err == nil {
			err = s.rule.framing.Check(head, isAll)
		}
		if err == nil {
			c.header.end, err = s.skipVariable(0, s.rule.header, noLimit)
		}
		if err != nil {
			return c, s.rule.wrongFormat(err)
		}
		c.end = c.header.end
	}
	c.end, err = s.skipVariable(c.end, max(s.rule.count, 1), noLimit)
	if err == nil && s.rule.count == 0 {
		c.end, err = s.skipVariable(c.end, noLimit, s.start+s.rule.pieceSize)
	}
	return c, s.rule.wrongFormat(err)
}

const noLimit = 1 << 62

// skipVariable passes over so many records, and on to the end of their block. It stops
// short at the last place before the offset limit where a piece may end.
func (s *splitter) skipVariable(end, records, limit int64) (int64, error) {
	scanner := s.rule.framing.NewScanner(end)
	for records > 0 || scanner.InBlock() {
		size, err := scanner.Skip(s.window.from(scanner.Offset()), s.window.atEOF)
		offset := scanner.Offset()
		switch {
		case err != nil:
			return 0, err
		case offset > limit:
			return end, nil
		case offset-s.start > s.rule.maxBody:
			return 0, s.rule.tooLarge(s.start, s.units)
		case offset-end > largestUnseparated:
			return 0, fault.Errorf(fault.WrongRecordFormat,
				"in the %d MiB from offset %d, no block ends where a record does, so no piece could hold whole ones: cut the file by bytes",
				largestUnseparated>>20, end)
		case size > 0:
			records--
			if !scanner.InBlock() {
				end = offset
			}
		case s.window.atEOF || s.window.end() >= limit:
			return end, nil
		default:
			want := s.window.end() + 1
			if limit != noLimit {
				want = limit
			}
			if err := s.window.read(end, want); err != nil {
				return 0, err
			}
		}
	}
	return end, nil
}

// countVariable counts records that start with descriptor words.
func (r *rule) countVariable(source io.Reader) (count int64, err error) {
	records, err := r.framing.NewReader(source)
	for err == nil {
		if _, err = records.Next(); err == nil {
			count++
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, by io.Reader's contract
		return count, nil
	}
	return 0, r.wrongFormat(err)
}
