package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// These tests need no server. Those of package table load rows into one.

func TestPasswordIsNeverShown(t *testing.T) {
	for address, isValid := range map[string]bool{
		"postgres://u:hunter2@127.0.0.1/db":                  true,
		"POSTGRESQL://127.0.0.1/db?password=hunter2":         true,
		"postgres://u:1/hunter2@127.0.0.1/db":                false,
		"postgres://u:1?hunter2@127.0.0.1/db":                false,
		"postgres://u:1#hunter2@127.0.0.1/db":                false,
		"postgres://127.0.0.1/db?password=hunter2&sslmode=x": false,
	} {
		db, err := New(address)
		if !IsURL(address) || (err == nil) != isValid || strings.Contains(fmt.Sprint(db, err), "hunter2") {
			t.Errorf("%s: got %v, %v", address, db, err)
		}
	}
}

func TestTextIsSentAsItsColumnReadsIt(t *testing.T) {
	const bad = "a bad row"
	const threeCharacters, fourDigitsOneBehindThePoint = 3 + 4, 4<<16 + 1 + 4 // as the server's modifiers have it
	for _, c := range []struct {
		plain      string
		modifier   int
		text, want string
	}{
		{"smallint", noModifier, "12.00", "12"},
		{"smallint", noModifier, "32768", bad},
		{"numeric", fourDigitsOneBehindThePoint, "123.5", "123.5"},
		{"numeric", fourDigitsOneBehindThePoint, "1.55", bad},
		{"real", noModifier, "-Infinity", "-Infinity"},
		{"character varying", threeCharacters, "née", "née"},
		{"character varying", threeCharacters, "abcd", bad},
		{"text", noModifier, "a\x00", bad},
		{"text", noModifier, "a\t\\N\n", `a\t\\N\n`},
		{"date", noModifier, "2024-06-01 10:00", bad},
		{"timestamp with time zone", 0, "2024-06-01T10:00+02:00", "2024-06-01 08:00:00+00:00"},
		{"timestamp with time zone", 0, "2024-06-01T10:00:00.5", bad},
	} {
		column := describe(database.Column{}, c.plain, c.modifier, true)
		value := rows.NewVector(rows.Type{})
		value.AppendBytes([]byte(c.text))
		writer := copyWriter{scratch: rows.NewVector(rows.Type{})}
		got := bad
		if text, err := writer.valueText(&column, value, 0); err == nil {
			got = string(appendEscaped(nil, text))
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
