package descriptor

import (
	"errors"
	"fmt"
)

// SampleSize is how much of a file's start Check and Guess should get. It holds three records of any length.
const SampleSize = 256 << 10

// Check reads the start of a file, and refuses one that is framed otherwise. Its *Error
// names the settings that would fit, if any do. atEOF says that head is all of the file.
func (f Framing) Check(head []byte, atEOF bool) error {
	records, err := f.count(head, atEOF)
	// A block's word looks like a record's, so each block would pass for one record.
	if err == nil && f.Format == Variable && (Framing{Blocked, f.Kind}).fits(head, atEOF) {
		return &Error{Problem: "starts a block of records, and not a record", Cause: "give the record format blocked"}
	}
	found, isBad := errors.AsType[*Error](err)
	if !isBad {
		return err
	}
	if other, fits := Guess(head, atEOF); fits {
		found.Cause = "the file fits " + other.String()
	} else if records == 0 {
		found.Cause = "either the records have a fixed length, or the file was transferred without its descriptor words, " +
			"which FTP from z/OS keeps only in binary mode and after QUOTE SITE RDW"
	}
	return found
}

// Guess returns the framing that the start of a file fits, if there is one.
func Guess(head []byte, atEOF bool) (Framing, bool) {
	for _, kind := range kinds {
		for _, format := range []Format{Blocked, Variable} {
			if framing := (Framing{format, kind}); framing.fits(head, atEOF) {
				return framing, true
			}
		}
	}
	return Framing{}, false
}

// String names the settings for this framing.
func (f Framing) String() string {
	return fmt.Sprintf("the record format %s with the record descriptor %s", f.Format, f.Kind)
}

// fits reports whether head is framed so, and has more to show for it than one word, or zeros.
func (f Framing) fits(head []byte, atEOF bool) bool {
	records, err := f.count(head, atEOF)
	return err == nil && (records > 1 || (atEOF && records == 1))
}

// count returns how many records that are not empty come before the end of head, or an error.
func (f Framing) count(head []byte, atEOF bool) (records int, err error) {
	scanner := f.NewScanner(0)
	for {
		record, err := scanner.scan(head, atEOF)
		if record.Size == 0 {
			return records, err
		}
		if record.End > record.Start {
			records++
		}
		head = head[record.Size:]
	}
}
