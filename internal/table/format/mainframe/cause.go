package mainframe

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
)

// refuse returns the fault of a file that does not fit its schema, with the
// cause that the start of the file points to, or else a general one.
func (t *source) refuse(general, problem string, args ...any) error {
	cause := cmp.Or(t.unexpectedDescriptors(), t.otherEncoding(t.head), t.unexpectedLineEnds(), t.otherLength(), general)
	return rows.Refusef("%s; %s", fmt.Sprintf(problem, args...), cause)
}

// wrongLayout is the general cause of records that do not fit.
func (t *source) wrongLayout() string {
	cause := "check that the copybook is this file's, and that the file was transferred in binary"
	varies := func(recordType schema.RecordType) bool {
		return slices.ContainsFunc(recordType.Columns, schema.Column.Varies)
	}
	if t.isFixed() && (len(t.types) > 1 || slices.ContainsFunc(t.types, varies)) {
		cause += "; if its records vary in length, they have lost their descriptor words, which FTP keeps after quote site rdw"
	}
	return cause
}

func descriptorAdvice(framing descriptor.Framing) string {
	advice := "its records start with descriptor words: give it the record-format " + string(framing.Format)
	if framing.Kind != descriptor.ZOS {
		advice += " and the record-descriptor " + string(framing.Kind)
	}
	return advice
}

func (t *source) unexpectedDescriptors() string {
	framing, isFramed := descriptor.Guess(t.head, t.isAllInHead)
	if !isFramed || framing == t.schema.Framing() {
		return ""
	}
	return descriptorAdvice(framing)
}

// The kinds of byte. Those of a blank, a digit or a letter differ between ASCII and EBCDIC.
const (
	otherByte = iota
	zeroByte
	asciiSpace
	asciiDigit
	asciiLetter
	ebcdicSpace
	ebcdicDigit
	ebcdicLetter
)

var byteKinds = func() (kinds [256]byte) {
	for kind, ranges := range map[byte]string{
		zeroByte: "\x00\x00", asciiSpace: "  ", asciiDigit: "09", asciiLetter: "AZaz", ebcdicSpace: "\x40\x40", ebcdicDigit: "\xf0\xf9",
		ebcdicLetter: "\x81\x89\x91\x99\xa2\xa9\xc1\xc9\xd1\xd9\xe2\xe9",
	} {
		for bounds := range slices.Chunk([]byte(ranges), 2) {
			for b := int(bounds[0]); b <= int(bounds[1]); b++ {
				kinds[b] = kind
			}
		}
	}
	return kinds
}()

// otherEncoding tells if most of a text is blanks, digits and letters of ASCII where EBCDIC is expected, or the reverse.
func (t *source) otherEncoding(text []byte) string {
	var counts [ebcdicLetter + 1]int
	for _, b := range text {
		counts[byteKinds[b]]++
	}
	ascii := counts[asciiSpace] + counts[asciiDigit] + counts[asciiLetter]
	ebcdic := counts[ebcdicSpace] + counts[ebcdicDigit] + counts[ebcdicLetter]
	// Other scripts have letters in the same bytes, so it takes blanks or digits to tell.
	isASCII := 2*ascii > len(text)-counts[zeroByte] && ascii > 4*ebcdic && counts[asciiSpace]+counts[asciiDigit] > counts[ebcdicSpace]
	isEBCDIC := 2*ebcdic > len(text)-counts[zeroByte] && ebcdic > 4*ascii && counts[ebcdicSpace] > counts[asciiSpace]
	isAllEBCDIC := ebcdic > 0 && ebcdic == len(text)-counts[zeroByte] && t.machine.Charset.IsSingleByte()
	switch name := t.machine.Charset.Name; {
	case t.machine.Charset.EBCDIC && isASCII:
		return fmt.Sprintf("its text is in ASCII, but it is read as %s: give its encoding, such as ISO-8859-1; "+
			"if a transfer has converted it, any packed and binary fields are damaged, so transfer it again in binary", name)
	case !t.machine.Charset.EBCDIC && (isEBCDIC || isAllEBCDIC):
		return fmt.Sprintf("its text is in EBCDIC, but it is read as %s: give its code page as the encoding, such as IBM037", name)
	}
	return ""
}

