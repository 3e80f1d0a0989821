package sendstate

import (
	"fmt"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/message"
)

// Stage is how far a transfer has come.
type Stage string

// The stages. After its last confirm a transfer is Awaiting if its sender waits
// for receipts, and else Confirmed. An Abandoned one can no longer be finished, so the
// next transfer to its queue tells the receiver to drop it, and it is then Failed.
const (
	Sending   Stage = "sending"
	Confirmed Stage = "confirmed"
	Awaiting  Stage = "awaiting"
	Landed    Stage = "landed"
	Failed    Stage = "failed"
	Abandoned Stage = "abandoned"
)

// Whereabouts say whether a transfer's source is still there.
type Whereabouts int

// A source is Leaving from just before it is deleted or archived until the event of that
// is written. It is MaybeGone if it was missing at the last purge.
const (
	Present Whereabouts = iota
	MaybeGone
	Gone
	Leaving
)

const pageSize = 256

// Transfer is one version of one file on its way to one queue.
type Transfer struct {
	Sequence int64
	ID       string
	// Series is shared by the transfers of one source to one queue and target name. Its latest
	// transfer is what was last sent there.
	Series, Run string
	Stage       Stage
	Touched     time.Time
	Progress
	Missing string // what the receiver has asked for again
	Probes  int
	// Due is when its receipt becomes overdue.
	Due    time.Time
	Source Whereabouts
	Record
}

// IsFollowedBy reports whether a file has come after the transfer's own was removed.
func (t *Transfer) IsFollowedBy(f source.File) bool {
	return t.Source == Gone || (t.Source != Present && t.File.Version != f.Version)
}

// Progress is what the queue has confirmed.
type Progress struct {
	Total     int64 // 0 while unknown
	Confirmed int64
	// Checkpoint resumes after the last confirmed piece, or before the last piece.
	Checkpoint []byte
	Checksum   string
}

// Record is what stays the same while a transfer goes on.
type Record struct {
	File     source.File
	Location string // without a password; "-" for standard input
	Queue    string
	// AllSeries has the Series of each of the queues that this version of the file goes to.
	AllSeries []string
	Cut       Cut
	Template  *message.Piece
	Compress  bool
	KeyID     string
	// Recipients has the ids of the public keys that it is sealed to.
	Recipients string
	// Archive is where the source goes once it is sent, without a password.
	Archive string
	// Events stands for the sink that is to hear of the source's removal.
	Events string
	// Signs says that the file's signature is kept, so that its next version can go as a delta.
	Signs bool
	// Delta is nil for a file that goes whole.
	Delta *Delta
}

// Cut holds the options that decide a file's pieces.
type Cut struct {
	Unit            string
	Count           int64
	RecordSeparator string
	RecordLength    int64
	Encoding        string
	Binary          bool
	RepeatHeader    int
	Checksum        string

	RecordFormat, RecordDescriptor string
}

// CutOf returns the part of the options that is stored.
func CutOf(o iterator.Options) Cut {
	return Cut{
		Unit: o.Unit, Count: o.Count, RecordSeparator: o.RecordSeparator, RecordLength: o.RecordLength,
		Encoding: o.Encoding, Binary: o.Binary, RepeatHeader: o.RepeatHeader, Checksum: o.Checksum,
		RecordFormat: o.RecordFormat, RecordDescriptor: o.RecordDescriptor,
	}
}

// Options returns what makes the iterator give the same pieces again.
func (r *Record) Options() iterator.Options {
	c := r.Cut
	return iterator.Options{
		Unit: c.Unit, Count: c.Count, RecordSeparator: c.RecordSeparator, RecordLength: c.RecordLength,
		Encoding: c.Encoding, Binary: c.Binary, RepeatHeader: c.RepeatHeader, Checksum: c.Checksum, Template: *r.Template,
		RecordFormat: c.RecordFormat, RecordDescriptor: c.RecordDescriptor,
	}
}

