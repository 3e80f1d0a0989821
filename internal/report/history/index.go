package history

import (
	"path"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

// The search table has one text for each field and block of entries, with a line for each
// entry. Scanning those is many times faster than visiting rows. Unlike an index, it
// serves every pattern, and costs next to nothing to keep.
const blockSize = 1024

func blockOf(sequence int64) int64 { return (sequence - 1) / blockSize }

func firstOf(block int64) int64 { return block*blockSize + 1 }

// field is something that can be searched by. Its name and its lines are stored.
type field struct {
	name string
	line func(*Entry) string
}

var (
	nameField     = field{"name", nameLine}
	transferField = field{"transfer", func(e *Entry) string { return fold(e.TransferID) }}
	hostField     = field{"host", func(e *Entry) string { return fold(e.SourceHost) }}
	partnerField  = field{"partner", func(e *Entry) string { return fold(e.Partner) }}
	kindField     = field{"kind", func(e *Entry) string { return fold(string(e.Kind)) }}
	outcomeField  = field{"outcome", func(e *Entry) string { return string(e.Outcome()) }}
	roleField     = field{"role", func(e *Entry) string { return fold(e.Role) }}
	labelField    = field{"label", func(e *Entry) string { return fold(e.Label) }}
	timeField     = field{"time", func(e *Entry) string { return strconv.FormatInt(e.Time.UnixMicro(), 10) }}

	fields = [...]field{nameField, transferField, hostField, partnerField, kindField, outcomeField, roleField, labelField, timeField}
)

const (
	// slash stands for "/" in a line, so that a * matches across it.
	slash = "\x1f"
	// nameSeparator parts the names of one entry.
	nameSeparator = "\t"
	// A refused piece can bring a text of any length. A line has only this much of its end.
	longestValue = 4096
)

// fold returns a text as lines have it: in lower case, and without control characters.
func fold(text string) string {
	folded := strings.Map(func(r rune) rune {
		switch {
		case r == '/':
			return rune(slash[0])
		case r < ' ':
			return utf8.RuneError
		}
		return unicode.ToLower(r)
	}, text)
	return folded[max(len(folded)-longestValue, 0):]
}

// nameLine has the name that a file was sent under, and its source's and its target's if those differ.
func nameLine(e *Entry) string {
	name := strings.TrimSuffix(e.TargetName, "/")
	if e.Partner != "" && !strings.HasPrefix(name, e.Partner+"/") {
		name = e.Partner + "/" + name
	}
	line := slash + fold(name)
	addOther := func(filename string) {
		if filename != "" && filename != path.Base(name) {
			line += nameSeparator + slash + fold(filename)
		}
	}
	if e.SourceFileInfo != nil {
		addOther(e.SourceFileInfo.Filename)
	}
	if e.TargetFileInfo != nil {
		addOther(e.TargetFileInfo.Filename)
	}
	return line
}

// block has the lines of entries that follow each other within one block.
type block struct {
	number int64
	lines  [len(fields)][]byte
}

func (b *block) add(e *Entry) {
	for i, f := range fields {
		b.lines[i] = append(append(b.lines[i], f.line(e)...), '\n')
	}
}

// blocks collects the lines of new entries.
type blocks []*block

func (all *blocks) add(sequence int64, e *Entry) {
	if len(*all) == 0 || sequence == firstOf(blockOf(sequence)) {
		*all = append(*all, &block{number: blockOf(sequence)})
	}
	(*all)[len(*all)-1].add(e)
}

func (all *blocks) store(db *sqlite.DB) error {
	for _, b := range *all {
		for i, f := range fields {
			err := db.Exec("INSERT INTO search VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET lines = lines || excluded.lines", b.number, f.name, string(b.lines[i]))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// linesOf returns "" for a block that has been purged.
func linesOf(db *sqlite.DB, block int64, f field) (lines string, err error) {
	_, err = db.Get("SELECT lines FROM search WHERE block = ? AND field = ?", sqlite.Args{block, f.name}, &lines)
	return lines, err
}
