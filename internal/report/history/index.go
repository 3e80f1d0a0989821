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

func endsBlock(sequence int64) bool { return sequence%blockSize == 0 }

// field is something that can be searched by. The names, the lines and the order of the fields are stored.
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

// termsOf joins an entry's lines, in the order of the fields.
func termsOf(e *Entry) string {
	var lines [len(fields)]string
	for i, f := range fields {
		lines[i] = f.line(e)
	}
	return strings.Join(lines[:], "\n")
}

// collectBlock makes a block's texts from the terms of its entries. One that has gone has empty lines.
func collectBlock(db *sqlite.DB, block int64) (map[string]string, error) {
	var texts [len(fields)]strings.Builder
	next := firstOf(block)
	var sequence int64
	var terms string
	err := db.Each("SELECT sequence, terms FROM entries WHERE sequence >= ? AND sequence < ? ORDER BY sequence", sqlite.Args{next, firstOf(block + 1)}, func() error {
		gap := strings.Repeat("\n", int(sequence-next))
		next = sequence + 1
		for i := range texts {
			var line string
			line, terms, _ = strings.Cut(terms, "\n")
			texts[i].WriteString(gap)
			texts[i].WriteString(line)
			texts[i].WriteByte('\n')
		}
		return nil
	}, &sequence, &terms)
	byField := map[string]string{}
	for i, f := range fields {
		byField[f.name] = texts[i].String()
	}
	return byField, err
}

// storeBlock is for a block that has become full.
func storeBlock(db *sqlite.DB, block int64) error {
	texts, err := collectBlock(db, block)
	if err != nil {
		return err
	}
	for _, f := range fields {
		if err := db.Exec("INSERT OR REPLACE INTO search VALUES (?, ?, ?)", block, f.name, texts[f.name]); err != nil {
			return err
		}
	}
	return nil
}

// linesOf returns a block's text for one field. The last block is not stored until it is full.
func linesOf(db *sqlite.DB, block int64, f field) (lines string, err error) {
	isStored, err := db.Get("SELECT lines FROM search WHERE block = ? AND field = ?", sqlite.Args{block, f.name}, &lines)
	if isStored || err != nil {
		return lines, err
	}
	texts, err := collectBlock(db, block)
	return texts[f.name], err
}
