package picture_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// compile takes a picture, a usage and a sign, of which "-" is left out.
func compile(words string) (*picture.Field, error) {
	parts := append(strings.Split(strings.ReplaceAll(" "+words+" ", " - ", "  "), " ")[1:], "", "", "")
	return picture.Clauses{Picture: parts[0], Usage: parts[1], Sign: parts[2]}.Compile("")
}

func TestSizesAndTypes(t *testing.T) {
	for words, want := range map[string]string{
		"X(10)": "10 string", "a(3)9": "4 string", "XXBXX": "5 string", "99/99/99": "8 string", "N(4)": "8 string",
		"9(18)": "18 integer", "9(19)": "19 decimal(19,0)", "S9(7)V99": "9 decimal(9,2)", "S9(20)V9(18)": "38 decimal(38,18)",
		"S999 display leading-separate": "4 integer", "SPPP9(5)": "5 decimal(8,8)", "VPP9": "1 decimal(3,3)", "9(5)PPP": "5 integer",
		"S9(4) comp-3": "3 integer", "9(5) comp-3": "3 integer", "9(38) comp-3": "20 decimal(38,0)", "9(5) comp-6": "3 integer",
		"9 comp": "2 integer", "S9(5) comp": "4 integer", "9(10) comp": "8 integer", "S99V99 comp": "2 decimal(5,2)",
		"S9(9)V99 comp": "8 decimal(18,2)", "S9(18) comp-5": "8 integer", "9(18) comp-5": "8 decimal(20,0)",
		"9(20) comp": "9 decimal(20,0)", "S9(38) comp": "16 decimal(38,0)", "9(7) comp-x": "3 integer", "XX comp-x": "2 integer",
		"- comp-1": "4 float", "- comp-2": "8 float", "+9.9(3)E+99": "10 float",
		"$$,$$9.99CR": "11 decimal(6,2)", "-(5)9": "6 integer", "Z(6)VZZ-": "9 decimal(8,2)", "+++.++": "6 decimal(4,2)",

		"X(0)": "must have from 1", "X(3": "has brackets", "9(39)": "has over 38 digits", "9V9V9": "is not one that", "9P9": "is not one that",
		"G(4)": "double-byte", "X comp-3": "needs a picture of only", "9 comp-1": "has no picture", "S9 comp leading": "only a number of the usage display",
		"ZZ9,99": "DECIMAL-POINT IS COMMA", "Z.ZZ9,999": "DECIMAL-POINT IS COMMA", "9 comp-7": "is none of", "": "needs a picture", "$": "is not one that",
	} {
		field, err := compile(words)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(field.Size, " ", field.Type())
		}
		if got != want && (err == nil || !strings.Contains(got, want)) {
			t.Errorf("%s: got %s, want %s", words, got, want)
		}
	}
}

// check reads each example: a field, its bytes as X'hex' or as text, and the value or a part of the error.
func check(t *testing.T, encoding string, notation picture.Notation, doubt picture.Doubt, examples [][3]string) {
	t.Helper()
	notation.Charset, _ = charset.Lookup(encoding)
	notation.Widen = typed.WidenFloat
	for _, e := range examples {
		field, err := compile(e[0])
		if err != nil {
			t.Fatalf("%s: %v", e[0], err)
		}
		raw, _ := notation.Charset.Encoding.NewEncoder().Bytes([]byte(e[1]))
		if digits, isHex := strings.CutPrefix(e[1], "X'"); isHex {
			raw, _ = hex.DecodeString(strings.TrimSuffix(digits, "'"))
		}
		if len(raw) != field.Size {
			t.Fatalf("%v: the field has %d bytes", e, field.Size)
		}
		column := rows.NewVector(field.Type())
		err = picture.NewMachine(notation).NewReader(field, doubt)(column, raw)
		if err != nil && (column.Len() > 0 || !strings.Contains(err.Error(), e[2])) {
			t.Errorf("%v: got %v and %d values", e, err, column.Len())
		}
		if err == nil && string(column.AppendJSON(nil, 0)) != e[2] {
			t.Errorf("%v: got %s", e, column.AppendJSON(nil, 0))
		}
	}
}

