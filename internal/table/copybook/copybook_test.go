package copybook_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/copybook"
	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/testing/testmainframe"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// load also checks that the schema, once printed, loads as itself.
func load(t *testing.T, text, keys string) (*schema.Schema, error) {
	t.Helper()
	dir := t.TempDir()
	options := copybook.Options{Copybook: filepath.Join(dir, "a.cpy")}
	testtool.WriteFile(t, options.Copybook, text)
	if keys != "" {
		options.Schema = filepath.Join(dir, "keys.yaml")
		testtool.WriteFile(t, options.Schema, keys)
	}
	s, err := copybook.LoadSchema(options)
	if err != nil {
		return nil, err
	}
	printed := filepath.Join(dir, "printed.yaml")
	testtool.WriteFile(t, printed, s.String())
	again, err := copybook.LoadSchema(copybook.Options{Schema: printed})
	if err != nil || again.String() != s.String() || !schema.FieldsOf(again.InRows()).Equal(schema.FieldsOf(s.InRows())) {
		t.Fatalf("the printed schema\n%s\nloads as\n%v\n%v", s, again, err)
	}
	return s, nil
}

// outline spells columns as NAME@start+width, with lists in brackets and branches in braces.
func outline(columns []schema.Column) string {
	var parts []string
	for _, c := range columns {
		part := fmt.Sprintf("%s@%d+%d", c.Name, c.Start, c.Width)
		if c.Occurs > 0 {
			part += fmt.Sprintf("*%d%s[%s]", c.Occurs, c.DependingOn, outline(c.Entry))
		}
		var branches []string
		for _, branch := range c.Branches {
			branches = append(branches, outline(branch))
			part = "{" + strings.Join(branches, " | ") + "}"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func outlineOf(s *schema.Schema) string {
	text := fmt.Sprint(s.RecordLength, ":")
	for _, t := range s.Types() {
		if t.Where != nil {
			text += fmt.Sprintf(" %s if %d+%d in %q:", t.Name, t.Where.Place.Start, t.Where.Place.Width, t.Where.Values)
		}
		text += " " + outline(t.Columns)
	}
	return text
}

func card(number int, indicator, code string) string {
	return fmt.Sprintf("%06d%s%-65sCUST%04d\n", 100*number, indicator, code, number)
}

var sourceForms = map[string]string{
	"free, in lower case": "01 rec.\n 05 A pic x(3). *> it's short\n* 05 OLD PIC X.\n05 B picture is s9(3)v99 usage is computational-3.",
	"cards": card(1, "*", " DON'T CHANGE. 05 OLD PIC X.") + card(2, " ", "01  REC.") + card(3, "/", "") + card(4, " ", "    05  A") +
		card(5, " ", "        PIC X(3).") + card(6, "D", "05 DEBUG PIC X.") + card(7, " ", "EJECT") + card(8, " ", "    05  B PIC S9(3)V99 COMP-3."),
	"continued words and literals": card(1, " ", "05 A PIC X(3) VALUE 'GOES. ON") + card(2, "-", "    'AND. ON'.") + card(3, " ", "05 B PIC S9(3") +
		card(4, "-", "    )V99 COM") + card(5, "-", "    P-3."),
	"tabs and CRLF":            "\t01 REC.\r\n\t\t05\tA\tPIC X(3).\r\n      * x\r\n\t\t\t\t\t\t\t\t\t\t05 B PIC S9(3)V99 COMP-3.\r\n\x1a",
	"numbered, long lines":     "000100 05 A PIC X(3).\n000200 05 B PIC S9(3)V99" + strings.Repeat(" ", 60) + "COMP-3.\n",
	"initials in the margin":   "JK0412 01 REC.\nJK0412     05 A PIC X(3).\n           05 B PIC S9(3)V99 COMP-3.\n",
	"level 01 in the margin":   "01 R.\n          05 A PIC X(3).\n          05 B PIC S9(3)V99 COMP-3.\n",
	"NL as iconv leaves it":    "      * it's old\u0085       05 A PIC X(3).\u0085       05 B PIC S9(3)V99 COMP-3.\u0085",
	"no level 01":              "    10 A PIC XXX.\n    10 B PIC S999V99 PACKED-DECIMAL\n",
	"tags":                     "01 :PFX:.\n05 :PFX:-A PIC X(3).\n05 (PFX)B PIC S9(3)V99 COMP-3.\n",
	"a directive":              "       >>SOURCE FORMAT IS FIXED\n*CHG1  05 A PIC X(3).\n       05 B PIC S9(3)V99 COMP-3.\n",
	"DB2's declarations":       "EXEC SQL DECLARE T TABLE\n( A CHAR(3) NOT NULL, B DECIMAL(5, 2) ) END-EXEC.\n01 T.\n10 A PIC X(3).\n10 B PIC S9(3)V9(2) USAGE COMP-3.",
	"all that has no bytes":    "FD F RECORDING MODE IS F.\n77 N PIC 9.\n88 N1 VALUE 1.\n78 W VALUE 3.\n01 R IS GLOBAL.\n05 A PIC X(W), JUST RIGHT; VALUE ALL '*'.\n88 OK VALUES ARE 'A','B' \"it\"\"s\" 'C' THRU 'E' X'00' SPACES.\n05 B PIC S9(3)V99 COMP-3 VALUE -1.5.\n66 BOTH RENAMES A THRU B.",
	"the usage of a group":     "01 R.\n05 A PIC X (3).\n05 G COMP-3.\n10 B PIC S9(3)V99.",
	"UTF-8 with a mark":        "\ufeff      * Größe\n       05 A PIC X(3).\n       05 B PIC S9(3)V99 COMP-3.",
	"what it redefines is not": "05 G REDEFINES ELSEWHERE.\n10 A PIC X(3).\n10 B PIC S9(3)V99 COMP-3.",
}

func TestFormsOfSource(t *testing.T) {
	const want = "record-length: 6\ncolumns:\n  - {name: A, start: 0, width: 3, picture: X(3)}\n  - {name: B, start: 3, width: 3, picture: S9(3)V99, usage: comp-3}\n"
	samePictures := strings.NewReplacer("XXX", "X(3)", "S999", "S9(3)", "V9(2)", "V99")
	for name, text := range sourceForms {
		if s, err := load(t, text, ""); err != nil || samePictures.Replace(s.String()) != want {
			t.Errorf("%s: got %v, %v", name, s, err)
		}
	}
}

const twoBranches = `01 R. 05 KIND PIC X. 88 IS-HOME VALUE 'H' 'A' THRU 'C'. 88 ODD VALUE '!' THRU '?'. 88 NONE VALUE SPACE LOW-VALUES.
	05 HOME. 10 CITY PIC X(4). 10 ZIP PIC 9(2). 05 WORK REDEFINES HOME. 10 CITY PIC X(2). 10 ZIP PIC X(5). 05 LAST-1 PIC X.
	66 HEAD RENAMES KIND THRU CITY OF HOME.`

// layouts has a copybook, a schema's keys, and the outline or a part of the error.
var layouts = map[string][3]string{
	"fillers":        {"01 R. 05 FILLER PIC X. 05 PIC XX. 05 A-B PIC 9. 05 FILLER. 10 C PIC X. 05 FILLER PIC X OCCURS 3.", "", "8: A_B@3+1 C@4+1"},
	"a date format":  {"01 R. 05 DATE PIC 9(6) DATE FORMAT IS YYXXXX. 05 B PIC X.", "", "7: DATE@0+6 B@6+1"},
	"uneven levels":  {"01 R. 05 G. 10 A PIC X. 07 B PIC X. 03 C PIC X.", "", "3: A@0+1 B@1+1 C@2+1"},
	"a group's sign": {"01 R SIGN LEADING SEPARATE. 05 A PIC S9. 05 B PIC 9. 05 C PIC S9 SIGN TRAILING. 05 D PIC S9 COMP-3.", "", "5: A@0+2 B@2+1 C@3+1 D@4+1"},
	"usages": {"05 A BINARY-CHAR UNSIGNED. 05 B BINARY-LONG. 05 C POINTER. 05 D COMP-2. 05 E PIC N(2). 05 F PIC 99 COMP.", "",
		"23: A@0+1 B@1+4 C@5+4 D@9+8 E@17+4 F@21+2"},
	"same names": {"01 R. 05 A. 10 N PIC X. 10 M PIC X. 05 B. 10 X. 15 n PIC X. 05 C. 10 X. 15 N PIC X. 05 Z PIC X. 05 Z PIC X.", "",
		"6: A_N@0+1 M@1+1 B_X_n@2+1 C_X_N@3+1 R_Z@4+1 R_Z_2@5+1"},
	"lists": {"01 R. 05 N PIC 9. 05 A PIC XX OCCURS 2 TIMES INDEXED BY I J. 05 G OCCURS 1 TO 3 DEPENDING ON N ASCENDING KEY IS A. 10 A PIC X. 10 H OCCURS 2. 15 B PIC 9. 05 Z PIC X.", "",
		"15: N@0+1 A@1+2*2[] G@5+3*3N[A@0+1 H@1+1*2[B@0+1]] Z@14+1"},
	"lists without names": {"01 R. 05 N PIC 9. 05 FILLER OCCURS 2. 10 A PIC X. 05 PIC X OCCURS 4 DEPENDING N. 05 Z PIC X.", "",
		"8: N@0+1 A_LIST@1+1*2[A@0+1] @3+1*4N[] Z@7+1"},
	"a counter whose name comes again": {"01 R. 05 H. 10 N PIC 9. 05 G OCCURS 2. 10 N PIC 9. 10 L PIC X OCCURS 2 DEPENDING ON N OF H.", "",
		"7: H_N@0+1 G@1+3*2[G_N@0+1 L@1+1*2H_N[]]"},
	"SYNC": {"01 R. 05 A PIC X. 05 B PIC S9(4) COMP SYNC. 05 C PIC X. 05 D PIC S9(18) COMP SYNC. 05 E PIC X. 05 F COMP-2 SYNC. 05 G PIC X SYNC. 05 H PIC 9 COMP.", "",
		"35: A@0+1 B@2+2 C@4+1 D@8+8 E@16+1 F@24+8 G@32+1 H@33+2"},
	"SYNC in a list": {"01 R. 05 A PIC X. 05 G OCCURS 10. 10 B PIC X. 10 C PIC S9(4)V99 COMP SYNC. 10 D PIC S9(3) COMP SYNC. 10 E PIC X(5).", "",
		"161: A@0+1 G@1+16*10[B@0+1 C@3+4 D@7+2 E@9+5]"},
	"GnuCOBOL's sizes": {"01 R. 05 A PIC 99 COMP. 05 B PIC 9(10) COMP SYNC.", "compiler: gnucobol", "16: A@0+1 B@8+8"},
	"all branches":     {twoBranches, "", "9: KIND@0+1 {HOME_CITY@1+4 HOME_ZIP@5+2 | WORK_CITY@1+2 WORK_ZIP@3+5} LAST_1@8+1"},
	"a branch for each type": {twoBranches, "record-types: [{use: home, where: IS-HOME}, {name: w, use: WORK, where: {column: head, is: W}}, {name: x, where: NONE, skip: true}]",
		`9: HOME if 0+1 in ["H" "A" "B" "C"]: KIND@0+1 CITY@1+4 HOME_ZIP@5+2 LAST_1@8+1 w if 0+5 in ["W"]: KIND@0+1 CITY@1+2 WORK_ZIP@3+5 LAST_1@8+1 x if 0+1 in ["" "X'00'"]: `},
	"one of several records": {testmainframe.Copybook(), "record-types: [{use: CUSTOMER}]", "57: REC_TYPE@0+1 CUSTOMER_ID@1+4 REGION@5+2 FULL_NAME@7+20"},
	"a record redefined":     {"01 A PIC XX. 01 B REDEFINES A PIC 99.", "", "2: {A@0+2 | B@0+2}"},
	"ranges of numbers": {"01 R. 05 A PIC S999V COMP-3. 88 LOW VALUE 9 THRU 10. 05 B PIC XX. 88 FEW VALUE '09' THRU '10'.",
		"record-types: [{name: a, where: LOW}, {name: b, where: FEW}]", `4: a if 0+2 in ["9" "10"]: A@0+2 B@2+2 b if 2+2 in ["09" "10"]: A@0+2 B@2+2`},
	"a decimal comma": {"01 A PIC Z.ZZ9,99.", "decimal-mark: ','", "8: A@0+8"},

	"several records":        {"01 A PIC X.\n01 B PIC X.", "", "line 2: there are 2 records of level 01"},
	"a missing period":       {"01 R.\n05 A PIC X\n05 B PIC X.", "", `line 3: "05" is no clause`},
	"a fault on a card":      {card(1, " ", "01 R.") + card(2, " ", "05 A PIC X WHAT."), "", `line 2: "WHAT" is no clause`},
	"a bad picture":          {"01 R.\n05 A PIC 9(39).", "", "line 2: A: the picture 9(39) has over 38 digits"},
	"no picture":             {"01 R.\n05 A.", "", "line 2: A: it needs a picture"},
	"a usage unknown":        {"01 R.\n05 A PIC G(2) USAGE DISPLAY-1.", "", "line 2: the usage DISPLAY-1 cannot be read"},
	"an open quote":          {"01 R.\n05 A PIC X VALUE 'A.\n05 B PIC X.", "", "line 2: a quote is not closed"},
	"a field in a field":     {"01 R PIC X.\n05 A PIC X.", "", "line 2: A lies within R"},
	"COPY":                   {"01 R.\nCOPY OTHER.", "", "line 2: COPY is not followed"},
	"INCLUDE":                {"01 R. 05 A PIC X.\nEXEC SQL INCLUDE OTHER END-EXEC.", "", "line 2: INCLUDE is not followed"},
	"a filler in a level 88": {"01 R. 05 A PIC X.\n88 OK VALUE 'A'\n05 PIC X. 05 B PIC X.", "", "line 2: level 88 can have no picture"},
	"a range of fractions":   {"01 A PIC 9V9. 88 LOW VALUE 1 THRU 3.", "where: LOW", "the values of LOW cannot be listed"},
	"a range of longer text": {"01 A PIC XX. 88 LOW VALUE 'A' THRU 'C'.", "where: LOW", "the values of LOW cannot be listed"},
	"a range of more digits": {"01 A PIC XX. 88 LOW VALUE '1' THRU '3'.", "where: LOW", "the values of LOW cannot be listed"},
	"a far REDEFINES":        {"01 R. 05 A PIC X. 05 B PIC X.\n05 C REDEFINES A PIC X.", "", "line 2: C redefines A, which is not the item before it"},
	"a counter elsewhere":    {"01 R.\n05 A PIC X OCCURS 3 DEPENDING ON N.\n05 N PIC 9.", "", "line 2: A: it is DEPENDING ON N, which must be"},
	"a list in a branch":     {"01 R. 05 N PIC 9. 05 A PIC XX.\n05 B REDEFINES A PIC X OCCURS 2 DEPENDING ON N. 05 Z PIC X.", "", "line 2: B has an OCCURS DEPENDING ON and shares"},
	"too long":               {"01 R.\n05 G OCCURS 9999. 10 A PIC X(9999).", "", "line 2: G ends past the limit"},
	"two readings":           {"       01 R.\n*CHG1      05 A PIC X.\n           05 B PIC X.", "", "line 2: it depends on whether only columns 8 to 72 count"},
	"only comments":          {"      * nothing\n", "", "it describes no record"},
	"only fillers":           {"01 R. 05 FILLER PIC X.", "", "nothing but fillers"},
	"EBCDIC":                 {string(testmainframe.Text("       01 R PIC X.", 80)), "", "it is in EBCDIC"},
	"an unknown branch":      {twoBranches, "record-types: [{use: AWAY}]", "use: it has no such item as AWAY"},
	"an unclear name":        {twoBranches, "where: {column: CITY, is: A}", "add its group, as in CITY OF WORK"},
	"an unlistable range":    {twoBranches, "where: ODD", "the values of ODD cannot be listed"},
	"a condition that moves": {"01 R. 05 N PIC 9. 05 A PIC X OCCURS 2 DEPENDING ON N. 05 K PIC X.", "where: {column: K, is: A}", "K lies in or after an OCCURS"},
	"an unknown amendment":   {twoBranches, "columns: [{name: TOWN, type: string}]", `it gives no column "TOWN"`},
	"packed lines":           {"01 A PIC 9 COMP-3.", "record-format: lines", "a comp-3 field cannot be in lines"},
}

func TestLayouts(t *testing.T) {
	for name, l := range layouts {
		s, err := load(t, l[0], l[1])
		switch {
		case err != nil && !strings.Contains(err.Error(), l[2]):
			t.Errorf("%s: got %v, want %s", name, err, l[2])
		case err == nil && outlineOf(s) != l[2]:
			t.Errorf("%s: got\n%s\nwant\n%s", name, outlineOf(s), l[2])
		}
	}
}

func TestAMissingCopybookIsNamed(t *testing.T) {
	_, err := copybook.LoadSchema(copybook.Options{Copybook: "gone.cpy"})
	if !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "copybook gone.cpy: ") {
		t.Fatal(err)
	}
}

var wholeCopybook = regexp.MustCompile(`^line \d+: |^it (describes no record|is in EBCDIC|has over)`)

// FuzzCopybook holds that any text is refused with its line, or gives a schema that reads any bytes without a crash.
func FuzzCopybook(f *testing.F) {
	for _, text := range sourceForms {
		f.Add(text, "\xc1\xc2\xc3\x12\x34\x5c")
	}
	for _, l := range layouts {
		f.Add(l[0], "\xf1\xf2\x40\x00")
	}
	f.Fuzz(func(t *testing.T, text, data string) {
		s := schema.New()
		if err := copybook.Apply(text, s); err != nil {
			if !wholeCopybook.MatchString(err.Error()) {
				t.Fatalf("the error has no line: %v", err)
			}
			return
		}
		if err := s.Check(false); err != nil {
			t.Fatalf("%v in\n%s", err, s)
		}
		if s.RecordLength <= 1000 && data != "" {
			formattest.Outcome(t, "a.dat", s.String(), strings.Repeat(data, 2*s.RecordLength)[:2*s.RecordLength])
		}
	})
}
