package copybook

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// The levels that are no part of a record's tree.
const (
	renamesLevel    = 66
	standaloneLevel = 77
	constantLevel   = 78
	conditionLevel  = 88
	deepestLevel    = 49
)

// An entry is what a copybook says from a level number to the next period.
type entry struct {
	line, level int
	name        string // empty for a filler
	picture.Clauses
	size           int // of a usage that has its own, such as BINARY-CHAR
	isSynchronized bool
	redefines      string
	occurs         int
	dependingOn    reference
	// renames has the first and the last item of a level 66.
	renames []reference
	// values are those of a level 88.
	values []valueRange
}

// A reference is a name, and then those of some groups that hold it: A OF B.
type reference []string

type valueRange struct{ from, to string }

// parser reads entries from tokens.
type parser struct {
	tokens []token
	line   int // of the last token taken
	// constants has the value of each level 78 so far.
	constants map[string]string
}

func parseEntries(tokens []token) (entries []entry, err error) {
	p := &parser{tokens: tokens, constants: map[string]string{}}
	for len(p.tokens) > 0 {
		switch {
		case p.accept(period):
		case p.accept("EXEC"):
			err = p.skipSQL()
		case p.accept("FD", "SD"):
			err = p.skipPast(period)
		case p.accept("COPY"):
			err = p.errNotFollowed("COPY")
		default:
			var e entry
			err = p.readEntry(&e)
			entries = append(entries, e)
		}
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// peek returns the next token in upper case. The end of the text counts as a period.
func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return period
	}
	return strings.ToUpper(p.tokens[0].text)
}

// take returns the next token as it is written.
func (p *parser) take() string {
	if len(p.tokens) == 0 {
		return period
	}
	next := p.tokens[0]
	p.tokens = p.tokens[1:]
	p.line = next.line
	return next.text
}

// accept takes the next token if it is one of some words.
func (p *parser) accept(words ...string) bool {
	isFound := slices.Contains(words, p.peek())
	if isFound {
		p.take()
	}
	return isFound
}

// skip takes each of some words that may be left out.
func (p *parser) skip(words ...string) {
	for _, word := range words {
		p.accept(word)
	}
}

// skipSQL passes over the table that DB2's DCLGEN declares beside the record. An INCLUDE may bring fields, as a COPY does.
func (p *parser) skipSQL() error {
	p.skip("SQL")
	if p.accept("INCLUDE") {
		return p.errNotFollowed("INCLUDE")
	}
	return p.skipPast("END-EXEC")
}

func (p *parser) errNotFollowed(statement string) error {
	return errorAt(p.line, "%s is not followed; put the text of that copybook in its place", statement)
}

func (p *parser) skipPast(word string) error {
	line := p.line
	for len(p.tokens) > 0 {
		if strings.EqualFold(p.take(), word) {
			return nil
		}
	}
	return errorAt(line, "no %s ends what starts here", word)
}

var (
	levelPattern = regexp.MustCompile(`^\d\d?$`)
	namePattern  = regexp.MustCompile(`^[\pL\d_#@$][\pL\d_#@$-]*$`)
	// tagPattern matches what COPY REPLACING would replace, with the hyphen that joins it to a name.
	tagPattern = regexp.MustCompile(`^(:[^:]+:|\([^()]+\))-?|-?(:[^:]+:|\([^()]+\))`)
)

// withoutTags drops the tags of a name, unless it is nothing else.
func withoutTags(name string) string {
	if bare := tagPattern.ReplaceAllString(name, ""); bare != "" {
		return bare
	}
	return strings.Trim(name, ":()")
}

func isName(word string) bool {
	name := withoutTags(word)
	isClause := clauseFor(strings.ToUpper(word)) != nil && !strings.EqualFold(word, "DATE") // fields are called that too
	return namePattern.MatchString(name) && strings.Trim(name, "0123456789") != "" && !isClause
}

func (p *parser) readEntry(e *entry) error {
	word := p.take()
	e.line = p.line
	e.level, _ = strconv.Atoi(word)
	isSpecial := slices.Contains([]int{renamesLevel, standaloneLevel, constantLevel, conditionLevel}, e.level)
	if !levelPattern.MatchString(word) || e.level == 0 || (e.level > deepestLevel && !isSpecial) {
		return errorAt(p.line, "an entry must start with a level number, such as 05, and not with %.40q", word)
	}
	if !p.accept("FILLER") && isName(p.peek()) {
		e.name = withoutTags(p.take())
	}
	for !p.accept(period) {
		read := clauseFor(p.peek())
		if read == nil {
			word := p.take()
			return errorAt(p.line, "%.40q is no clause that can be read; is a period missing before it?", word)
		}
		if err := read(p, e); err != nil {
			return err
		}
	}
	takesNoBytes := isSpecial && e.level != standaloneLevel
	if takesNoBytes && (e.Picture != "" || e.Usage != "") {
		return errorAt(e.line, "level %d can have no picture or usage; is a period missing?", e.level)
	}
	if e.level == constantLevel && len(e.values) > 0 {
		p.constants[fold(e.name)] = e.values[0].from
	}
	return nil
}

// fold gives all spellings of a name the same form.
func fold(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "_", "-")) }

func (p *parser) readName(clause string) (string, error) {
	word := p.take()
	if !isName(word) {
		return "", errorAt(p.line, "%s needs a name, and not %.40q", clause, word)
	}
	return withoutTags(word), nil
}

func (p *parser) readReference(clause string) (names reference, err error) {
	for len(names) == 0 || p.accept("OF", "IN") {
		name, err := p.readName(clause)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func (p *parser) readCount() (int, error) {
	word := p.take()
	if value, found := p.constants[fold(word)]; found {
		word = value
	}
	count, err := strconv.Atoi(word)
	if err != nil || count < 0 || count > schema.MaxRecord {
		return 0, errorAt(p.line, "OCCURS needs a number of up to %d, and not %.40q", schema.MaxRecord, word)
	}
	return count, nil
}