func TestValuesFromZOS(t *testing.T) {
	check(t, "IBM037", picture.Notation{HasHexFloats: true, DoubtsFloats: true}, picture.NoDoubt, [][3]string{
		{"X(12)", " Ab c       ", `"Ab c"`}, {"X(3)", "é¢!", `"é¢!"`}, {"X(3)", "X'004000'", "null"}, {"X(3)", "X'C100C2'", `"A\u0000B"`},
		{"N(3)", "X'004167710020'", `"A東"`}, {"N", "X'D800'", "UTF-16"}, {"NN", "X'00200020'", "null"},

		{"999", "012", "12"}, {"999", " 12", "12"}, {"999", "   ", "null"}, {"999", "X'000000'", "null"}, {"999", "12 ", "not a zoned"},
		{"999", "1A2", "not a zoned"}, {"999", "12A", "no S"}, {"999", "X'FFFFFF'", "not a zoned"},
		{"S9V99", "12L", "-1.23"}, {"S999", "12{", "120"}, {"S999", "X'F1F2A3'", "123"}, {"S999", "X'F1F2B3'", "-123"}, {"S999", "123", "123"},
		{"S999 display leading", "J23", "-123"}, {"S999 display leading", "12L", "not a zoned"},
		{"S99 display leading-separate", "-12", "-12"}, {"S99 display trailing-separate", "12+", "12"}, {"S99 display trailing-separate", "123", "not a zoned"},
		{"SPP99", "1K", "-0.0012"}, {"99PP", "12", "1200"}, {"S9(38)", strings.Repeat("9", 37) + "R", "-" + strings.Repeat("9", 38)},

		{"S9(5)V99 comp-3", "X'1234567D'", "-12345.67"}, {"999 comp-3", "X'123F'", "123"}, {"999 comp-3", "X'123C'", "123"}, {"999 comp-3", "X'123D'", "no S"},
		{"S99 comp-3", "X'123C'", "more digits"}, {"S999 comp-3", "X'1A3C'", "not a packed"}, {"S999 comp-3", "X'1234'", "not a packed"},
		{"S999 comp-3", "X'4040'", "null"}, {"S999 comp-3", "X'0000'", "null"}, {"S999 comp-3", "X'000D'", "0"}, {"S9PPP comp-3", "X'7D'", "-7000"},
		{"S9(18) comp-3", "X'0999999999999999999D'", "-999999999999999999"}, {"S9(18) comp-3", "X'9999999999999999999D'", "more digits"},
		{"9(4) comp-6", "X'0120'", "120"}, {"9(4) comp-6", "X'0000'", "0"},

		{"S9(4) comp", "X'FFFE'", "-2"}, {"9(4) comp", "X'FFFE'", "65534"}, {"S9(4) comp", "X'7D00'", "32000"}, {"S99V99 comp", "X'FB2E'", "-12.34"},
		{"S9(4) comp", "X'0000'", "0"}, {"S9(4) comp", "X'4040'", "binary-spaces"}, {"S9(4) comp-5", "X'4040'", "16448"}, {"S9(4) comp", "X'4041'", "16449"},
		{"S9(18) comp", "X'8000000000000000'", "-9223372036854775808"}, {"9(18) comp", "X'8000000000000000'", "more digits"},
		{"9(18) comp-5", "X'FFFFFFFFFFFFFFFF'", "18446744073709551615"}, {"S9(16)V99 comp", "X'7FFFFFFFFFFFFFFF'", "more digits"},
		{"S9PPP comp", "X'FFFD'", "-3000"}, {"S9(20) comp", "X'FFFFFFFFFFFFFFFFFF'", "-1"},

		{"- comp-1", "X'C276A000'", "-118.625"}, {"- comp-1", "X'41100000'", "1"}, {"- comp-1", "X'00000000'", "0"}, {"- comp-1", "X'40404040'", "null"},
		{"- comp-2", "X'401999999999999A'", "0.1"}, {"- comp-2", "X'4000000000000000'", "floats: ieee"}, {"- comp-2", "X'4008000000000000'", "floats: ieee"},

		{"$$,$$9.99CR", "$1,250.00CR", "-1250.00"}, {"$$,$$9.99DB", "    $0.05  ", "0.05"}, {"**,**9.99", "****12.50", "12.50"}, {"***.**", "***.**", "0.00"},
		{"ZZZ.ZZ", "      ", "0.00"}, {"ZZ9.99", "      ", "null"}, {"ZZZ.ZZ", "   .05", "0.05"}, {"-(4)9", "  -12", "-12"}, {"ZZ9-", " 12-", "-12"},
		{"9990", "1230", "123"}, {"99B99", "12 34", "1234"}, {"9(4).99", "7.5    ", "7.50"}, {"S9.99", "1.2L", "-1.23"}, {"Z(3)VZZ-", "   05-", "-0.05"},
		{"ZZ9", "-12", "no S"}, {"ZZZ9", "1 23", "could print"}, {"ZZV99", "12  ", "could print"}, {"Z9.99", "1.234", "could print"}, {"Z9.99", "12345", "could print"},
		{"+Z9-", "-12-", "could print"}, {"Z9.99", "123.4", "more digits"},
		{"+9.99E+99", "-1.25E+02", "-125"}, {"+9V99E-99", " 125E-01", "0.125"}, {"+9.99E+99", "-1.25X+02", "could print"},
	})
}

func TestValuesFromAPC(t *testing.T) {
	check(t, "UTF-8", picture.Notation{IsLittleEndian: true, BinarySpaces: picture.AsNull}, picture.NoDoubt, [][3]string{
		{"X(4)", "é  ", `"é"`}, {"X(2)", "X'41E9'", "not valid"},
		{"S999", "12s", "-123"}, {"S999", "12L", "-123"}, {"S999", "12C", "123"}, {"S999", "12}", "-120"}, {"S999", "12z", "not a zoned"},
		{"S999 comp-3", "X'2020'", "null"}, {"S9(4) comp", "X'0102'", "258"}, {"S9(4) comp-5", "X'FEFF'", "-2"}, {"S999 comp", "X'2020'", "null"},
		{"- comp-1", "X'CDCC8C3F'", "1.1"}, {"- comp-2", "X'000000000000F8BF'", "-1.5"},
	})
}

func TestDoubts(t *testing.T) {
	check(t, "IBM037", picture.Notation{}, picture.DoubtSizes, [][3]string{
		{"X(3)", "X'C100C2'", "control characters"}, {"X(3)", "A\tB", `"A\u0009B"`},
		{"S9(4) comp", "X'D8F1'", "-9999"}, {"S9(4) comp", "X'2710'", "more digits"}, {"S9(4) comp-5", "X'2710'", "10000"},
	})
}
