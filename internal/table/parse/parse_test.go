package parse

import (
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/datepattern"
)

// outcome returns the value as text, or the error after an exclamation mark.
func outcome(t rows.Type, parse Func, text string) string {
	column := rows.NewVector(t)
	if err := parse(column, []byte(text)); err != nil {
		return "!" + strings.Repeat("and a value was added: ", len(column.Present)) + err.Error()
	}
	return string(column.AppendText(nil, 0))
}

// check takes a want that starts with an exclamation mark for the start of an error.
func check(t *testing.T, kind rows.Type, parse Func, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got := outcome(kind, parse, text); got != want && (want[0] != '!' || !strings.HasPrefix(got, want)) {
			t.Errorf("%s %q gives %q, want %q", kind, text, got, want)
		}
	}
}

var money = rows.Type{Kind: rows.Decimal, Precision: 18, Scale: 2}

func TestInteger(t *testing.T) {
	check(t, rows.Type{Kind: rows.Integer}, For(rows.Integer, Notation{}), map[string]string{
		"009": "9", "-0": "0", "+12": "12", "12-": "-12", "12 +": "12", "-  12": "-12", "000000000000000000000001": "1",
		"9223372036854775807": "9223372036854775807", "9223372036854775808-": "-9223372036854775808",
		"9223372036854775808": "!does not fit", "18446744073709551617": "!does not fit",
		"-": "!is not", "-1-": "!is not", "1 2": "!is not", "1.0": "1", "1.5": "!is not", "12.000": "!is not", "(12)": "-12", "1.2E+03": "1200", "()": "!is not", "1,000": "!is not", "１": "!is not",
	})
}

func TestDecimal(t *testing.T) {
	check(t, money, For(rows.Decimal, Notation{ImpliedPoint: true}), map[string]string{
		"1250": "12.50", "5": "0.05", "12.5": "12.50", "12.": "12.00", ".5-": "-0.50", "1.2500": "1.25", "-0": "0.00", ".000": "0.00",
		"999999999999999999": "9999999999999999.99", "0000000000000000000012": "0.12",
		"1.255": "!has more decimal places", "99999999999999999.": "!has more digits", "1,5": "!has a comma", ".": "!is not", "1.2.3": "!is not",
		"1e3": "1000.00", "-1.25E+1": "-12.50", "1e-3": "!has more decimal places", "(1,250.50)": "-1250.50", "(125)": "-1.25", "\u22123.5": "-3.50", "1,250": "!has a comma", "12,50.5": "!has a comma",
	})
	check(t, money, For(rows.Decimal, Notation{DecimalComma: true}), map[string]string{"12": "12.00", "1,5": "1.50", "1.500": "!is not", "1.500,25": "1500.25", "1\u00a0500,25": "1500.25", "1'500": "1500.00", "1'50": "!is not"})
}

func TestMainframeDecimals(t *testing.T) {
	check(t, money, For(rows.Decimal, Notation{ImpliedPoint: true, Zoned: true}), map[string]string{
		"125{": "12.50", "125}": "-12.50", "12A": "1.21", "12I": "1.29", "12J": "-1.21", "12R": "-1.29", "12p": "-1.20", "12y": "-1.29",
		"J25": "-1.25", "125": "1.25", "125-": "-1.25", "}": "0.00", "1J5": "!is not a zoned", "J2J": "!is not a zoned", "-12J": "!is not a zoned", "-": "!is not a zoned",
	})
	check(t, money, Packed, map[string]string{
		"\x12\x34\x5c": "123.45", "\x12\x34\x5d": "-123.45", "\x1f": "0.01", "\x1b": "-0.01", "\x12\x34": "!is not a packed", "\x1a\x2c": "!is not a packed",
	})
	check(t, rows.Type{Kind: rows.Decimal, Precision: 38}, Packed, map[string]string{strings.Repeat("\x99", 15) + "\x9d": "-" + strings.Repeat("9", 31)})
}

func TestFloatAndBoolean(t *testing.T) {
	check(t, rows.Type{Kind: rows.Float}, For(rows.Float, Notation{}), map[string]string{
		"1.5": "1.5", "1.5-": "-1.5", "-1E-3": "-0.001", "1D2": "100", "1e21": "1e+21", "NaN": "NaN", "1e999": "!is not", "0x1p2": "!is not", "--1": "!is not", "1_0": "!is not",
	})
	check(t, rows.Type{Kind: rows.Boolean}, For(rows.Boolean, Notation{}), map[string]string{"Y": "true", "FALSE": "false", "0": "false", "Yes": "true", "maybe": "!is not", "\x10": "!is not"})
}

