package aggregator

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// Status is what a root's ledger holds. Its JSON form is that of status --json.
type Status struct {
	Incomplete []IncompleteTransfer `json:"incomplete"`
	Missing    []MissingTransfers   `json:"missingTransfers"`
	// Landed and Refused are the latest, newest first. The counts are of all.
	Landed       []LandedFile `json:"landed"`
	LandedCount  int64        `json:"landedCount"`
	Refused      []Refusal    `json:"refused"`
	RefusedCount int64        `json:"refusedCount"`
	// Problems are those of the ledger, and those that a running receiver has published.
	Problems []Problem `json:"problems"`
}

// IncompleteTransfer is a transfer that has not landed yet.
type IncompleteTransfer struct {
	TransferID      string `json:"TransferId"`
	TargetName      string
	SourceHost      string
	KeyID           string `json:"KeyId,omitempty"`
	Partner         string `json:",omitempty"`
	TotalPieceCount int64  // 0 where the last piece has yet to say
	Received        int64
	Missing         string // such as "2,5-7", or "9-" without a total
	Reason          string
	ReasonCode      string `json:",omitempty"`
	LastPieceTime   time.Time
}

// LandedFile is a finished transfer.
type LandedFile struct {
	TransferID string `json:"TransferId"`
	TargetName string
	Name       string // where it landed
	SourceHost string
	KeyID      string `json:"KeyId,omitempty"`
	Partner    string `json:",omitempty"`
	// Replaced describes the file that it took the place of.
	Replaced          string `json:",omitempty"`
	Skipped           bool
	Size              int64
	Checksum          string
	ChecksumAlgorithm string
	Time              time.Time
	Details           map[string]string `json:",omitempty"`
}

// Refusal stands for the pieces of one transfer that were set aside for one reason.
type Refusal struct {
	TransferID string `json:"TransferId"`
	TargetName string
	SourceHost string
	KeyID      string `json:"KeyId,omitempty"`
	Kind       Kind
	Reason     string
	Pieces     int64
	Time       time.Time
}

func readLedger(root string) (*ledger, error) {
	db, err := sqlite.OpenToRead(filepath.Join(root, StateFolder, ledgerName), len(migrations))
	return &ledger{DB: db}, err
}

// ReadStatus reads a root's ledger, while an Aggregator uses it or not. It lists at
// most limit landed files and refusals.
func ReadStatus(root string, limit int) (*Status, error) {
	status := &Status{Incomplete: []IncompleteTransfer{}, Missing: []MissingTransfers{}, Landed: []LandedFile{}, Refused: []Refusal{}, Problems: []Problem{}}
	state := filepath.Join(root, StateFolder)
	published, err := health.Read(state)
	if err != nil {
		return nil, err
	}
	status.Problems = append(status.Problems, published...)
	l, err := readLedger(root)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(root)
		return status, err
	} else if err != nil {
		return nil, err
	}
	defer l.Close()
	_, err = l.Get("SELECT (SELECT count(*) FROM transfers WHERE stage = ?), count(*) FROM refusals",
		sqlite.Args{string(finished)}, &status.LandedCount, &status.RefusedCount)
	// A part that is damaged does not hide the others.
	return status, errors.Join(err, l.readIncomplete(status), l.readLanded(status, limit), l.readRefused(status, limit), l.readProblems(status, state))
}

func (l *ledger) readProblems(status *Status, state string) error {
	problems, err := l.problems(filepath.Join(state, rejectedName))
	var ids []string
	for _, request := range operator.Pending(state, operator.Dismiss, operator.Cancel) {
		ids = append(ids, request.Subject)
	}
	for _, p := range problems {
		if !slices.Contains(ids, p.Subject) {
			status.Problems = append(status.Problems, p)
		}
	}
	return err
}

func instant(nanoseconds int64) time.Time { return time.Unix(0, nanoseconds).UTC() }

