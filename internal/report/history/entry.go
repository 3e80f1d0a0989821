package history

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
)

// The roles of agents.
const (
	Sender   = "sender"
	Receiver = "receiver"
)

// Entry is an event in a history. Its JSON form is a line of history --json.
type Entry struct {
	report.Event
	// Sequence counts a history's entries from 1.
	Sequence int64 `json:"sequence,omitempty"`
	// Role and Label are those of the agent.
	Role  string `json:"role,omitempty"`
	Label string `json:"label,omitempty"`
	// AgentHost is where the agent runs, if the entry was gathered from there.
	AgentHost string `json:"agentHost,omitempty"`
}

// Outcome is the plain word for a kind of event. Several kinds can share one.
type Outcome string

// The outcomes.
const (
	Sent      Outcome = "sent"
	Landed    Outcome = "landed"
	Skipped   Outcome = "skipped"
	Failed    Outcome = "failed"
	Stalled   Outcome = "stalled"
	Resent    Outcome = "resent"
	Cancelled Outcome = "cancelled"
	Deleted   Outcome = "deleted"
	Archived  Outcome = "archived"
	Late      Outcome = "late"
	Noted     Outcome = "noted"
)

// Outcomes lists them all.
var Outcomes = []Outcome{Sent, Landed, Skipped, Failed, Stalled, Resent, Cancelled, Deleted, Archived, Late, Noted}

var outcomeOfKind = map[report.Kind]Outcome{
	report.FileSent:           Sent,
	report.FileDelivered:      Landed,
	report.FileLanded:         Landed,
	report.FolderCreated:      Landed,
	report.FileIngested:       Landed,
	report.FileSkipped:        Skipped,
	report.TransferSuperseded: Skipped,
	report.FileRefused:        Failed,
	report.PieceRefused:       Failed,
	report.TransferRefused:    Failed,
	report.TransferExpired:    Failed,
	report.CommandFailed:      Failed,
	report.FileKept:           Failed,
	report.AgentFailed:        Failed,
	report.TransferStalled:    Stalled,
	report.TransfersMissing:   Stalled,
	report.ReceiptOverdue:     Stalled,
	report.PiecesResent:       Resent,
	report.TransferCancelled:  Cancelled,
	report.FileDeleted:        Deleted,
	report.FileArchived:       Archived,
	report.FileLate:           Late,
	report.LateFileArrived:    Late,
}

// Outcome says in a word what the entry means for its file.
func (e Entry) Outcome() Outcome {
	if e.Kind == report.FileSent && e.TargetFileInfo != nil { // its sender has waited for the receipt
		return Landed
	}
	return cmp.Or(outcomeOfKind[e.Kind], Noted)
}

// Size returns that of the source, or else what has landed, and whether either is known.
func (e Entry) Size() (size int64, isKnown bool) {
	switch {
	case e.SourceFileInfo != nil:
		return e.SourceFileInfo.Size, true
	case e.TargetFileInfo != nil:
		return e.TargetFileInfo.Size, true
	}
	return 0, false
}

// Source returns the file's path on the host that sent it, or "".
func (e Entry) Source() string {
	if e.SourceFileInfo == nil {
		return ""
	}
	return e.SourceFileInfo.File
}

// Target returns where the file has landed or was archived, or "".
func (e Entry) Target() string {
	if e.TargetFileInfo == nil {
		return ""
	}
	return e.TargetFileInfo.Path
}

// row is an entry as it is stored.
type row struct {
	sequence int64
	keys
	// added is when this host stored it, in Unix milliseconds. The entry's own time may come from another clock.
	added int64
	text  string
}

// keys are the parts of a row that follow from its entry, and serve to find it.
type keys struct {
	started int64 // in Unix milliseconds
	id      string
	terms   string
}

func keysOf(e *Entry) keys {
	return keys{started: e.StartTime.UnixMilli(), id: e.ID, terms: termsOf(e)}
}

func newRow(entry Entry, now time.Time) (row, error) {
	if entry.ID == "" {
		entry.ID = rand.Text()
	}
	if entry.Time.IsZero() {
		entry.Time = now
	}
	entry.Event = entry.Writable()
	entry.Time = entry.Time.UTC()
	entry.StartTime = entry.StartTime.UTC()
	entry.Sequence = 0
	text, err := json.Marshal(&entry)
	return row{keys: keysOf(&entry), added: now.UnixMilli(), text: string(text)}, err
}

func (r *row) decode() (Entry, error) {
	var entry Entry
	if err := json.Unmarshal([]byte(r.text), &entry); err != nil {
		return entry, fmt.Errorf("entry %d of the history is damaged: %w", r.sequence, err)
	}
	entry.Sequence = r.sequence
	return entry, nil
}
