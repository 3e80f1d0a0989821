package bench_test

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// ratio is a row of the first table. A target of 0 is none.
type ratio struct {
	job, peer            string
	ours, theirs, target float64
}

// fact is a row of the second table.
type fact struct{ what, measured, limit string }

const (
	ratioHeader = "| Job | Peer | Piecewise | Peer's time | Ratio | Target |"
	factHeader  = "| Measure | Result | Limit |"
)

// publish prints results and, after a full set of rounds, puts them in the manual.
func (a *arena) publish(ratios []ratio, facts ...fact) {
	docs := filepath.Join(testtool.Checkout(), "docs")
	page := strings.Split(testtool.ReadFile(a, filepath.Join(docs, "performance.md")), "\n")
	for _, r := range ratios {
		target := ""
		if r.target > 0 {
			target = fmt.Sprint(r.target)
		}
		peer, _, _ := strings.Cut(r.peer+" |", "(") // brackets may hold figures
		row := fmt.Sprintf("| %s | %s | %.2f s | %.2f s | %.2f | %s |", r.job, r.peer, r.ours, r.theirs, r.ours/r.theirs, target)
		page = withRow(page, ratioHeader, "| "+r.job+" | "+peer, row)
	}
	for _, f := range facts {
		page = withRow(page, factHeader, "| "+f.what+" |", fmt.Sprintf("| %s | %s | %s |", f.what, f.measured, f.limit))
	}
	if os.Getenv("PIECEWISE_BENCH_ROUNDS") == "" {
		testtool.WriteFile(a, filepath.Join(docs, "performance.md"), strings.Join(page, "\n"))
		first, end := rowsOf(page, ratioHeader)
		testtool.WriteFile(a, filepath.Join(docs, "performance.svg"), chart(page[first:end]))
	}
}

func rowsOf(page []string, header string) (first, end int) {
	first = slices.Index(page, header) + 2
	return first, first + slices.Index(page[first:], "")
}

// withRow replaces the row that starts with a key, or adds one to the first table with a header.
func withRow(page []string, header, key, row string) []string {
	fmt.Println(row)
	if at := slices.IndexFunc(page, func(line string) bool { return strings.HasPrefix(line, key) }); at >= 0 {
		return slices.Replace(page, at, at+1, row)
	}
	_, end := rowsOf(page, header)
	return slices.Insert(page, end, row)
}

// chart draws each ratio as a bar, with a tick at its target and a line at the peer's time.
func chart(rows []string) string {
	const left, unit, pitch, top, widest = 400, 200, 36, 44, 2.0
	var svg strings.Builder
	height := top + pitch*len(rows) + 8
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="860" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="22" font-weight="bold">Piecewise's time as a share of the peer's (shorter is faster; the tick is the target)</text>
<line x1="%[2]d" x2="%[2]d" y1="%[3]d" y2="%[1]d" stroke="#bbb"/>
`, height, left+unit, top-8)
	for i, row := range rows {
		cells, y := strings.Split(html.EscapeString(row), "|"), top+pitch*i
		share, _ := strconv.ParseFloat(strings.TrimSpace(cells[5]), 64)
		target, _ := strconv.ParseFloat(strings.TrimSpace(cells[6]), 64)
		colour := "#2a7ab0"
		if target > 0 && share > target {
			colour = "#d9822b"
		}
		fmt.Fprintf(&svg, `<text x="10" y="%d">%s</text><text x="10" y="%d" fill="#666" font-size="11">against%s</text>`, y+10, cells[1], y+24, cells[2])
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="20" fill="%s"/>`, left, y+2, unit*min(share, widest), colour)
		if target > 0 {
			fmt.Fprintf(&svg, `<rect x="%.0f" y="%d" width="2" height="26"/>`, left+unit*target, y-1)
		}
		fmt.Fprintf(&svg, `<text x="850" y="%d" text-anchor="end">%.2f</text>`+"\n", y+17, share)
	}
	return svg.String() + "</svg>\n"
}
