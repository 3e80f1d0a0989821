package copybook

import (
	"regexp"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/picture"
)

// A clause reads its own words into an entry.
type clause func(*parser, *entry) error

// clauseFor returns the clause that a word in upper case starts, or nil.
func clauseFor(word string) clause {
	switch word {
	case "PIC", "PICTURE":
		return (*parser).readPicture
	case "USAGE":
		return (*parser).readUsage
	case "SIGN", "LEADING", "TRAILING":
		return (*parser).readSign
	case "OCCURS":
		return (*parser).readOccurs
	case "DEPENDING":
		return (*parser).readDepending
	case "ASCENDING", "DESCENDING", "INDEXED":
		return (*parser).skipKeys
	case "REDEFINES":
		return (*parser).readRedefines
	case "RENAMES":
		return (*parser).readRenames
	case "VALUE", "VALUES":
		return (*parser).readValues
	case "SYNC", "SYNCHRONIZED", "SYNCHRONISED":
		return (*parser).readSync
	case "BLANK":
		return (*parser).readBlank
	case "DATE":
		return (*parser).skipDateFormat
	case "JUST", "JUSTIFIED", "IS", "EXTERNAL", "GLOBAL", "VOLATILE":
		return (*parser).skipWord
	}
	if _, found := usageOf(word); found {
		return (*parser).readUsage
	}
	return nil
}

// skipWord passes over a clause that does not change what a field's bytes mean.
func (p *parser) skipWord(*entry) error {
	p.take()
	p.skip("RIGHT")
	return nil
}

// skipDateFormat passes over a clause that tells a compiler where a date has its year.
func (p *parser) skipDateFormat(*entry) error {
	p.take()
	if !p.accept("FORMAT") {
		return errorAt(p.line, "DATE needs FORMAT")
	}
	p.skip("IS")
	p.take()
	return nil
}

func (p *parser) readPicture(e *entry) error {
	p.take()
	p.skip("IS")
	if e.Picture != "" {
		return errorAt(p.line, "the entry has two pictures; is a period missing?")
	}
	e.Picture = strings.ToUpper(p.take())
	if e.Picture == period {
		return errorAt(p.line, "PIC needs a picture, such as X(10)")
	}
	for strings.HasPrefix(p.peek(), "(") { // X (10)
		e.Picture += strings.ToUpper(p.take())
	}
	e.Picture = repeatPattern.ReplaceAllStringFunc(e.Picture, func(count string) string {
		if value, found := p.constants[fold(strings.Trim(count, "()"))]; found {
			return "(" + value + ")"
		}
		return count
	})
	return nil
}

var repeatPattern = regexp.MustCompile(`\([^()]+\)`)

// usage is what a word of the USAGE clause stands for. Some words bring a picture and a size.
type usage struct {
	name, picture string
	size          int
}

var usages = map[string]usage{
	"DISPLAY": {name: picture.Display}, "NATIONAL": {name: picture.National},
	"BINARY": {name: picture.Binary}, "COMP": {name: picture.Binary}, "COMP-0": {name: picture.Binary}, "COMP-4": {name: picture.Binary},
	"COMP-1": {name: picture.ShortFloat}, "FLOAT-SHORT": {name: picture.ShortFloat},
	"COMP-2": {name: picture.LongFloat}, "FLOAT-LONG": {name: picture.LongFloat},
	"COMP-3": {name: picture.Packed}, "PACKED-DECIMAL": {name: picture.Packed},
	"COMP-5": {name: picture.NativeBinary}, "COMP-6": {name: picture.BarePacked}, "COMP-X": {name: picture.TightBinary},

	"BINARY-CHAR":   {picture.NativeBinary, "S9(2)", 1},
	"BINARY-SHORT":  {picture.NativeBinary, "S9(4)", 2},
	"BINARY-LONG":   {picture.NativeBinary, "S9(9)", 4},
	"BINARY-DOUBLE": {picture.NativeBinary, "S9(18)", 8},
	"INDEX":         {picture.NativeBinary, "S9(9)", 4},
	"POINTER":       {picture.NativeBinary, "9(9)", 4},
}

func usageOf(word string) (usage, bool) {
	u, found := usages[strings.Replace(word, "COMPUTATIONAL", "COMP", 1)]
	return u, found
}