func (tx Tx) list(rest string, args ...any) (transfers []*Transfer, err error) {
	var row Transfer
	var touched, due int64
	var record []byte
	err = tx.db.Each("SELECT sequence, id, slot, run, stage, touched, total, confirmed, checkpoint, checksum, missing, probes, gone, "+tx.db.Since(2, "due", "touched")+", record FROM transfers "+rest,
		args, func() error {
			t := row
			t.Touched = time.UnixMilli(touched)
			t.Due = time.UnixMilli(due)
			transfers = append(transfers, &t)
			if err := t.decode(record); err != nil {
				return fmt.Errorf("the state of the transfer %s is damaged: %w", t.ID, err)
			}
			return nil
		}, &row.Sequence, &row.ID, &row.Series, &row.Run, &row.Stage, &touched, &row.Total, &row.Confirmed, &row.Checkpoint,
		&row.Checksum, &row.Missing, &row.Probes, &row.Source, &due, &record)
	return transfers, err
}

func one(transfers []*Transfer, err error) (*Transfer, error) {
	if err != nil || len(transfers) == 0 {
		return nil, err
	}
	return transfers[0], nil
}

// ByID returns nil for an unknown id.
func (tx Tx) ByID(id string) (*Transfer, error) { return one(tx.list("WHERE id = ?", id)) }

// Latest returns nil for a series that nothing was sent to.
func (tx Tx) Latest(series string) (*Transfer, error) {
	// Most files are new, and the narrow query is several times cheaper.
	var sequence int64
	if found, err := tx.db.Get("SELECT sequence FROM transfers WHERE slot = ? ORDER BY sequence DESC LIMIT 1", sqlite.Args{series}, &sequence); !found {
		return nil, err
	}
	return one(tx.list("WHERE sequence = ?", sequence))
}

// OfRun returns a page of a run's transfers after a Sequence.
func (tx Tx) OfRun(run string, after int64) ([]*Transfer, error) {
	return tx.list("WHERE sequence > ? AND run = ? ORDER BY sequence LIMIT ?", after, run, pageSize)
}

// Awaiting returns a page of those that wait for their receipt.
func (tx Tx) Awaiting(run string, after int64) ([]*Transfer, error) {
	return tx.list("WHERE stage = 'awaiting' AND run = ? AND sequence > ? ORDER BY sequence LIMIT ?", run, after, pageSize)
}

// Silent returns a page of those that have waited for at least a time, which doubles
// with each probe, up to a number of times.
func (tx Tx) Silent(run string, after int64, first time.Duration, doublings int) ([]*Transfer, error) {
	return tx.list("WHERE stage = 'awaiting' AND run = ? AND sequence > ? AND touched + (? << min(probes, ?)) <= ? ORDER BY sequence LIMIT ?",
		run, after, first.Milliseconds(), doublings, time.Now().UnixMilli(), pageSize)
}

// AllAwaiting returns the first of any run's transfers that wait for their receipt.
func (tx Tx) AllAwaiting(limit int) ([]*Transfer, error) {
	return tx.list("WHERE stage = 'awaiting' ORDER BY sequence LIMIT ?", limit)
}

// CountAwaiting counts those of a run, or of all runs for "".
func (tx Tx) CountAwaiting(run string) (count int64, err error) {
	_, err = tx.db.Get("SELECT count(*) FROM transfers WHERE stage = 'awaiting' AND ? IN (run, '')", sqlite.Args{run}, &count)
	return count, err
}

// Overdue returns the ids of the first of a run's transfers whose receipt is overdue.
func (tx Tx) Overdue(run string, limit int) (ids []string, err error) {
	var id string
	err = tx.db.Each("SELECT id FROM transfers WHERE stage = 'awaiting' AND run = ? AND due < ? ORDER BY sequence LIMIT ?",
		sqlite.Args{run, time.Now().UnixMilli(), limit}, func() error {
			ids = append(ids, id)
			return nil
		}, &id)
	return ids, err
}

// Leaving returns a page of any run's transfers whose source is Leaving.
func (tx Tx) Leaving(_ string, after int64) ([]*Transfer, error) {
	return tx.list("WHERE gone = 3 AND sequence > ? ORDER BY sequence LIMIT ?", after, pageSize)
}

// Abandoned returns a page of any run's Abandoned transfers.
func (tx Tx) Abandoned() ([]*Transfer, error) {
	return tx.list("INDEXED BY transfers_abandoned WHERE stage = 'abandoned' LIMIT ?", pageSize)
}

