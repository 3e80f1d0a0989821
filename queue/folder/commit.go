package folder

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

// batchWait is how long a piece waits for others to share its sync.
const batchWait = 20 * time.Millisecond

func (p *publisher) temp(item *outgoing) string { return p.file(durable.TempName(item.name)) }

func (p *publisher) writeAll() {
	for item := range p.toWrite {
		item.written <- p.write(item)
	}
}

func (p *publisher) write(item *outgoing) error {
	if p.closing.Err() != nil {
		return errClosed
	}
	if err := p.hold(); err != nil {
		return err
	}
	defer p.rootInUse.RUnlock()
	file, err := p.createPiece(p.temp(item), item.mode, *p.folderInfo.Load())
	if err != nil {
		return err
	}
	return errors.Join(durable.WriteAt(file, item.data, 0), file.Close())
}

// batchIsReady reports whether to sync now. That is so once half of the window waits, so
// that the other half fills meanwhile. Call it under the lock.
func (p *publisher) batchIsReady() bool {
	if len(p.waiting) == 0 {
		return false
	}
	isHalfFull := len(p.waiting) >= windowPieces/2 || int64(len(p.waiting))*p.waiting[0].size >= windowBytes/2
	return p.isAwaited || isHalfFull
}

func (p *publisher) commitAll() {
	for {
		batch := p.nextBatch()
		if len(batch) == 0 {
			return
		}
		err := awaitWrites(batch)
		if err == nil {
			batch, err = p.commit(batch)
		}
		if err != nil {
			p.commitOneByOne(batch)
		}
		p.letGo()
	}
}

// nextBatch waits for the pieces to sync next. It returns none once the publisher is closed.
func (p *publisher) nextBatch() []*outgoing {
	var batchWaitOver <-chan time.Time
	due := false
	for {
		p.mu.Lock()
		batch := p.waiting
		due = due || p.batchIsReady()
		if due {
			p.waiting = nil
		}
		p.mu.Unlock()
		if due {
			return batch
		}
		if len(batch) > 0 && batchWaitOver == nil {
			batchWaitOver = time.After(batchWait)
		}
		select {
		case <-p.wake:
		case <-batchWaitOver:
			due = true
		case <-p.closing.Done():
			due = true
		}
	}
}

func awaitWrites(batch []*outgoing) (failure error) {
	for _, item := range batch {
		if err := <-item.written; err != nil {
			failure = err
		}
	}
	return failure
}

// commit makes written pieces durable and visible, and confirms them. It returns
// those that it could not confirm.
func (p *publisher) commit(batch []*outgoing) ([]*outgoing, error) {
	if err := p.hold(); err != nil {
		return batch, err
	}
	defer p.rootInUse.RUnlock()
	temps := make([]string, len(batch))
	for i, item := range batch {
		temps[i] = p.temp(item)
	}
	if err := durable.SyncFiles(p.root, temps); err != nil {
		return batch, err
	}
	if err := p.renameIntoPlace(batch); err != nil {
		return batch, err
	}
	if err := durable.SyncFolders(p.root, p.folder()); err != nil {
		return batch, err
	}
	folder, err := p.look()
	if err != nil {
		return batch, err
	}
	p.folderInfo.Store(&folder)
	p.finish(batch, nil)
	return nil, nil
}

func (p *publisher) renameIntoPlace(batch []*outgoing) error {
	folder, err := p.root.Open(p.folder())
	if err != nil {
		return err
	}
	defer folder.Close()
	for _, item := range batch {
		if err := durable.RenameAt(folder, durable.TempName(item.name), folder, item.name+spool.Suffix, false); err != nil {
			return err
		}
	}
	return nil
}

// commitOneByOne writes a failed batch again, a piece at a time. It first frees the space of
// every unconfirmed piece, so that a disk with room for a single one lets all of them through.
func (p *publisher) commitOneByOne(batch []*outgoing) {
	p.mu.Lock()
	rest := p.waiting
	p.waiting = nil
	p.isRecovering = true
	p.mu.Unlock()
	_ = awaitWrites(rest) // they are written again anyway
	batch = append(batch, rest...)
	for _, item := range batch {
		p.removeTemp(item)
	}
	r := &recovery{publisher: p, progressed: time.Now()}
	for _, item := range batch {
		if err := r.commitWithRetries(item); err != nil {
			p.finish([]*outgoing{item}, fmt.Errorf("writing to the queue %s: %w", p.path, p.explainPublishing(err)))
		}
	}
	if p.closing.Err() == nil {
		p.waits.Over(p.forFolder())
		p.waits.Over(p.forSpace())
	}
	p.mu.Lock()
	p.isRecovering = false
	p.signalChange()
	p.mu.Unlock()
}

// commitWithRetries tries one piece until it is confirmed or waiting is pointless.
func (r *recovery) commitWithRetries(item *outgoing) error {
	err := waits.Repeat(r.closing, func() error { return r.try(item) }, func(err error) bool { return r.awaits(item, err) })
	if err != nil && r.closing.Err() != nil {
		return errClosed
	}
	return err
}

func (p *publisher) commitAlone(item *outgoing) error {
	if err := p.reattach(); err != nil {
		return err
	}
	if p.token != "" {
		if err := p.makeRepliesFolder(); err != nil {
			return err
		}
	}
	if err := p.write(item); err != nil {
		return err
	}
	_, err := p.commit([]*outgoing{item})
	return err
}

func (p *publisher) removeTemp(item *outgoing) {
	p.rootInUse.RLock()
	defer p.rootInUse.RUnlock()
	if p.root != nil {
		_ = p.root.Remove(p.temp(item)) // a sweep takes what stays
	}
}

// isFinal reports whether waiting is pointless. A daemon waits for its operator too, and so does
// a run whose operator is changing disks, and may mount a wrong one.
func (p *publisher) isFinal(err error) bool {
	hasOperator := p.options.Patient || (p.hasWaited && p.token == "")
	if isRefusal(err) && !hasOperator {
		return true
	}
	return errors.Is(err, errClosed) || errors.Is(err, syscall.EFBIG)
}

// finish gives pieces their result, and frees their share of the window.
func (p *publisher) finish(batch []*outgoing, result error) {
	var size int64
	for _, item := range batch {
		size += item.size
		pieceFiles.Put(item.data)
		item.done(result)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pieces -= len(batch)
	p.bytes -= size
	p.signalChange()
}

// signalChange wakes whoever waits for the window. Call it under the lock.
func (p *publisher) signalChange() {
	close(p.changed)
	p.changed = make(chan struct{})
}
