package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/queue"
)

// Line prints one line that cannot steer a terminal.
func Line(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Printable(fmt.Sprintf(format, args...)))
}

// Clock shows a time as this host's clock does, with its distance from UTC.
func Clock(t time.Time) string { return t.Local().Format(time.DateTime + " -07:00") }

// CleanerFor returns Printable if a file is a terminal, and else nil.
func CleanerFor(file *os.File) func(string) string {
	if isTerminal(file) {
		return Printable
	}
	return nil
}

// leftByJSON matches the characters that can steer a terminal, and that JSON leaves as they are.
var leftByJSON = regexp.MustCompile(`[\x{7f}-\x{9f}\x{61c}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// PrintJSON writes a value on one line, or indented for a value that stands alone.
func PrintJSON[T any](w io.Writer, value T, indent string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(escapeControls(text.Bytes()))
	return err
}

func escapeControls(text []byte) []byte {
	if !slices.ContainsFunc(text, func(b byte) bool { return b >= 0x7f }) {
		return text
	}
	return leftByJSON.ReplaceAllFunc(text, func(character []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(character)[0]) })
}

// PrintHeading begins a list of which only the latest may be shown.
func PrintHeading(w io.Writer, title string, shown int, all int64) {
	if int64(shown) < all {
		Line(w, "%s: %d (the latest %d; see --limit)", title, all, shown)
	} else {
		Line(w, "%s: %d", title, all)
	}
}

// PrintStatus ends with what needs attention, where a terminal leaves it in view.
func PrintStatus(w io.Writer, status *aggregator.Status) {
	PrintHeading(w, "Landed", len(status.Landed), status.LandedCount)
	for _, f := range slices.Backward(status.Landed) {
		facts := notes{report.Size(f.Size)}
		if f.Skipped {
			facts = notes{"skipped: the target existed"}
		}
		if !f.Skipped && f.Name != strings.TrimSuffix(f.TargetName, "/") {
			facts.add("sent as %s", f.TargetName)
		}
		facts.addSender(f.SourceHost, f.Partner, f.KeyID)
		facts.add("replaced %s", f.Replaced)
		Line(w, "  %s  %s  (%s)", Clock(f.Time), f.Name, facts)
	}
	Line(w, "Incomplete: %d", len(status.Incomplete))
	for _, t := range status.Incomplete {
		why := t.Reason
		lacksPieces := t.Missing != "" && t.ReasonCode != string(fault.BaseMissing)
		if lacksPieces && t.TotalPieceCount > 0 {
			why = fmt.Sprintf("%d of %d pieces are here; missing %.200s", t.Received, t.TotalPieceCount, t.Missing)
		} else if lacksPieces {
			why = fmt.Sprintf("%d of an unknown number of pieces are here; missing %.200s", t.Received, t.Missing)
		}
		facts := notes{"TransferId " + t.TransferID}
		facts.addSender(t.SourceHost, t.Partner, t.KeyID)
		Line(w, "  %s  %s  (%s): %s", Clock(t.LastPieceTime), t.TargetName, facts, why)
	}
	if len(status.Missing) > 0 {
		Line(w, "Missing transfers:")
	}
	for _, m := range status.Missing {
		Line(w, "  %s  %s", Clock(m.Noticed), m)
	}
	PrintHeading(w, "Refused", len(status.Refused), status.RefusedCount)
	for _, r := range slices.Backward(status.Refused) {
		if r.TargetName == "" {
			Line(w, "  %s  %s", Clock(r.Time), r.Reason)
		} else {
			facts := notes{"TransferId " + r.TransferID}
			facts.addSender(r.SourceHost, "", r.KeyID)
			Line(w, "  %s  %s  (%s; pieces set aside: %d): %s", Clock(r.Time), r.TargetName, facts, r.Pieces, r.Reason)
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
