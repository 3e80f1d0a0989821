package copybook_test

import (
	"context"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/testing/testmainframe"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// A dialect is one way to have GnuCOBOL write, and the keys that read it.
type dialect struct {
	flags    []string
	keys     string
	isIBM    bool // fields move up behind a list that is not full
	isEBCDIC bool
}

var dialects = map[string]dialect{
	"IBM in EBCDIC": {[]string{"-std=ibm", "-fsign=EBCDIC", "-fodoslide"}, "floats: ieee\nbyte-order: little-endian\n", true, true},
	"IBM in ASCII":  {[]string{"-std=ibm", "-fsign=EBCDIC", "-fodoslide"}, "encoding: ISO-8859-1\n", true, false},
	"its own":       {nil, "encoding: UTF-8\ncompiler: gnucobol\n", false, false},
}

// TestAgainstGnuCOBOL has a COBOL program write known values by random copybooks, and reads them back.
func TestAgainstGnuCOBOL(t *testing.T) {
	testtool.Tool(t, "gnucobol")
	seeds := []uint64{1}
	for testtool.Soak() && len(seeds) < 30 {
		seeds = append(seeds, rand.Uint64())
	}
	for name, d := range dialects {
		for _, seed := range seeds {
			t.Run(fmt.Sprint(name, ", seed ", seed), func(t *testing.T) { checkProgram(t, d, seed) })
		}
	}
}

func checkProgram(t *testing.T, d dialect, seed uint64) {
	g := &generator{dialect: d, Rand: rand.New(rand.NewPCG(seed, uint64(len(d.keys))))}
	var files []*file
	for number := range 12 {
		files = append(files, g.newFile(number))
	}
	ctx, cancel := context.WithTimeout(t.Context(), testtool.Patience)
	defer cancel()
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "write.cob"), program(files))
	for _, args := range [][]string{append([]string{"cobc", "-x", "-free", "write.cob"}, d.flags...), {"./write"}} {
		command := exec.CommandContext(ctx, args[0], args[1:]...)
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
	}
	for _, f := range files {
		s, err := load(t, f.copybook, d.keys+f.keys)
		if err != nil {
			t.Fatalf("%v in\n%s", err, f.copybook)
		}
		got := formattest.Outcome(t, f.name, s.String(), testtool.ReadFile(t, filepath.Join(dir, f.name)))
		if want := strings.Join(f.rows, " "); got != want {
			t.Errorf("by\n%s\ngot\n%s\nwant\n%s", f.copybook, got, want)
		}
	}
}

// A file is a random layout, the statements that write some records by it, and those records as JSON.
type file struct {
	name, copybook, keys string
	statements           string
	rows                 []string
}

func program(files []*file) string {
	var selects, records, statements string
	for _, f := range files {
		selects += fmt.Sprintf("SELECT %s ASSIGN TO '%[1]s' ORGANIZATION SEQUENTIAL.\n", f.name)
		records += fmt.Sprintf("FD %s.\n%s", f.name, f.copybook)
		statements += fmt.Sprintf("OPEN OUTPUT %s\n%sCLOSE %[1]s.\n", f.name, f.statements)
	}
	var ascii []byte
	for character := byte(' '); character <= '~'; character++ {
		ascii = append(ascii, character)
	}
	return fmt.Sprintf(`IDENTIFICATION DIVISION. PROGRAM-ID. WRITER.
ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
%sDATA DIVISION. FILE SECTION.
%sWORKING-STORAGE SECTION.
01 IN-ASCII PIC X(95) VALUE X'%X'.
01 IN-EBCDIC PIC X(95) VALUE X'%X'.
PROCEDURE DIVISION.
%sSTOP RUN.
`, selects, records, ascii, testmainframe.Text(string(ascii), 0), statements)
}

type generator struct {
	dialect
	*rand.Rand
	names int

	// Of the file at hand:
	text       strings.Builder
	statements strings.Builder
	used       []string
	// slides rules out REDEFINES and SYNC, whose bytes GnuCOBOL miscounts when it moves fields up.
	slides bool
}

// A filling adds the statements that give some item new values, and returns those as members of a JSON object.
type filling func(subscripts []string) []string

func (g *generator) newName() string {
	g.names++
	return fmt.Sprint("F", g.names)
}