// nationalLetter matches how IBM037 shows the letters of other code pages: as a sign within
// a word, such as the ü of IBM273 in M}ller, or as a run of signs and accents, as for Cyrillic.
var nationalLetter = regexp.MustCompile(`\pL[{}~¢¦]\pL|[\x{A1}-\x{FF}]{4}`)

// otherCodePage returns a text of some fields that does not look as if it were in IBM037, or nil.
// It passes over branches, whose bytes may be anything.
func otherCodePage(fields []*field) []byte {
	for _, f := range fields {
		if text := otherCodePage(f.entry); text != nil {
			return text
		}
		values := f.vector
		if f.isText && f.occurs > 0 {
			values = values.Elements()
		}
		for slot := 0; f.isText && values.Kind == rows.String && slot < values.Len(); slot++ {
			if nationalLetter.Match(values.Text(slot)) {
				return values.Text(slot)
			}
		}
	}
	return nil
}

// unexpectedLineEnds tells if a file of fixed records has a line end after each, or sooner.
func (t *source) unexpectedLineEnds() string {
	const enough = 20
	rest := bytes.TrimSuffix(t.head, []byte{0x1A})
	lines := 0
	for ; len(rest) > 0 && lines < enough; lines++ {
		end := t.lineEnd(rest)
		if end < 0 || end > t.schema.RecordLength+1 {
			return ""
		}
		rest = rest[end+1:]
	}
	if !t.isFixed() || lines == 0 {
		return ""
	}
	return "its records end as lines do: give it the record-format lines"
}

// otherLength tells if the kinds of a file's bytes repeat at another distance than the record-length.
func (t *source) otherLength() string {
	found := t.likeliestLength()
	if found == t.schema.RecordLength {
		return ""
	}
	return fmt.Sprintf("its records seem to have %d bytes, and not %d: check that the copybook is this file's, or give a schema that record-length",
		found, t.schema.RecordLength)
}

// likeliestLength returns the record-length, unless another suits the start of the file clearly better.
func (t *source) likeliestLength() int {
	const longest, clearLead, least = 32 << 10, 1.1, 0.6
	stated := t.schema.RecordLength
	if !t.isFixed() {
		return stated
	}
	best := stated
	bestLikeness := t.likeness(stated) * clearLead
	for length := max(stated/4, 2); length <= min(4*stated+256, longest, len(t.head)/2); length++ {
		if t.isAllInHead && len(t.head)%length != 0 {
			continue
		}
		likeness := t.likeness(length)
		isMultiple := best != stated && length%best == 0 && likeness < bestLikeness*clearLead
		if likeness > bestLikeness && !isMultiple {
			best = length
			bestLikeness = likeness
		}
	}
	if bestLikeness < least {
		return stated
	}
	return best
}

// hasOtherLength reports whether the records surely have another length. Text fits any copybook, so no bad row shows that.
func (t *source) hasOtherLength() bool {
	const fewestRecords, usualLikeness, clearFactor = 10, 0.75, 2.5
	stated := t.schema.RecordLength
	if len(t.head) < fewestRecords*stated || t.likeness(stated) > usualLikeness {
		return false
	}
	// Within a record the entries of a list repeat, so the distance must reach into the next one.
	found := t.likeliestLength()
	distance := (stated + found - 1) / found * found
	// Records of several types repeat at a multiple of their length.
	below := distance / stated * stated
	byStated := max(t.likeness(below), t.likeness(below+stated))
	return 1-byStated > clearFactor*(1-t.likeness(distance))
}

// likeness returns the share of bytes whose kind comes again at a distance.
func (t *source) likeness(distance int) float64 {
	const enough = 8 << 10
	count := min(len(t.head)-distance, enough)
	same := 0
	for at := range count {
		if byteKinds[t.head[at]] == byteKinds[t.head[at+distance]] {
			same++
		}
	}
	return float64(same) / float64(max(count, 1))
}
