package aggregator

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

const (
	// A refused transfer's files shrink each time that this much of them is safe as pieces.
	exportStep = 32 << 20
	// After a full disk, the next try waits this long.
	exportRetry = 2 * time.Second
)

// exportRefused turns what refused transfers hold back into pieces. On a full disk it
// leaves the rest for later. Nothing may be uncommitted.
func (a *Aggregator) exportRefused() error {
	for !a.exportAt.IsZero() && !time.Now().Before(a.exportAt) {
		var page []*transfer
		err := a.ledger.each("WHERE stage = ? LIMIT ?", sqlite.Args{string(refused), cacheSize}, func(t *transfer) error {
			page = append(page, t)
			return nil
		})
		if err != nil {
			return err
		}
		if len(page) == 0 {
			a.exportAt = time.Time{}
		}
		if err := a.exportPage(page); err != nil {
			return err
		}
	}
	return nil
}

func (a *Aggregator) exportPage(page []*transfer) error {
	var exported []*transfer
	for _, t := range page {
		err := a.exportTransfer(t)
		if durable.IsFull(err) {
			a.exportAt = time.Now().Add(exportRetry)
			continue
		}
		if err == nil {
			err = a.ledger.drop(t)
		}
		if err != nil {
			return err
		}
		exported = append(exported, t)
	}
	if err := a.rejected.sync(); err != nil {
		return err
	}
	if err := a.ledger.commit(); err != nil {
		return err
	}
	for _, t := range exported {
		for _, suffix := range []string{stagedFile, parkedFile, rewrittenFile} {
			_ = os.Remove(a.path(t, suffix)) // the next Open removes what stays
		}
	}
	return nil
}

// exportTransfer tries the second file even if the disk was too full for the first, since that may free room.
func (a *Aggregator) exportTransfer(t *transfer) error {
	parkedErr := a.exportFile(t, parkedFile)
	if parkedErr != nil && !durable.IsFull(parkedErr) {
		return parkedErr
	}
	stagedErr := a.exportFile(t, stagedFile)
	return cmp.Or(parkedErr, stagedErr)
}

// exportFile works from the end of one of a transfer's files, and cuts off what it has
// done. So it needs room for one piece, not for a second copy.
func (a *Aggregator) exportFile(t *transfer, suffix string) error {
	if suffix == parkedFile && t.Held == t.Staged {
		return nil
	}
	file, err := openStaged(a.path(t, suffix))
	if err != nil {
		return err
	}
	defer file.Close()
	// The file is exported from offset undone on, and uncut bytes of that are still in it.
	var undone, uncut int64
	cut := func() error {
		uncut = 0
		if err := a.rejected.sync(); err != nil {
			return err
		}
		return file.Truncate(undone)
	}
	return a.ledger.eachPieceFromEnd(t, suffix, func(held heldPiece, offset int64) error {
		// It may have been exported before a crash, or removed by somebody.
		if isSound, err := held.isSound(file, offset, io.Discard, copyBuffer(held.size)); !isSound {
			return err
		}
		err := a.exportPiece(t, held, io.NewSectionReader(file, offset, held.size))
		if durable.IsFull(err) && uncut > 0 {
			if err = cut(); err == nil {
				err = a.exportPiece(t, held, io.NewSectionReader(file, offset, held.size))
			}
		}
		if err != nil {
			return err
		}
		undone = offset
		uncut += held.size
		if uncut >= exportStep || len(a.rejected.unsynced) >= maxChanged {
			return cut()
		}
		return nil
	})
}

// exportPiece sets aside a piece with the content of the one that came, sealed if that was.
func (a *Aggregator) exportPiece(t *transfer, held heldPiece, content *io.SectionReader) error {
	p := *t.Head
	p.PieceNumber = held.number
	if p.IsLast() {
		p.Priority = 1
	}
	if err := a.packer.Repack(&p, content, t.Compressed, t.Origin); err != nil {
		return err
	}
	// The name sorts by piece number, and is the same if the export is done twice.
	return a.rejectPiece(fmt.Sprintf("%016x-%s-%010x", t.touched, tagOf(p.TransferID), held.number), &p, t.Waiting)
}
