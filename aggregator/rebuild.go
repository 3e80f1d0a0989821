package aggregator

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/delta"
	"github.com/piecewise-mft/piecewise/message"
)

// errOtherBase says that a file does not hold what a delta builds on.
var errOtherBase = errors.New("the file is not the base")

func (t *transfer) isDelta() bool { return t.Head.Delta != "" }

// rebuild rewrites a delta's file into its source, verified, and returns the mode of its base.
// If that is slow, it calls saveWork and lets pieces be taken meanwhile.
func (a *Aggregator) rebuild(ctx context.Context, t *transfer, file *File, saveWork func() error) (fs.FileMode, error) {
	wanted, err := a.checkDelta(t)
	if err != nil {
		return 0, err
	}
	places, err := a.placesOfBase(t, wanted)
	if err != nil {
		return 0, err
	}
	for _, place := range places {
		if err := a.checkRoomToRebuild(t, place.Size); err != nil {
			return 0, err
		}
		head := t.Head
		var mode fs.FileMode
		err := a.callWithTurn(ctx, t, slowCall, saveWork, func() error {
			base, err := a.openBase(ctx, place)
			if err != nil {
				return err
			}
			defer base.close()
			mode = base.mode
			return file.Rewrite(func(dst io.Writer, src io.Reader) error {
				return build(ctx, dst, delta.NewBuilder(src, io.NewSectionReader(base, 0, wanted.Size), *head.FileSize), head)
			})
		})
		if _, isTurnError := errors.AsType[turnError](err); err == nil || isTurnError {
			return mode, err
		}
		// A failure counts only if nobody has altered the staged delta meanwhile.
		if versionOf(file.staged) != t.staged.version {
			if err := a.audit(t); err != nil {
				return 0, err
			}
		}
		if !errors.Is(err, errOtherBase) {
			return 0, err
		}
	}
	return 0, a.awaitBase(t, wanted)
}

// checkDelta returns the base of a delta whose staged bytes are those that came.
func (a *Aggregator) checkDelta(t *transfer) (delta.Base, error) {
	wanted, err := delta.ParseBase(t.Head.Delta)
	switch {
	case err != nil:
		return wanted, err
	case t.Head.FileSize == nil || t.Head.Checksum == "" || t.Head.IsFolder():
		return wanted, fault.Errorf(fault.BadPiece, "a delta must give the FileSize and the Checksum of a file")
	case !a.trustsDigest(t):
		return wanted, a.audit(t)
	}
	return wanted, nil
}

// checkRoomToRebuild keeps a small delta from filling the disk with a large file.
func (a *Aggregator) checkRoomToRebuild(t *transfer, baseSize int64) error {
	a.room.isMeasured = false
	a.measureRoom()
	size := *t.Head.FileSize
	needed := size
	if a.options.Destination != nil {
		needed += baseSize // for its copy
	}
	if a.room.total != 0 && needed > a.room.free {
		return fmt.Errorf("there is no space left in %s, where it needs %s to be built from its delta", a.target.path, humanize.IBytes(uint64(needed)))
	}
	a.room.largestWhole = max(a.room.largestWhole, size)
	return nil
}

// build copies what a delta makes, and fails with errOtherBase unless that is the source.
func build(ctx context.Context, dst io.Writer, built io.Reader, head *message.Piece) error {
	digest := algorithmOf(head).New()
	err := copyAndHash(ctx, dst, digest, built, *head.FileSize)
	if errors.Is(err, io.ErrUnexpectedEOF) || (err == nil && checksum.Hex(digest) != head.Checksum) {
		return errOtherBase
	}
	return err
}

// copyAndHash hashes each buffer while it is written and the next is read, since the hash is the slowest of the three.
func copyAndHash(ctx context.Context, dst io.Writer, digest hash.Hash, src io.Reader, size int64) error {
	const bufferCount = 4
	free := make(chan []byte, bufferCount)
	toHash := make(chan []byte, bufferCount)
	for range bufferCount {
		free <- make([]byte, min(size+1, 1<<20))
	}
	var hashing sync.WaitGroup
	hashing.Go(func() {
		for data := range toHash {
			digest.Write(data)
			free <- data[:cap(data)]
		}
	})
	defer hashing.Wait()
	defer close(toHash)
	for ctx.Err() == nil {
		data, readErr := fill(src, <-free)
		toHash <- data
		if _, err := dst.Write(data); err != nil {
			return err
		}
		if readErr != nil {
			return ignore(readErr, io.EOF)
		}
	}
	return ctx.Err()
}

// fill is io.ReadFull that passes the reader's error on as it is.
func fill(src io.Reader, buffer []byte) (data []byte, err error) {
	filled := 0
	for filled < len(buffer) && err == nil {
		var count int
		count, err = src.Read(buffer[filled:])
		filled += count
	}
	return buffer[:filled], err
}