func (g *generator) entry(level int, format string, args ...any) {
	fmt.Fprintf(&g.text, "%02d %s.\n", level, fmt.Sprintf(format, args...))
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) newFile(number int) *file {
	g.text.Reset()
	g.statements.Reset()
	g.used = nil
	isVariable := number%2 == 1
	g.slides = isVariable && g.isIBM
	f := &file{name: fmt.Sprint("FILE", number)}
	record := g.newName()
	g.entry(1, "%s", record)
	fillings := []filling{g.items(2, 0, 3+g.IntN(6))}
	if isVariable {
		f.keys = "record-format: variable\nrecord-descriptor: non-counting\n"
		fillings = append(fillings, g.varyingList())
		if g.slides {
			fillings = append(fillings, g.field(2, 1), g.varyingList(), g.field(2, 1))
		}
	}
	for range 2 {
		f.rows = append(f.rows, object(all(fillings)(nil)))
		fmt.Fprintf(&g.statements, "WRITE %s\n", record)
	}
	if len(g.used) > 0 {
		f.keys += "record-types: [{use: [" + strings.Join(g.used, ", ") + "]}]\n"
	}
	f.copybook = g.text.String()
	f.statements = g.statements.String()
	return f
}

func object(members []string) string { return "{" + strings.Join(members, ",") + "}" }

func all(fillings []filling) filling {
	return func(subscripts []string) (members []string) {
		for _, fill := range fillings {
			members = append(members, fill(subscripts)...)
		}
		return members
	}
}

// items adds some items at a level, within a number of lists. The first is a field.
func (g *generator) items(level, lists, count int) filling {
	fillings := []filling{g.field(level, lists)}
	for range count - 1 {
		switch choice := g.IntN(12); {
		case choice == 0:
			g.entry(level, "FILLER PIC X(%d)", 1+g.IntN(5))
		case choice == 1 && level < 5:
			g.entry(level, "%s", g.newName())
			fillings = append(fillings, g.items(level+1, lists, 1+g.IntN(3)))
		case choice <= 3 && lists < 2:
			entries := 1 + g.IntN(3)
			fillings = append(fillings, g.list(level, lists, fmt.Sprint("OCCURS ", entries), func() int { return entries }))
		case choice == 4 && !g.slides:
			fillings = append(fillings, g.redefinition(level, lists))
		default:
			fillings = append(fillings, g.field(level, lists))
		}
	}
	return all(fillings)
}

func (g *generator) redefinition(level, lists int) filling {
	original, branch := g.newName(), g.newName()
	g.used = append(g.used, branch)
	g.entry(level, "%s PIC X(90)", original)
	g.entry(level, "%s REDEFINES %s", branch, original)
	return all([]filling{g.field(level+1, lists+1), g.field(level+1, lists+1)})
}

func (g *generator) varyingList() filling {
	counter := g.newName()
	g.entry(2, "%s PIC %s", counter, pick(g, "S9(4) COMP", "99 COMP-3"))
	entries := 0
	list := g.list(2, 0, "OCCURS 0 TO 3 DEPENDING ON "+counter, func() int { return entries })
	return func([]string) []string {
		entries = g.IntN(4)
		fmt.Fprintf(&g.statements, "MOVE %d TO %s\n", entries, counter)
		return append([]string{fmt.Sprintf("%q:%d", counter, entries)}, list(nil)...)
	}
}

func (g *generator) list(level, lists int, clause string, entries func() int) filling {
	name := g.newName()
	var entry func(subscripts []string) string
	if g.IntN(2) == 0 {
		entry = g.value(level, name, clause, false)
	} else {
		g.entry(level, "%s %s", name, clause)
		members := g.items(level+1, lists+1, 1+g.IntN(3))
		entry = func(subscripts []string) string { return object(members(subscripts)) }
	}
	return func(subscripts []string) []string {
		var values []string
		for at := range entries() {
			values = append(values, entry(append(subscripts, fmt.Sprint(at+1))))
		}
		return []string{fmt.Sprintf("%q:[%s]", name, strings.Join(values, ","))}
	}
}

// field has SYNC only outside of lists and branches, where GnuCOBOL puts slack bytes otherwise than IBM does.
func (g *generator) field(level, lists int) filling {
	name := g.newName()
	value := g.value(level, name, "", lists == 0 && level == 2 && !g.slides)
	return func(subscripts []string) []string { return []string{fmt.Sprintf("%q:%s", name, value(subscripts))} }
}

// value adds a field, and returns a function that fills it.
func (g *generator) value(level int, name, occurs string, maySync bool) func(subscripts []string) string {
	k := g.newKind()
	if maySync && k.maySync && g.IntN(2) == 0 {
		k.clauses += " SYNC"
	}
	g.entry(level, "%s %s %s", name, k.clauses, occurs)
	return func(subscripts []string) string {
		target := name
		if len(subscripts) > 0 {
			target += "(" + strings.Join(subscripts, ", ") + ")"
		}
		literal := k.literal()
		fmt.Fprintf(&g.statements, "MOVE %s TO %s\n", literal, target)
		if g.isEBCDIC && k.isText {
			fmt.Fprintf(&g.statements, "INSPECT %s(1:) CONVERTING IN-ASCII TO IN-EBCDIC\n", target)
		}
		return literal
	}
}