// IsEmpty reports whether no transfer is on record.
func (tx Tx) IsEmpty() (bool, error) {
	found, err := tx.db.Get("SELECT 1 FROM transfers LIMIT 1", nil, new(int))
	return !found, err
}

// IsLatest reports whether a transfer is the last of its series.
func (tx Tx) IsLatest(t *Transfer) (bool, error) {
	var id string
	_, err := tx.db.Get("SELECT id FROM transfers WHERE slot = ? ORDER BY sequence DESC LIMIT 1", sqlite.Args{t.Series}, &id)
	return id == t.ID, err
}

// IsAwaiting reports whether any transfer of a run waits for its receipt.
func (tx Tx) IsAwaiting(run string) (bool, error) {
	return tx.db.Get("SELECT 1 FROM transfers WHERE stage = 'awaiting' AND run = ? LIMIT 1", sqlite.Args{run}, new(int))
}

// WithGaps returns a page of those whose receiver has asked for pieces.
func (tx Tx) WithGaps(run string, after int64) ([]*Transfer, error) {
	return tx.list("WHERE stage = 'awaiting' AND missing != '' AND run = ? AND sequence > ? ORDER BY sequence LIMIT ?", run, after, pageSize)
}

// Insert stores a new transfer.
func (tx Tx) Insert(t *Transfer) error {
	record, err := t.encode()
	if err != nil {
		return err
	}
	return tx.db.Exec("INSERT INTO transfers (id, slot, run, stage, touched, record) VALUES (?, ?, ?, ?, ?, ?)",
		t.ID, t.Series, t.Run, string(t.Stage), time.Now().UnixMilli(), record)
}

// Adopt stores a known transfer's Run, Record and Probes.
func (tx Tx) Adopt(t *Transfer) error {
	record, err := t.encode()
	if err != nil {
		return err
	}
	return tx.db.Exec("UPDATE transfers SET run = ?, record = ?, probes = ?, gone = 0 WHERE id = ?", t.Run, record, t.Probes, t.ID)
}

// Advance stores a transfer's Progress, Stage and Due, if it is still Sending, and reports whether it was.
func (tx Tx) Advance(t *Transfer) (bool, error) {
	return tx.db.Change("UPDATE transfers SET stage = ?, total = ?, confirmed = ?, checkpoint = ?, checksum = ?, due = ?, touched = ? WHERE id = ? AND stage = 'sending'",
		string(t.Stage), t.Total, t.Confirmed, t.Checkpoint, t.Checksum, max(t.Due.UnixMilli(), 0), time.Now().UnixMilli(), t.ID)
}

// Abandon gives up a transfer, unless it has ended.
func (tx Tx) Abandon(id string) error {
	return tx.db.Exec("UPDATE transfers SET stage = 'abandoned' WHERE id = ? AND stage IN ('sending', 'awaiting')", id)
}

// SetProgress stores the progress of a transfer whose receipt has overtaken its confirms.
func (tx Tx) SetProgress(id string, p Progress) error {
	return tx.db.Exec("UPDATE transfers SET total = ?, confirmed = ?, checksum = ? WHERE id = ?", p.Total, p.Confirmed, p.Checksum, id)
}

// SetStage moves a transfer to a stage.
func (tx Tx) SetStage(id string, stage Stage) error {
	return tx.db.Exec("UPDATE transfers SET stage = ?, touched = ? WHERE id = ?", string(stage), time.Now().UnixMilli(), id)
}

// SetSources stores the whereabouts of these transfers' sources.
func (tx Tx) SetSources(ids []string, now Whereabouts) error {
	for _, id := range ids {
		if err := tx.db.Exec("UPDATE transfers SET gone = ? WHERE id = ?", int(now), id); err != nil {
			return err
		}
	}
	return nil
}

// SetMissing stores what the receiver asks for.
func (tx Tx) SetMissing(id, missing string) error {
	return tx.db.Exec("UPDATE transfers SET missing = ?, probes = 0, touched = ? WHERE id = ?", missing, time.Now().UnixMilli(), id)
}

// CountProbe notes that the receiver was asked again.
func (tx Tx) CountProbe(id string) error {
	return tx.db.Exec("UPDATE transfers SET probes = probes + 1, touched = ? WHERE id = ?", time.Now().UnixMilli(), id)
}