func TestStandardTimes(t *testing.T) {
	check(t, rows.Type{Kind: rows.Date}, For(rows.Date, Notation{}), map[string]string{
		"2004-09-28": "2004-09-28", "20040928": "2004-09-28", "2004/9/8": "2004-09-08", "2000-02-29": "2000-02-29", "2004-09-28 00:00:00": "2004-09-28",
		"1900-02-29": "!is not in the calendar", "00000000": "!is not in the calendar", "01/02/2024": "!is not written", "2004-09-28 10:00": "!has a time",
		"15.03.2024": "2024-03-15", "1.2.2024": "2024-02-01", "15 Mar 2024": "2024-03-15", "15-MAR-2024": "2024-03-15", "15MAR2024": "2024-03-15", "March 5, 2024": "2024-03-05",
		"03.15.2024": "!is not in the calendar", "15/03/2024": "!is not written", "15.03.24": "!is not written", "15 Mar 24": "!is not written", "Mar 2024": "!is not written", "45366": "!is not written",
	})
	check(t, rows.Type{Kind: rows.Timestamp}, For(rows.Timestamp, Notation{}), map[string]string{
		"2004-09-28T13:45:01.5Z": "2004-09-28 13:45:01.500000", "2004-09-28-13.45.01.000002": "2004-09-28 13:45:01.000002", "20040928134501": "2004-09-28 13:45:01",
		"2004-09-28 01:00+02:00": "2004-09-27 23:00:00", "2004-09-28": "2004-09-28 00:00:00",
		"2004-09-28 24:00": "!is not in", "2004-09-28 01:00:00.0000001": "!is finer", "2004-09-28 1:00 PM": "2004-09-28 13:00:00", "15.03.2024 13:45": "2024-03-15 13:45:00",
	})
}

func TestFormats(t *testing.T) {
	for format, cases := range map[string]map[string]string{
		"dd/MM/yyyy":              {"28/09/2004": "2004-09-28 00:00:00", "1/2/2004": "2004-02-01 00:00:00", "09/28/2004": "!is not in", "28-09-2004": "!does not fit", "28/09/04": "!does not fit"},
		"YYYYMMDDHHMMSS":          {"20040928134501": "2004-09-28 13:45:01", "2004092813451": "!does not fit"},
		"mm/dd/yy hh:mm a":        {"09/28/68 12:05 am": "2068-09-28 00:05:00", "09/28/69  1:05 PM": "1969-09-28 13:05:00", "09/28/69 13:05 PM": "!is not in"},
		"yyyyDDD":                 {"2004366": "2004-12-31 00:00:00", "2003366": "!is not in", "2003000": "!is not in"},
		"dd-MMM-yyyy":             {"28-SEP-2004": "2004-09-28 00:00:00", "28-June-2004": "2004-06-28 00:00:00"},
		"yyyy-MM-dd'T'HH:mm:ss.S": {"2004-09-28T13:45:01.25": "2004-09-28 13:45:01.250000"},
		"%d.%m.%Y %T%z":           {"28.09.2004 13:45:01-0130": "2004-09-28 15:15:01"},
		"02 Jan 2006 15:04":       {"28 Sep 2004 13:45": "2004-09-28 13:45:00"},
	} {
		pattern, err := datepattern.Compile(format)
		if err != nil {
			t.Fatal(err)
		}
		check(t, rows.Type{Kind: rows.Timestamp}, For(rows.Timestamp, Notation{Pattern: pattern}), cases)
	}
	for _, format := range []string{"yyyy-MM-dd Q", "%Y-%m-%q", "yyyy-MM 'open"} {
		if _, err := datepattern.Compile(format); err == nil {
			t.Errorf("%q was accepted", format)
		}
	}
}

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		same := func(kind rows.Type, text string) {
			if got := outcome(kind, For(kind.Kind, Notation{}), text); got != text {
				t.Fatalf("%s %q gives %q", kind, text, got)
			}
		}
		same(rows.Type{Kind: rows.Integer}, strconv.FormatInt(rapid.Int64().Draw(t, "integer"), 10))

		moment := time.Unix(rapid.Int64Range(-62135596800, 253402300799).Draw(t, "second"), 0).UTC()
		column := rows.NewVector(rows.Type{Kind: rows.Timestamp})
		if err := standardTime(column, []byte(moment.Format(time.DateTime))); err != nil || column.Words[0] != moment.UnixMicro() {
			t.Fatal(moment, column.Words, err)
		}
		same(column.Type, moment.Format(time.DateTime))

		scale := rapid.IntRange(0, 38).Draw(t, "scale")
		unscaled, _ := new(big.Int).SetString(rapid.StringMatching(`-?[0-9]{1,38}`).Draw(t, "digits"), 10)
		value := new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
		same(rows.Type{Kind: rows.Decimal, Precision: 38, Scale: scale}, value.FloatString(scale))
	})
}
