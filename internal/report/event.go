package report

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// Kind says what happened.
type Kind string

// The kinds of event that are written to the event log.
const (
	FileSent       Kind = "fileSent"
	FileRefused    Kind = "fileRefused"
	FileDeleted    Kind = "fileDeleted"
	FileArchived   Kind = "fileArchived"
	ReceiptOverdue Kind = "receiptOverdue"

	FileLanded         Kind = "wholeFileProcessed"
	FolderCreated      Kind = "folderCreated"
	FileSkipped        Kind = "fileSkipped"
	PieceRefused       Kind = "pieceRefused"
	TransferRefused    Kind = "transferRefused"
	TransferSuperseded Kind = "transferSuperseded"
	TransferExpired    Kind = "transferExpired"
	TransferStalled    Kind = "transferStalled"
	TransfersMissing   Kind = "transfersMissing"
	CommandFailed      Kind = "arrivalCommandFailed"

	FileIngested Kind = "fileIngested"

	TransferCancelled Kind = "transferCancelled"
	// OperatorActed has the details "action" and "user".
	OperatorActed Kind = "operatorActed"

	FileDueSoon     Kind = "fileDueSoon"
	FileLate        Kind = "fileLate"
	LateFileArrived Kind = "lateFileArrived"
)

// The kinds of event that are not written to the event log. Some go to the history: see historyOnly.
const (
	// FileDelivered is the receipt of a file whose FileSent came when the queue had it.
	FileDelivered Kind = "fileDelivered"
	// FilePlanned is a file that a dry run would send.
	FilePlanned Kind = "filePlanned"
	// FileWaiting is a file that is left for later.
	FileWaiting Kind = "fileWaiting"
	// FileKept is a source that was to be deleted or archived, and is still there.
	FileKept Kind = "fileKept"
	// RowsRefused follows the event of a file of which a table took only a part.
	RowsRefused   Kind = "rowsRefused"
	PiecesResent  Kind = "piecesResent"
	PiecesRelayed Kind = "piecesRelayed"
	AgentFailed   Kind = "agentFailed"
)

// Event is one thing that an agent did or found. Its JSON form is a line of the event log.
type Event struct {
	Kind Kind `json:"event"`
	// ID is the same for an event that is written twice.
	ID                string               `json:"id"`
	Time              time.Time            `json:"time"`
	TransferID        string               `json:"transferId,omitempty"`
	StartTime         time.Time            `json:"startTime,omitzero"` // of the transfer
	TargetName        string               `json:"targetName,omitempty"`
	SourceHost        string               `json:"sourceHost,omitempty"`
	KeyID             string               `json:"keyId,omitempty"`
	Partner           string               `json:"partner,omitempty"`
	Queue             string               `json:"queue,omitempty"`
	SourceFileInfo    *expression.FileInfo `json:"sourceFileInfo,omitempty"`
	TargetFileInfo    *Target              `json:"targetFileInfo,omitempty"`
	Checksum          string               `json:"checksum,omitempty"`
	ChecksumAlgorithm string               `json:"checksumAlgorithm,omitempty"`
	Reason            string               `json:"reason,omitempty"`
	ReasonCode        fault.Code           `json:"reasonCode,omitempty"`
	Missing           string               `json:"missing,omitempty"`
	Details           map[string]Detail    `json:"details,omitempty"`
	// Receipt is the signed proof of a delivery between key pairs.
	Receipt string `json:"receipt,omitempty"`

	// Message is the event in one line, for people. Level is slog.LevelError for a failure.
	// The Reporter sets both.
	Message string     `json:"-"`
	Level   slog.Level `json:"-"`
}

// Writable returns the event without the times that JSON cannot spell, such as a file's in
// the year 20000. One such event would hold up all after it.
func (e Event) Writable() Event {
	if !isWritable(e.StartTime) {
		e.StartTime = time.Time{}
	}
	if e.SourceFileInfo != nil && !isWritable(e.SourceFileInfo.LastModifiedTime) {
		e.SourceFileInfo = new(*e.SourceFileInfo)
		e.SourceFileInfo.LastModifiedTime = time.Time{}
	}
	return e
}

func isWritable(t time.Time) bool {
	year := t.UTC().Year()
	return 0 <= year && year <= 9999
}

// The attributes of log lines.
const (
	AgentKey      = "agent"
	EventKey      = "event"
	ReasonCodeKey = "reasonCode"
	TransferKey   = "transfer"
	HostKey       = "host"
	NameKey       = "name"
	QueueKey      = "queue"
)

// Attrs returns what the event's log line is about. It leaves out what is not known.
func (e Event) Attrs() []slog.Attr {
	all := []slog.Attr{
		slog.String(EventKey, string(e.Kind)),
		slog.String(ReasonCodeKey, string(e.ReasonCode)),
		slog.String(TransferKey, clipped(e.TransferID)),
		slog.String(HostKey, clipped(e.SourceHost)),
		slog.String(NameKey, clipped(e.TargetName)),
		slog.String(QueueKey, e.Queue),
	}
	return slices.DeleteFunc(all, func(attr slog.Attr) bool { return attr.Value.String() == "" })
}

// clipped bounds a text that a refused piece has brought.
func clipped(text string) string { return text[:min(len(text), 1024)] }

// Target says where a file went.
type Target struct {
	Path     string `json:"path"`
	Filename string `json:"filename"`
	Size     int64  `json:"size"`
}

// Detail is written as a number if it is one.
type Detail string

// MarshalJSON implements json.Marshaler.
func (d Detail) MarshalJSON() ([]byte, error) {
	if number, err := strconv.ParseInt(string(d), 10, 64); err == nil && strconv.FormatInt(number, 10) == string(d) {
		return []byte(d), nil
	}
	return json.Marshal(string(d))
}

// UnmarshalJSON implements json.Unmarshaler. It keeps what is no string as it is spelled.
func (d *Detail) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(d))
	}
	*d = Detail(data)
	return nil
}
