package table

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/piecewise-mft/piecewise/internal/table/rejects"
)

// Result says what became of a source. The counts are also set if it was refused.
type Result struct {
	Load int64 // the number of the load that has its rows
	// Repeated says that the table had its name and content already, and the counts are from then.
	// IsSameFile adds that it has not arrived again, but stayed in its place.
	Repeated, IsSameFile bool
	// Shortfall tells of bad rows that no error-threshold allows. The good ones are loaded.
	Shortfall string
	Guarded   int64 // values that got an apostrophe, since a spreadsheet would run them
	Replaced  bool  // its rows took the place of those from its earlier content
	Good, Bad int64
	Rejects   string // the path of the file with the bad rows
	FirstBad  string // what was wrong with the first of them
	Notes     []string
	Digest    string // of its content: xxh64, a colon and the sum
	// ByType has the good rows in the table of each record type, if each has its own. Load is then the first one's.
	ByType []TypeCount
}

// TypeCount counts the good rows of one record type.
type TypeCount struct {
	Name string
	Good int64
}

// Details are what an event says of a source's rows.
func (r Result) Details() map[string]string {
	details := map[string]string{"goodRows": strconv.FormatInt(r.Good, 10), "badRows": strconv.FormatInt(r.Bad, 10)}
	if r.Rejects != "" {
		details["rejects"] = r.Rejects
	}
	if r.Guarded > 0 {
		details["guardedValues"] = strconv.FormatInt(r.Guarded, 10)
	}
	if r.Load > 0 {
		details["load"] = strconv.FormatInt(r.Load, 10)
	}
	if r.Repeated {
		details["loadedBefore"] = "true"
	}
	return details
}

// Warnings returns what an operator should know of the load of the file with a name.
func (r Result) Warnings(name string) (warnings []string) {
	for _, note := range r.Notes {
		warnings = append(warnings, name+": "+note)
	}
	if r.FirstBad != "" {
		bad := strconv.FormatInt(r.Bad, 10) + " " + english.PluralWord(int(r.Bad), "bad row", "")
		warnings = append(warnings, fmt.Sprintf("%s has %s, set aside in %s; the first is %s", name, bad, r.Rejects, r.FirstBad))
	}
	return warnings
}

func (r *Result) count(good int64, bad *rejects.File) {
	r.Good = good
	if bad.Count > 0 {
		r.Bad = bad.Count
		r.FirstBad = bad.First
		r.Rejects = bad.Path
	}
}

// add makes the result in one record type's table a part of that in all.
func (r *Result) add(recordType string, part Result) {
	r.ByType = append(r.ByType, TypeCount{Name: recordType, Good: part.Good})
	r.Load = cmp.Or(r.Load, part.Load)
	r.Repeated = r.Repeated && part.Repeated
	r.IsSameFile = r.IsSameFile && part.IsSameFile
	r.Replaced = r.Replaced || part.Replaced
	r.Guarded += part.Guarded
	r.Good += part.Good
	r.Bad += part.Bad
	r.Shortfall = joined(r.Shortfall, part.Shortfall)
	r.Rejects = joined(r.Rejects, part.Rejects)
	r.FirstBad = cmp.Or(r.FirstBad, part.FirstBad)
	r.Notes = append(r.Notes, part.Notes...)
	r.Digest = cmp.Or(r.Digest, part.Digest)
}

func joined(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + " and " + b
}
