package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/queue"
)

// Line prints one line that cannot steer a terminal.
func Line(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Printable(fmt.Sprintf(format, args...)))
}

// Clock shows a time as this host's clock does.
func Clock(t time.Time) string { return t.Local().Format(time.DateTime) }

// PrintJSON writes a value on one line, or indented for a value that stands alone.
func PrintJSON[T any](w io.Writer, value T, indent string) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	return encoder.Encode(value)
}

// PrintStatus ends with what needs attention, where a terminal leaves it in view.
func PrintStatus(w io.Writer, status *aggregator.Status) {
	heading := func(title string, shown int, all int64) {
		if int64(shown) < all {
			Line(w, "%s: %d (the latest %d; see --limit)", title, all, shown)
		} else {
			Line(w, "%s: %d", title, all)
		}
	}
	heading("Landed", len(status.Landed), status.LandedCount)
	for _, f := range slices.Backward(status.Landed) {
		note := humanize.IBytes(uint64(f.Size))
		if f.Skipped {
			note = "skipped: the target existed"
		}
		if !f.Skipped && f.Name != strings.TrimSuffix(f.TargetName, "/") {
			note += ", sent as " + f.TargetName
		}
		if f.SourceHost != "" {
			note += ", from " + f.SourceHost
		}
		if f.KeyID != "" {
			note += ", key " + f.KeyID
		}
		if f.Replaced != "" {
			note += ", replaced " + f.Replaced
		}
		Line(w, "  %s  %s  (%s)", Clock(f.Time), f.Name, note)
	}
	heading("Incomplete", len(status.Incomplete), int64(len(status.Incomplete)))
	for _, t := range status.Incomplete {
		why := t.Reason
		if t.Missing != "" && t.TotalPieceCount > 0 {
			why = fmt.Sprintf("%d of %d pieces are here; missing %.200s", t.Received, t.TotalPieceCount, t.Missing)
		} else if t.Missing != "" {
			why = fmt.Sprintf("%d of an unknown number of pieces are here; missing %.200s", t.Received, t.Missing)
		}
		Line(w, "  %s  %s  (TransferId %s): %s", Clock(t.LastPieceTime), t.TargetName, t.TransferID, why)
	}
	heading("Refused", len(status.Refused), status.RefusedCount)
	for _, r := range slices.Backward(status.Refused) {
		if r.TargetName == "" {
			Line(w, "  %s  %s", Clock(r.Time), r.Reason)
		} else {
			Line(w, "  %s  %s  (TransferId %s; pieces set aside: %d): %s", Clock(r.Time), r.TargetName, r.TransferID, r.Pieces, r.Reason)
		}
	}
	PrintProblems(w, status.Problems)
}

// PrintProblems lists what needs attention.
func PrintProblems(w io.Writer, problems []health.Problem) {
	Line(w, "Problems: %d", len(problems))
	for _, p := range problems {
		Line(w, "  %s  %s: %s", Clock(p.Since), p.Kind, p.Text)
	}
}

// PrintPiece shows a delivery's properties, and reports whether the piece is sound.
func PrintPiece(w io.Writer, delivery queue.Delivery, asJSON bool) (isSound bool) {
	properties := map[string]any{}
	problem := delivery.Err
	if delivery.Piece != nil {
		properties = delivery.Piece.Properties()
		problem = delivery.Piece.Validate()
	}
	if asJSON {
		properties["origin"] = delivery.Origin
		if problem != nil {
			properties["problem"] = problem.Error()
		}
		for name, value := range properties {
			if _, err := json.Marshal(value); err != nil {
				properties[name] = fmt.Sprint(value) // such as NaN, which JSON lacks
			}
		}
		return PrintJSON(w, properties, "") == nil && problem == nil
	}
	Line(w, "%s", delivery.Origin)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		Line(w, "  %-22s %v", name+":", properties[name])
	}
	if problem != nil {
		Line(w, "  This piece would be refused: %v", problem)
	}
	return problem == nil
}