// A kind is a field's clauses, and a source of literals that fit it and are JSON too.
type kind struct {
	clauses         string
	literal         func() string
	isText, maySync bool
}

func (g *generator) newKind() kind {
	switch g.IntN(8) {
	case 0:
		width := 1 + g.IntN(12)
		return kind{clauses: fmt.Sprintf("PIC X(%d)", width), isText: true, literal: func() string { return `"` + "Ab-9 z[]#x.Q"[11-g.IntN(min(width, 7)):] + `"` }}
	case 1:
		return kind{clauses: pick(g, "COMP-1", "COMP-2"), maySync: true, literal: func() string { return fmt.Sprint(float64(g.IntN(8000)-4000) / 4) }}
	case 2:
		return g.newEdited()
	case 3, 4:
		k, isSigned, _ := g.newNumber(38)
		k.isText = true
		if isSigned {
			k.clauses += pick(g, "", " SIGN LEADING", " SIGN IS TRAILING SEPARATE", " LEADING SEPARATE CHARACTER")
		}
		return k
	case 5:
		k, _, _ := g.newNumber(38)
		for strings.Contains(k.clauses, "PP") { // GnuCOBOL 3.1 packs such a number wrongly
			k, _, _ = g.newNumber(38)
		}
		k.clauses += pick(g, " COMP-3", " PACKED-DECIMAL")
		return k
	}
	k, _, digits := g.newNumber(18)
	usages := []string{" COMP", " BINARY", " COMP-4"}
	if digits > 2 || !g.isIBM { // GnuCOBOL gives a smaller COMP-5 one byte even as IBM, which gives it two
		usages = append(usages, " COMP-5")
	}
	k.clauses += pick(g, usages...)
	k.maySync = digits <= 9 || !g.isIBM // IBM aligns eight bytes as it does four
	return k
}

func (g *generator) newNumber(most int) (k kind, isSigned bool, digits int) {
	digits = 1 + g.IntN(pick(g, 9, most))
	scale := pick(g, 0, g.IntN(digits+1))
	isSigned = g.IntN(3) > 0
	picture := strings.Repeat("9", digits-scale) + "V" + strings.Repeat("9", scale)
	switch hasRoom := digits <= 15; {
	case hasRoom && g.IntN(10) == 0:
		scale = -3
		picture = fmt.Sprintf("9(%d)PPP", digits)
	case hasRoom && g.IntN(10) == 0:
		scale = digits + 2
		picture = fmt.Sprintf("VPP9(%d)", digits)
	}
	if isSigned {
		picture = "S" + picture
	}
	return kind{clauses: "PIC " + picture, literal: g.numbers(digits, scale, isSigned)}, isSigned, digits
}

func (g *generator) newEdited() kind {
	type edited struct {
		picture       string
		digits, scale int
		isSigned      bool
	}
	e := pick(g, edited{"$$$,$$9.99CR", 7, 2, true}, edited{"-(6)9", 6, 0, true}, edited{"+ZZ,ZZ9.999", 8, 3, true}, edited{"**,***.99DB", 7, 2, true},
		edited{"ZZZ.ZZ", 5, 2, false}, edited{"9(4).9-", 5, 1, true}, edited{"99B99B0", 4, 0, false}, edited{"+++9.9", 4, 1, true}, edited{"ZZ9V99", 5, 2, false},
		edited{"9(3) BLANK WHEN ZERO", 3, 0, false})
	return kind{clauses: "PIC " + e.picture, isText: true, literal: g.numbers(e.digits, e.scale, e.isSigned)}
}

func (g *generator) numbers(digits, scale int, isSigned bool) func() string {
	return func() string {
		text := "0"
		for range pick(g, digits, digits, g.IntN(digits+1)) {
			text += fmt.Sprint(g.IntN(10))
		}
		if scale < 0 && strings.Trim(text, "0") == "" { // GnuCOBOL 3.1 never ends moving 0 to such a field
			text = "1"
		}
		if isSigned && g.IntN(2) == 0 {
			text = "-" + text
		}
		number, _ := new(big.Rat).SetString(fmt.Sprint(text, "e", -scale))
		return number.FloatString(max(scale, 0))
	}
}
