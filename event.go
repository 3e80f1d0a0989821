package piecewise

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// Event is one thing that was done or found. Fields that do not apply are empty.
type Event struct {
	Kind EventKind
	Time time.Time
	// Message is the event in one line, for people.
	Message string
	// IsFailure says that the event makes the call end with [ErrFailed].
	IsFailure bool
	// ReasonCode says why for programs, and Reason for people.
	ReasonCode ReasonCode
	Reason     string

	TransferID string
	Queue      string // without any password
	SourceHost string
	// Partner has signed the file, as a receiver knows it. Receipt is the proof of its landing: see seal.ParseProof.
	Partner, Receipt string
	// Source is the file's path on its host, or "-" for a Reader.
	Source string
	// TargetName is the name that was asked for. Target is where the file went: its path for
	// a receiver, its name in the receiver's folder for a sender, or its path in an archive.
	TargetName, Target string
	// Size is that of the source. A sender does not know that of a Reader.
	Size                        int64
	Checksum, ChecksumAlgorithm string
	// Missing lists piece numbers, such as "2,5-7".
	Missing string
}

// EventKind says what happened. It is spelled as in the event log.
type EventKind string

// The kinds of event: a sender's, a receiver's, either's and a relay's.
const (
	FileSent       = EventKind(report.FileSent)      // the queue has the file, or with Wait it has landed
	FileDelivered  = EventKind(report.FileDelivered) // the receipt has come for a file whose FileSent was earlier
	FileRefused    = EventKind(report.FileRefused)   // the file was not sent, or did not land
	FileWaiting    = EventKind(report.FileWaiting)   // the file is left for later
	FileDeleted    = EventKind(report.FileDeleted)
	FileArchived   = EventKind(report.FileArchived)
	FileKept       = EventKind(report.FileKept) // the source was to go, and is still there
	ReceiptOverdue = EventKind(report.ReceiptOverdue)
	PiecesResent   = EventKind(report.PiecesResent)

	FileLanded         = EventKind(report.FileLanded)
	FolderCreated      = EventKind(report.FolderCreated)
	FileSkipped        = EventKind(report.FileSkipped) // the name is taken, or the source is no ordinary file
	PieceRefused       = EventKind(report.PieceRefused)
	TransferRefused    = EventKind(report.TransferRefused)
	TransferSuperseded = EventKind(report.TransferSuperseded) // a newer version has taken its place
	TransferStalled    = EventKind(report.TransferStalled)
	TransfersMissing   = EventKind(report.TransfersMissing) // they were sent, and no piece has come
	TransferExpired    = EventKind(report.TransferExpired)

	TransferCancelled = EventKind(report.TransferCancelled) // by an operator, at either end

	PiecesRelayed = EventKind(report.PiecesRelayed)
)

// ReasonCode names a reason. It is spelled as in the event log, and the manual explains each.
// A receiver of a later release may give a code that is not listed here.
type ReasonCode string

// The reason codes.
const (
	ReasonUnreadable        = ReasonCode(fault.Unreadable)
	ReasonChanged           = ReasonCode(fault.Changed)
	ReasonBeingWritten      = ReasonCode(fault.BeingWritten)
	ReasonAwaitsControl     = ReasonCode(fault.AwaitsControl)
	ReasonControlMismatch   = ReasonCode(fault.ControlMismatch)
	ReasonWrongRecordFormat = ReasonCode(fault.WrongRecordFormat)
	ReasonNotAFile          = ReasonCode(fault.NotAFile)
	ReasonQueueRefused      = ReasonCode(fault.QueueRefused)
	ReasonNoReceipt         = ReasonCode(fault.NoReceipt)
	ReasonDisposalFailed    = ReasonCode(fault.DisposalFailed)
	ReasonDamagedPiece      = ReasonCode(fault.DamagedPiece)
	ReasonBadPiece          = ReasonCode(fault.BadPiece)
	ReasonWrongHost         = ReasonCode(fault.WrongHost)
	ReasonWrongKey          = ReasonCode(fault.WrongKey)
	ReasonNameTaken         = ReasonCode(fault.NameTaken)
	ReasonSuperseded        = ReasonCode(fault.Superseded)
	ReasonExpired           = ReasonCode(fault.Expired)
	ReasonUnsupported       = ReasonCode(fault.Unsupported)
	ReasonPossibleReplay    = ReasonCode(fault.PossibleReplay)
	ReasonDismissed         = ReasonCode(fault.Dismissed)
	ReasonCancelled         = ReasonCode(fault.Cancelled)
	ReasonPostponed         = ReasonCode(fault.Postponed)
	ReasonHeldBack          = ReasonCode(fault.HeldBack)
	ReasonConversionFailed  = ReasonCode(fault.ConversionFailed)
	ReasonScriptRefused     = ReasonCode(fault.ScriptRefused)
	ReasonTableRefused      = ReasonCode(fault.TableRefused)
	ReasonBadRows           = ReasonCode(fault.BadRows)
	ReasonBadName           = ReasonCode(fault.BadName)
	ReasonChecksumMismatch  = ReasonCode(fault.ChecksumMismatch)
	ReasonBaseMissing       = ReasonCode(fault.BaseMissing)
	ReasonMissingPieces     = ReasonCode(fault.MissingPieces)
	ReasonExpressionFailed  = ReasonCode(fault.ExpressionFailed)
	ReasonRefused           = ReasonCode(fault.Refused)
)

func eventOf(e report.Event) Event {
	event := Event{
		Kind: EventKind(e.Kind), Time: e.Time, Message: e.Message, IsFailure: e.Level >= slog.LevelError,
		ReasonCode: ReasonCode(e.ReasonCode), Reason: e.Reason,
		TransferID: e.TransferID, Queue: e.Queue, SourceHost: e.SourceHost, TargetName: e.TargetName,
		Checksum: e.Checksum, ChecksumAlgorithm: e.ChecksumAlgorithm, Missing: e.Missing, Partner: e.Partner, Receipt: e.Receipt,
	}
	if info := e.SourceFileInfo; info != nil {
		event.Source = info.File
		event.Size = info.Size
	}
	if e.TargetFileInfo != nil {
		event.Target = e.TargetFileInfo.Path
	}
	return event
}

// collector passes one call's events on, and keeps those that its result and its error need.
type collector struct {
	onEvent    func(Event)
	listsFiles bool

	mu              sync.Mutex
	result          Result
	failed, waiting []Event
}

func (c *collector) output(log *slog.Logger) report.Output {
	return report.Output{Results: log, Log: log, Stdout: os.Stdout, OnEvent: c.take, Problems: new(health.Set)}
}

func (c *collector) take(reported report.Event) {
	e := eventOf(reported)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case e.IsFailure && len(c.failed) < maxListed:
		c.failed = append(c.failed, e)
	case e.Kind == FileWaiting && len(c.waiting) < maxListed:
		c.waiting = append(c.waiting, e)
	case c.listsFiles && (e.Kind == FileSent || e.Kind == FileLanded):
		c.result.Files = append(c.result.Files, e)
	}
	if c.onEvent != nil {
		c.onEvent(e)
	}
}

// end returns what a call returns, given the error of its run.
func (c *collector) end(err error) (Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case report.IsVerdict(err):
		return c.result, &Error{Events: slices.Concat(c.failed, c.waiting), verdict: err}
	case err != nil && c.listsFiles && len(c.failed) > 0: // being cut short must not hide them
		return c.result, errors.Join(err, &Error{Events: c.failed, verdict: ErrFailed})
	}
	return c.result, err
}
