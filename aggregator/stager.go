package aggregator

import (
	"errors"
	"hash"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

const (
	// Blocks are small until one has been filled. The collector counts even memory that is not
	// used, and would run all the time for small files.
	smallBlockSize = 512 << 10
	blockSize      = 2 << 20
	// The hasher works through this many blocks while a batch is being synced.
	blockCount = 10
	// Small files are handed on long before they fill a block.
	blockSegments = 64
)

// stager writes and hashes on goroutines of their own, so that both overlap with
// reading the queue. Data passes them in blocks: filled, written, hashed, reused.
type stager struct {
	filling   *block
	made      int    // blocks
	large     []byte // memory for blocks of full size, once one is needed
	free      chan *block
	toWrite   chan *block
	toHash    chan *block
	unwritten sync.WaitGroup
	unhashed  sync.WaitGroup
	unsynced  map[string]bool
	failure   error // the writer's, to be read when nothing is unwritten
}

type block struct {
	buffer   []byte
	used     int
	segments []segment
}

// segment is a part of a block that belongs at one place in one file.
type segment struct {
	position
	start, end int
}

// position is where in a file some data belongs.
type position struct {
	path   string
	offset int64
	digest hash.Hash // may be nil
	check  *fileCheck
	mode   fs.FileMode // for a new file
	// modTime, unless it is zero, is what the file is to have after this write.
	modTime time.Time
}

func newStager() *stager {
	s := &stager{
		free:     make(chan *block, blockCount),
		toWrite:  make(chan *block, blockCount),
		toHash:   make(chan *block, blockCount),
		unsynced: map[string]bool{},
	}
	go s.writeBlocks()
	go s.hashBlocks()
	return s
}

// stagedWriter writes on from a place. It never fails: flush reports errors.
type stagedWriter struct {
	stager *stager
	position
}

// at returns a writer, and creates the file even if nothing is written.
func (s *stager) at(p position) *stagedWriter {
	s.unsynced[p.path] = true
	s.segmentAt(p)
	return &stagedWriter{stager: s, position: p}
}

func (w *stagedWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		last := w.stager.segmentAt(w.position)
		b := w.stager.filling
		count := copy(b.buffer[b.used:], rest)
		b.used += count
		last.end = b.used
		w.offset += int64(count)
		rest = rest[count:]
		if b.used == len(b.buffer) {
			w.stager.growBlocks()
			w.stager.submit()
		}
	}
	return len(data), nil
}

// segmentAt returns the filling block's last segment, which ends at p and has room.
func (s *stager) segmentAt(p position) *segment {
	if b := s.filling; b != nil {
		last := &b.segments[len(b.segments)-1]
		if last.path == p.path && last.offset+int64(last.end-last.start) == p.offset {
			return last
		}
		if len(b.segments) == blockSegments || b.used > len(b.buffer)-2*durable.Alignment {
			s.submit()
		}
	}
	if s.filling == nil {
		s.filling = s.takeBlock()
	}
	b := s.filling
	// Direct I/O needs the data aligned in memory as it is in its file.
	b.used += int(uint64(p.offset-int64(b.used)) % durable.Alignment)
	b.segments = append(b.segments, segment{position: p, start: b.used, end: b.used})
	return &b.segments[len(b.segments)-1]
}

func (s *stager) takeBlock() *block {
	b := new(block)
	if len(s.free) == 0 && s.made < blockCount {
		s.made++
	} else {
		b = <-s.free
	}
	switch {
	case len(b.buffer) < blockSize && len(s.large) > 0:
		b.buffer = s.large[:blockSize]
		s.large = s.large[blockSize:]
	case b.buffer == nil:
		b.buffer = durable.Buffer(smallBlockSize)
	}
	return b
}

// growBlocks has every block that is taken from now on be of full size.
func (s *stager) growBlocks() {
	if s.large == nil {
		s.large = durable.HugeBuffer(blockCount * blockSize)
	}
}

func (s *stager) submit() {
	if s.filling != nil {
		s.unwritten.Add(1)
		s.unhashed.Add(1)
		s.toWrite <- s.filling
		s.filling = nil
	}
}

func (s *stager) writeBlocks() {
	defer close(s.toHash)
	for b := range s.toWrite {
		for _, part := range b.segments {
			if s.failure == nil {
				s.failure = writeSegment(part.position, b.buffer[part.start:part.end])
			}
		}
		s.toHash <- b
		s.unwritten.Done()
	}
}

func writeSegment(p position, data []byte) error {
	// O_NONBLOCK means nothing to a file, and spares os four calls to set and clear it.
	flags := os.O_WRONLY | os.O_CREATE | syscall.O_NONBLOCK
	if p.offset == 0 {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(p.path, flags, p.mode)
	if err != nil {
		return err
	}
	err = p.check.around(file, p.offset, func() error {
		err := durable.WriteAt(file, data, p.offset)
		_ = durable.SetModTime(p.path, p.modTime) // setAttributes tries again
		return err
	})
	return errors.Join(err, file.Close())
}

func (s *stager) hashBlocks() {
	for b := range s.toHash {
		for _, part := range b.segments {
			if part.digest != nil {
				part.digest.Write(b.buffer[part.start:part.end])
			}
		}
		clear(b.segments)
		b.used = 0
		b.segments = b.segments[:0]
		s.free <- b
		s.unhashed.Done()
	}
}

// awaitWrites makes everything that was staged readable.
func (s *stager) awaitWrites() error {
	s.submit()
	s.unwritten.Wait()
	return s.failure
}

// flush returns the files that were written since the last flush.
func (s *stager) flush() ([]string, error) {
	written := slices.Collect(maps.Keys(s.unsynced))
	clear(s.unsynced)
	return written, s.awaitWrites()
}

// awaitDigests makes every digest safe to read.
func (s *stager) awaitDigests() {
	s.submit()
	s.unhashed.Wait()
}

func (s *stager) stop() {
	close(s.toWrite)
	s.unhashed.Wait()
}
