package table

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"
)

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
