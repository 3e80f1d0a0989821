package table_test

import (
	"database/sql"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// randomColumn draws values in the one spelling that normalized gives them too.
type randomColumn struct {
	schemaType string
	values     *rapid.Generator[string]
	normalized func(stored any) string
}

func asIs(stored any) string { return fmt.Sprint(stored) }

func randomTimes(layout string) randomColumn {
	const first, last = -62_135_596_800_000_000, 253_402_300_799_999_999 // the years 1 to 9999
	return randomColumn{
		values: rapid.Map(rapid.Int64Range(first, last), func(micros int64) string { return time.UnixMicro(micros).UTC().Format(layout) }),
		normalized: func(stored any) string {
			if text, isText := stored.(string); isText {
				stored, _ = time.Parse(strings.TrimSuffix(layout, ".000000"), text)
			}
			return stored.(time.Time).UTC().Format(layout)
		},
	}
}

func randomColumns() []randomColumn {
	date := randomTimes(time.DateOnly)
	date.schemaType = "date"
	timestamp := randomTimes(time.DateTime + ".000000")
	timestamp.schemaType = "timestamp"
	floatText := func(value float64) string { return strconv.FormatFloat(value+0, 'g', -1, 64) } // adding 0 drops the sign of -0
	return []randomColumn{
		date, timestamp,
		{"string", rapid.Map(rapid.String(), func(text string) string { return strings.ReplaceAll(text, "\x00", "") }), asIs},
		{"string", rapid.StringMatching(`[\\N.\t\r\n"' ,0-9e-]{0,6}`), asIs},
		{"integer", rapid.Map(rapid.Int64(), func(value int64) string { return fmt.Sprint(value) }), asIs},
		{"decimal, scale: 4", rapid.StringMatching(`(-?[1-9][0-9]{0,33}|0)\.[0-9]{4}`), asIs},
		{"float", rapid.Map(rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64), floatText), func(stored any) string { return floatText(stored.(float64)) }},
		{"boolean", rapid.SampledFrom([]string{"true", "false"}), func(stored any) string { return fmt.Sprint(stored == true || stored == int64(1)) }},
	}
}

const null = "\x00"

func TestRandomRowsComeBackFromBothDatabases(t *testing.T) {
	testtool.QuickChecks(t, 30)
	server := tabletest.StartPostgres(t)
	count := 0
	rapid.Check(t, func(r *rapid.T) {
		count++
		name := fmt.Sprint("t", count)
		columns := rapid.SliceOfN(rapid.SampledFrom(randomColumns()), 1, 8).Draw(r, "columns")
		schema := "header-rows: 1\ndelimiter: ','\nquote: '\"'\ncolumns:\n- {name: id, type: integer}\n"
		content := "id"
		for i, column := range columns {
			schema += fmt.Sprintf("- {name: c%d, type: %s}\n", i, column.schemaType)
			content += fmt.Sprint(",c", i)
		}
		var want []string
		for id := range rapid.IntRange(1, 20).Draw(r, "rows") {
			content += fmt.Sprint("\n", id)
			for _, column := range columns {
				value := rapid.OneOf(column.values, column.values, rapid.Just(null)).Draw(r, "value")
				want = append(want, value)
				content += ","
				if value != null {
					content += `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
				}
			}
		}
		key := rapid.SampledFrom([][]string{nil, {"id"}}).Draw(r, "key")
		asCSV := source("/a.csv", content+"\n")
		inORC := open(t, schema, table.Options{Format: "orc"})
		inORC.loadSource(asCSV)
		for _, way := range []struct {
			driver, into, schema string
			source               table.Source
		}{
			{"sqlite", "data.db", schema, asCSV},
			{"pgx", server.URL, schema, asCSV},
			{"sqlite", "data.db", "", source("/a.orc", inORC.text())},
		} {
			f := open(t, way.schema, table.Options{Into: way.into, Table: name, Key: key})
			result, err := f.Load(t.Context(), way.source)
			must(t, f.Close())
			if err != nil || result.Bad > 0 {
				r.Fatalf("%s into %s: %v %s", way.source.FileName, way.driver, err, result.FirstBad)
			}
			if got := readBack(t, way.driver, f.options.Into, name, columns); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
				r.Fatalf("%s into %s gives\n%q, want\n%q", way.source.FileName, way.driver, got, want)
			}
		}
	})
}

func readBack(t *testing.T, driver, address, table string, columns []randomColumn) (values []string) {
	db, err := sql.Open(driver, address)
	must(t, err)
	defer db.Close()
	result, err := db.Query("SELECT * FROM " + table + " ORDER BY id")
	must(t, err)
	defer result.Close()
	stored := make([]any, len(columns))
	targets := []any{new(int)}
	for i := range stored {
		targets = append(targets, &stored[i])
	}
	for result.Next() {
		must(t, result.Scan(targets...))
		for i, column := range columns {
			if stored[i] == nil {
				values = append(values, null)
			} else {
				values = append(values, column.normalized(stored[i]))
			}
		}
	}
	must(t, result.Err())
	return values
}
