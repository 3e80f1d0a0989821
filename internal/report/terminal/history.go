package terminal

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

// notes collects what is known of something, for one line.
type notes []string

// add passes over an empty value.
func (n *notes) add(format, value string) {
	if value != "" {
		*n = append(*n, fmt.Sprintf(format, value))
	}
}

func (n notes) String() string { return strings.Join(n, ", ") }

// addSender says who has sent a file. The host is the sender's own claim, and must not pass for a signature.
func (n *notes) addSender(host, partner, keyID string) {
	n.add("from %s", quotedIfNeeded(fmt.Sprintf("%.300s", host)))
	n.add("signed by %s", partner)
	n.add("key %.100s", keyID)
}

// EntryLine says in one line what has happened to which file, when, and who has sent it.
func EntryLine(e history.Entry) string {
	var facts notes
	if size, isKnown := e.Size(); isKnown {
		facts.add("%s", report.Size(size))
	}
	facts.addSender(e.SourceHost, e.Partner, e.KeyID)
	facts.add("%s", checksumOf(e))
	facts = append(facts, particulars(e)...)
	facts.add("TransferId %.100s", e.TransferID)
	facts.add("by %s", agentOf(e))
	name := fmt.Sprintf("%.1024s", cmp.Or(e.TargetName, "-"))
	if strings.ContainsAny(name, `("`) { // it must not pass for the facts after it
		name = strconv.Quote(name)
	}
	return fmt.Sprintf("%s  %-9s  %s  (%s)%s", Clock(e.Time), e.Outcome(), name, facts, reasonOf(e))
}

func checksumOf(e history.Entry) string {
	if e.Checksum == "" {
		return ""
	}
	return strings.TrimSpace(e.ChecksumAlgorithm + " " + e.Checksum)
}

// particulars are what tells an entry from the others of its transfer.
func particulars(e history.Entry) (facts notes) {
	if e.TargetFileInfo != nil && (e.TargetFileInfo.Filename != path.Base(e.TargetName) || e.Kind == report.FileArchived) {
		facts.add("as %s", e.Target())
	}
	switch e.Kind {
	case report.FileLanded, report.FileDelivered, report.FileDeleted, report.FileArchived:
	case report.FileSent:
		facts.add("to %s", e.Queue)
	case report.PiecesResent:
		facts.add("pieces %.200s", e.Missing)
	default:
		facts.add("%s", string(e.Kind))
	}
	for _, name := range slices.Sorted(maps.Keys(e.Details)) {
		facts.add("%s", name+" "+string(e.Details[name]))
	}
	return facts
}

func agentOf(e history.Entry) string {
	agent := strings.TrimSpace(e.Role + " " + e.Label)
	// An agent that was given no label has one such as send or sender-1.
	switch {
	case strings.HasPrefix(e.Role, e.Label):
		agent = e.Role
	case strings.HasPrefix(e.Label, e.Role):
		agent = e.Label
	}
	if e.AgentHost != "" {
		agent = cmp.Or(agent, "an agent") + " on " + e.AgentHost
	}
	return agent
}

func reasonOf(e history.Entry) string {
	if e.Reason == "" {
		return ""
	}
	return ": " + e.Reason
}

// PrintStory sums up a transfer, and then lists all that has happened to its file.
func PrintStory(w io.Writer, story history.Story) {
	own := story.Attempts[story.Own]
	verdict := own.Verdict()
	// fact prints what the verdict says, or else the first entry that knows.
	fact := func(title string, value func(history.Entry) string) {
		for _, e := range append([]history.Entry{verdict}, own.Entries...) {
			if text := value(e); text != "" {
				Line(w, "%-12s%s", title+":", text)
				return
			}
		}
	}
	fact("TransferId", func(e history.Entry) string { return e.TransferID })
	fact("Name", func(e history.Entry) string { return e.TargetName })
	fact("Outcome", func(e history.Entry) string { return fmt.Sprint(e.Outcome(), " at ", Clock(e.Time), reasonOf(e)) })
	fact("Started", startOf)
	fact("Attempt", func(history.Entry) string { return fmt.Sprintf("%d of %d", story.Own+1, len(story.Attempts)) })
	fact("Host", func(e history.Entry) string { return e.SourceHost })
	fact("Signed by", func(e history.Entry) string { return e.Partner })
	fact("Key", func(e history.Entry) string { return e.KeyID })
	fact("Source", history.Entry.Source)
	fact("Queue", func(e history.Entry) string { return e.Queue })
	if verdict.Outcome() == history.Landed {
		fact("Landed as", history.Entry.Target)
	}
	fact("Size", exactSizeOf)
	fact("Checksum", checksumOf)
	fact("Receipt", func(e history.Entry) string { return e.Receipt })

	for i, attempt := range story.Attempts {
		Line(w, "")
		Line(w, "Attempt %d: %s", i+1, cmp.Or(attempt.TransferID, "no transfer began"))
		for _, e := range attempt.Entries {
			facts := particulars(e)
			facts.add("by %s", agentOf(e))
			Line(w, "  %s  %-9s  (%s)%s", Clock(e.Time), e.Outcome(), facts, reasonOf(e))
		}
	}
}

func startOf(e history.Entry) string {
	if e.StartTime.IsZero() {
		return ""
	}
	return Clock(e.StartTime)
}

func exactSizeOf(e history.Entry) string {
	if size, isKnown := e.Size(); isKnown {
		return report.Count(size, "byte")
	}
	return ""
}
