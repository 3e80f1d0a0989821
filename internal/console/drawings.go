package console

import (
	"fmt"
	"math"

	"github.com/piecewise-mft/piecewise/internal/console/view"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/report"
)

// chart is a bar chart in a box that is 100 high, and has a width of 10 for each step of time.
type chart struct {
	Title, Top, Summary string
	Width               int
	Bars                []bar
	Ticks               []string
}

type bar struct {
	X, Y, Width, Height float64
	Series, Title       string
}

// chartsOf returns one of files and one of bytes.
func chartsOf(t view.Traffic) []chart {
	return []chart{
		newChart(t, "Files", grouped, func(b view.Bar) [2]int64 { return [2]int64{b.SentFiles, b.LandedFiles} }),
		newChart(t, "Bytes", report.Size, func(b view.Bar) [2]int64 { return [2]int64{b.SentBytes, b.LandedBytes} }),
	}
}

func newChart(t view.Traffic, what string, spell func(int64) string, valuesOf func(view.Bar) [2]int64) chart {
	total := valuesOf(t.Total)
	c := chart{Title: what + " an hour", Width: 10 * len(t.Bars), Summary: spell(total[0]) + " sent, " + spell(total[1]) + " landed"}
	if t.Span == "hour" {
		c.Title = what + " a minute"
	}
	top := int64(1)
	for _, b := range t.Bars {
		values := valuesOf(b)
		top = max(top, values[0], values[1])
	}
	c.Top = spell(top)
	for i, b := range t.Bars {
		for side, series := range []string{"sent", "landed"} {
			if value := valuesOf(b)[side]; value > 0 {
				height := math.Ceil(100 * float64(value) / float64(top))
				title := fmt.Sprintf("%s %s from %s", spell(value), series, b.Start.Format("15:04 MST"))
				c.Bars = append(c.Bars, bar{X: float64(10*i + 1 + 4*side), Y: 100 - height, Width: 4, Height: height, Series: series, Title: title})
			}
		}
	}
	for _, at := range []int{0, len(t.Bars) / 2, len(t.Bars) - 1} {
		c.Ticks = append(c.Ticks, t.Bars[at].Start.Format("15:04 MST"))
	}
	return c
}

// A map has at most this many cells. With more pieces, each stands for several.
const mostCells = 100

// pieceMap draws which pieces have come. Its runs are cells of one state that follow each other.
type pieceMap struct {
	Cells int
	Runs  []run
}

type run struct {
	X, Width int
	// State is "here", "missing" if a later piece has overtaken one of the cell's, or "due".
	State string
}

func pieceMapOf(t view.Transfer) pieceMap {
	missing, _ := ranges.Parse(t.Missing) // a whole transfer has none
	total := t.TotalPieces
	if total == 0 { // a stream gets some room for what is to come
		total = t.Highest + min(t.Highest/4+1, math.MaxInt64-t.Highest)
	}
	m := pieceMap{Cells: int(min(total, mostCells))}
	// edge is total*cell/Cells, without an overflow.
	edge := func(cell int) int64 {
		cells := int64(m.Cells)
		return total/cells*int64(cell) + total%cells*int64(cell)/cells
	}
	for cell := range m.Cells {
		first := edge(cell) + 1
		for len(missing) > 0 && missing[0].Last < first {
			missing = missing[1:]
		}
		state := "here"
		if len(missing) > 0 && missing[0].First <= edge(cell+1) {
			state = "due"
			if max(missing[0].First, first) <= t.Highest {
				state = "missing"
			}
		}
		if last := len(m.Runs) - 1; last >= 0 && m.Runs[last].State == state {
			m.Runs[last].Width++
		} else {
			m.Runs = append(m.Runs, run{X: cell, Width: 1, State: state})
		}
	}
	return m
}

// Edges returns a path with a line between each two cells.
func (m pieceMap) Edges() (path string) {
	for cell := 1; cell < m.Cells; cell++ {
		path += fmt.Sprintf("M%d 0v10", cell)
	}
	return path
}

// percentOf returns "" where the whole is not known. It says 100 only when all is there.
func percentOf(t view.Transfer) string {
	if t.TotalPieces == 0 {
		return ""
	}
	return fmt.Sprint(math.Floor(100*float64(t.Pieces)/float64(t.TotalPieces)), "%")
}