func (l *ledger) describe(t *transfer) (IncompleteTransfer, error) {
	entry := IncompleteTransfer{
		TransferID: t.Head.TransferID, TargetName: t.Head.TargetName, SourceHost: t.Head.SourceHost, KeyID: t.KeyID,
		Partner: t.Partner, TotalPieceCount: t.Head.TotalPieceCount, Received: t.Held, LastPieceTime: instant(t.touched),
	}
	switch {
	case t.stage == incomplete:
		missing, err := l.missing(t)
		entry.Missing = missing.String()
		entry.Reason = "pieces are missing"
		entry.ReasonCode = string(fault.MissingPieces)
		return entry, err
	case t.lacksBase():
		entry.Missing = allPieces
		entry.Reason = t.Waiting
		entry.ReasonCode = string(fault.BaseMissing)
	case t.Waiting != "":
		entry.Reason = "it waits to land: " + t.Waiting
		entry.ReasonCode = string(cmp.Or(t.WaitingCode, fault.Postponed))
	default:
		entry.Reason = "it is about to land"
	}
	return entry, nil
}

func (l *ledger) eachUnfinished(since int64, visit func(IncompleteTransfer)) error {
	return l.each("WHERE stage IN (?, ?) AND touched >= ? ORDER BY key", sqlite.Args{string(incomplete), string(complete), since},
		func(t *transfer) error {
			entry, err := l.describe(t)
			visit(entry)
			return err
		})
}

func (l *ledger) readIncomplete(status *Status) (err error) {
	if status.Missing, err = l.missingTransfers(); err != nil {
		return err
	}
	return l.eachUnfinished(0, func(entry IncompleteTransfer) { status.Incomplete = append(status.Incomplete, entry) })
}

func (l *ledger) readLanded(status *Status, limit int) error {
	return l.each("WHERE stage = ? ORDER BY touched DESC LIMIT ?", sqlite.Args{string(finished), limit}, func(t *transfer) error {
		status.Landed = append(status.Landed, LandedFile{
			TransferID: t.Head.TransferID, TargetName: t.Head.TargetName, Name: t.Plan.Name, Skipped: t.Plan.Skipped, Size: t.Plan.Size,
			Checksum: t.Plan.Checksum, ChecksumAlgorithm: string(algorithmOf(t.Head)), Time: instant(t.touched), Details: t.Plan.Details,
			SourceHost: t.Head.SourceHost, KeyID: t.KeyID, Partner: t.Partner, Replaced: t.outcome(Landed).Replaced,
		})
		return nil
	})
}

func (l *ledger) readRefused(status *Status, limit int) error {
	var r Refusal
	var touched int64
	sender := l.Since(2, "host, key_id", "'', ''")
	return l.Each("SELECT id, name, "+sender+", kind, reason, pieces, touched FROM refusals ORDER BY touched DESC LIMIT ?", sqlite.Args{limit}, func() error {
		r.Time = instant(touched)
		status.Refused = append(status.Refused, r)
		return nil
	}, &r.TransferID, &r.TargetName, &r.SourceHost, &r.KeyID, &r.Kind, &r.Reason, &r.Pieces, &touched)
}

// Incomplete visits the transfers that got a piece since a time and have not
// landed, as of the last Sync.
func (a *Aggregator) Incomplete(since time.Time, visit func(IncompleteTransfer)) error {
	return a.ledger.eachUnfinished(max(since.UnixNano(), 0), visit)
}

// Backlog counts the transfers that have not landed, and says when the oldest began.
func (a *Aggregator) Backlog() (count int, oldest time.Time, err error) {
	var first int64
	unfinished := sqlite.Args{string(incomplete), string(complete)}
	if _, err := a.ledger.Get("SELECT count(*), coalesce(min(key), 0) FROM transfers WHERE stage IN (?, ?)", unfinished, &count, &first); err != nil {
		return 0, oldest, err
	}
	err = a.ledger.each("WHERE key = ?", sqlite.Args{first}, func(t *transfer) error {
		oldest = instant(t.Started)
		return nil
	})
	return count, oldest, err
}
