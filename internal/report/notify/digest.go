package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

const (
	maxSubject = 150
	maxText    = 600
	// maxDeadlines is how many events of deadlines a mail lists, of each kind.
	maxDeadlines = 1000
)

// digest is the content of one mail. It lists the first events of each kind and reason, and counts the rest.
type digest struct {
	groups []*group
	count  int
	lastID string
}

type group struct {
	likeness string
	listed   []report.Event
	count    int
}

func (d *digest) add(entry history.Entry, repeats int) {
	d.count++
	d.lastID = entry.ID
	i := slices.IndexFunc(d.groups, func(g *group) bool { return g.likeness == likeness(entry) })
	isDeadline := slices.Contains(deadlines, entry.Kind)
	if i < 0 {
		i = len(d.groups)
		if entry.Kind == report.FileLate { // no storm may bury it
			i = 0
		}
		d.groups = slices.Insert(d.groups, i, &group{likeness: likeness(entry)})
	}
	g := d.groups[i]
	g.count++
	if g.count <= repeats || (isDeadline && g.count <= maxDeadlines) {
		g.listed = append(g.listed, entry.Event)
	}
}

func (d *digest) subject(speaker string) string {
	first := d.groups[0].listed[0]
	subject := fmt.Sprintf("Piecewise %s: %s", first.Kind, plain(filesOf(first), maxSubject))
	if d.count > 1 {
		subject += fmt.Sprintf(", and %d more", d.count-1)
	}
	return subject + " (" + plain(speaker, maxSubject) + ")"
}

func (d *digest) body(speaker string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The %s reports %s.\n", plain(speaker, maxText), report.Count(int64(d.count), "event"))
	for _, g := range d.groups {
		fmt.Fprintf(&text, "\n%s: %d\n", plain(g.likeness, maxText), g.count)
		for _, e := range g.listed {
			fmt.Fprintf(&text, "  %s  %s\n", e.Time.Local().Format("2006-01-02 15:04:05 MST"), describe(e))
		}
		if rest := g.count - len(g.listed); rest > 0 {
			fmt.Fprintf(&text, "  and %d more: see piecewise history\n", rest)
		}
	}
	return text.String()
}

func filesOf(e report.Event) string {
	name := e.TargetName
	if name == "" && e.SourceFileInfo != nil {
		name = e.SourceFileInfo.File
	}
	name = cmp.Or(name, string(e.Details["action"]), "no file")
	if sender := cmp.Or(e.Partner, e.SourceHost); sender != "" {
		return name + " from " + sender
	}
	return name
}

func describe(e report.Event) string {
	if slices.Contains(deadlines, e.Kind) { // the reason names the files
		return plain(e.Reason, maxText)
	}
	text := plain(filesOf(e), maxText)
	if e.TransferID != "" {
		text += " (TransferId " + plain(e.TransferID, maxSubject) + ")"
	}
	if e.Reason != "" {
		text += ": " + plain(e.Reason, maxText)
	}
	return text
}

// plain bounds a text from outside, and puts it in quotes with escapes if it could start a line or
// a header, or pass for an encoded word of one.
func plain(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "..."
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) && !strings.Contains(text, "=?") {
		return text
	}
	return strings.ReplaceAll(strconv.Quote(text), "=?", `=\x3f`)
}