func (p *parser) readUsage(e *entry) error {
	p.skip("USAGE", "IS")
	word := strings.ToUpper(p.take())
	u, found := usageOf(word)
	switch {
	case !found:
		return errorAt(p.line, "the usage %.40s cannot be read; describe the field's bytes as FILLER PIC X", word)
	case e.Usage != "" || (u.picture != "" && e.Picture != ""):
		return errorAt(p.line, "%s does not go with the entry's other usage or its picture; is a period missing?", word)
	}
	e.Usage = u.name
	if u.picture == "" {
		return nil
	}
	e.Picture = u.picture
	e.size = u.size
	if !p.accept("SIGNED") && p.accept("UNSIGNED") {
		e.Picture = strings.TrimPrefix(e.Picture, "S")
	}
	return nil
}

func (p *parser) readSign(e *entry) error {
	p.skip("SIGN", "IS")
	e.Sign = strings.ToLower(p.take())
	if e.Sign != picture.Leading && e.Sign != picture.Trailing {
		return errorAt(p.line, "SIGN needs LEADING or TRAILING")
	}
	if p.accept("SEPARATE") {
		e.Sign += "-separate"
		p.skip("CHARACTER")
	}
	return nil
}

// readOccurs keeps only the most entries, since files often have fewer than the least.
func (p *parser) readOccurs(e *entry) (err error) {
	p.take()
	e.occurs, err = p.readCount()
	if err == nil && p.accept("TO") {
		e.occurs, err = p.readCount()
	}
	if err == nil && e.occurs == 0 {
		err = errorAt(p.line, "OCCURS needs room for one entry at least")
	}
	p.skip("TIMES")
	return err
}

func (p *parser) readDepending(e *entry) (err error) {
	p.skip("DEPENDING", "ON")
	if e.occurs == 0 {
		return errorAt(p.line, "DEPENDING ON needs an OCCURS before it")
	}
	e.dependingOn, err = p.readReference("DEPENDING ON")
	return err
}

func (p *parser) skipKeys(*entry) error {
	p.take()
	p.skip("KEY", "IS", "BY")
	for isName(p.peek()) {
		p.take()
	}
	return nil
}

func (p *parser) readRedefines(e *entry) (err error) {
	p.take()
	e.redefines, err = p.readName("REDEFINES")
	return err
}

func (p *parser) readRenames(e *entry) error {
	p.take()
	for len(e.renames) == 0 || p.accept("THRU", "THROUGH") {
		renamed, err := p.readReference("RENAMES")
		if err != nil {
			return err
		}
		e.renames = append(e.renames, renamed)
	}
	return nil
}

func (p *parser) readSync(e *entry) error {
	p.take()
	p.accept("LEFT", "RIGHT")
	e.isSynchronized = true
	return nil
}

func (p *parser) readBlank(e *entry) error {
	p.skip("BLANK", "WHEN")
	e.BlankWhenZero = true
	if !p.accept("ZERO", "ZEROS", "ZEROES") {
		return errorAt(p.line, "BLANK needs WHEN ZERO")
	}
	return nil
}

var literalPattern = regexp.MustCompile(`(?i)^([XNZG]|NX)?['"]|^[-+]?[\d.,]*\d(E[-+]?\d+)?$|^(ZERO(S|ES)?|(SPACE|QUOTE|NULL|(LOW|HIGH)-VALUE)S?)$`)

// readValues reads one literal, or for a level 88 several, and ranges of them.
func (p *parser) readValues(e *entry) (err error) {
	p.take()
	p.accept("IS", "ARE")
	for len(e.values) == 0 || (e.level == conditionLevel && p.isAtLiteral()) {
		var r valueRange
		r.from, err = p.readLiteral()
		if err == nil && p.accept("THRU", "THROUGH") {
			r.to, err = p.readLiteral()
		}
		if err != nil {
			return err
		}
		e.values = append(e.values, r)
	}
	p.skip("WHEN", "SET", "TO")
	if p.accept("FALSE") {
		p.skip("IS")
		_, err = p.readLiteral()
	}
	return err
}

func (p *parser) isAtLiteral() bool { return p.peek() == "ALL" || literalPattern.MatchString(p.peek()) }

// readLiteral returns a literal as it is written, with any ALL in front.
func (p *parser) readLiteral() (literal string, err error) {
	if p.accept("ALL") {
		literal = "ALL "
	}
	word := p.take()
	if value, found := p.constants[fold(word)]; found {
		word = value
	}
	if !literalPattern.MatchString(word) {
		return "", errorAt(p.line, "VALUE needs a literal, and not %.40q", word)
	}
	return literal + word, nil
}
