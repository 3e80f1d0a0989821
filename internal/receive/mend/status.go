package mend

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/piece/serial"
	"github.com/piecewise-mft/piecewise/message"
)

// loss is what the groups know to be lost of one transfer.
type loss struct {
	parity.Entry
	// Parity rebuilds some pieces once the others, of any transfer, have been resent.
	resend, rebuild ranges.Set
	isListed        bool
}

// PiecesToResend counts those that the parity needs before it can rebuild the other lost ones, and those others.
func (m *Mender) PiecesToResend() (resend, rebuild int64, err error) {
	if m.store == nil {
		return 0, 0, nil
	}
	_, err = m.store.Get("SELECT count(*) FILTER (WHERE need = ?), count(*) FILTER (WHERE need = ?) FROM lost", sqlite.Args{needsResend, needsRebuild}, &resend, &rebuild)
	return resend, rebuild, err
}

// IsShort reports whether a group that has had pieces since Open is known to lack some that are not rebuilt.
func (m *Mender) IsShort() (bool, error) {
	if m.store == nil {
		return false, nil
	}
	return m.store.Get("SELECT 1 FROM groups WHERE NOT has_ended AND shape != '' AND touched >= ? LIMIT 1", sqlite.Args{m.opened}, new(int))
}

// Narrow has a root's status name only the fewest pieces to resend. Lost transfers whose names the
// parity gives move to the incomplete ones.
func Narrow(root string, status *aggregator.Status) error {
	losses, err := readLosses(root)
	if err != nil || len(losses) == 0 {
		return err
	}
	byID := map[string]*loss{}
	for _, l := range losses {
		byID[l.TransferID] = l
	}
	for i := range status.Incomplete {
		t := &status.Incomplete[i]
		if l := byID[t.TransferID]; l != nil {
			l.isListed = true
			l.narrow(t)
		}
	}
	named := map[string]ranges.Set{}
	for _, l := range losses {
		if l.isListed {
			continue
		}
		t := aggregator.IncompleteTransfer{
			TransferID: l.TransferID, TargetName: l.TargetName, SourceHost: l.SourceHost, TotalPieceCount: l.TotalPieceCount,
			Missing: l.everyPiece().String(), Reason: "pieces are missing", ReasonCode: string(fault.MissingPieces), LastPieceTime: time.Now().UTC(),
		}
		l.narrow(&t)
		status.Incomplete = append(status.Incomplete, t)
		if stamp, found := serial.Of(&message.Piece{FileInfo: l.FileInfo}); found {
			named[string(stamp.Counter)] = append(named[string(stamp.Counter)], ranges.Of(stamp.Number)...)
		}
	}
	return dropNamed(status, named)
}

func (l *loss) everyPiece() ranges.Set {
	if l.TotalPieceCount > 0 {
		return ranges.Set{{First: 1, Last: l.TotalPieceCount}}
	}
	return ranges.Set{{First: 1, Last: ranges.Open}}
}

func (l *loss) narrow(t *aggregator.IncompleteTransfer) {
	missing, err := ranges.Parse(t.Missing)
	if err != nil || len(missing) == 0 {
		return
	}
	if l.TotalPieceCount > 0 { // a stream's last piece may be among the lost
		missing = missing.Without(ranges.Set{{First: l.TotalPieceCount + 1, Last: ranges.Open}})
	}
	t.Missing = missing.Without(ranges.Union(l.rebuild).Without(ranges.Union(l.resend))).String()
	if t.Missing == "" {
		t.Reason = "parity rebuilds its missing pieces once those of the other transfers are resent"
	}
}

func dropNamed(status *aggregator.Status, named map[string]ranges.Set) error {
	for i := range status.Missing {
		missing := &status.Missing[i]
		numbers, err := ranges.Parse(missing.Numbers)
		if err != nil {
			return err
		}
		numbers = numbers.Without(ranges.Union(named[missing.Counter]))
		missing.Numbers = numbers.String()
		missing.Count = numbers.Count()
	}
	status.Missing = slices.DeleteFunc(status.Missing, func(m aggregator.MissingTransfers) bool { return m.Count == 0 })
	return nil
}

func readLosses(root string) (losses []*loss, err error) {
	db, err := sqlite.OpenToRead(filepath.Join(root, aggregator.StateFolder, folderName, databaseName), len(migrations))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer db.Close()
	byID := map[string]*loss{}
	err = eachLost(db, "WHERE need != ? ORDER BY grp, slot, part", sqlite.Args{needsNothing}, func(p lostPiece) {
		l := byID[p.TransferID]
		if l == nil {
			l = &loss{Entry: p.Entry}
			byID[p.TransferID] = l
			losses = append(losses, l)
		}
		l.TotalPieceCount = max(l.TotalPieceCount, p.TotalPieceCount)
		if p.need == needsResend {
			l.resend = append(l.resend, ranges.Of(p.PieceNumber)...)
		} else {
			l.rebuild = append(l.rebuild, ranges.Of(p.PieceNumber)...)
		}
	})
	return losses, err
}
