package folder

import (
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/buffers"
)

// Pieces above this size are rare enough not to be kept, read ahead, or read
// before their header was found sound.
const largePiece = 9 << 20

// A small piece is one that costs more to open than to read. Any header fits in it.
const smallPiece = 128 << 10

// pieceFiles holds whole piece files, aligned so that they can go around the page cache.
var pieceFiles = buffers.Pool{
	Smallest: durable.DirectFrom,
	Largest:  largePiece,
	// A busy agent collects garbage so often that it would lose them between two batches.
	Lasting: make(chan []byte, 40),
	// Room to spare lets the pieces of a file, whose headers differ, share buffers.
	Allocate: func(size int) []byte { return durable.Buffer(size + 2*durable.Alignment) },
}
