package folder

import "github.com/piecewise-mft/piecewise/internal/disk/durable"

// Pieces above this size are rare enough not to be kept, read ahead, or read
// before their header was found sound.
const largePiece = 9 << 20

// A small piece is one that costs more to open than to read. Any header fits in it.
const smallPiece = 128 << 10

// spareBuffers outlives garbage collections, as a sync.Pool would not.
var spareBuffers = make(chan []byte, 40)

func takeBuffer(size int) []byte {
	if size < durable.DirectFrom {
		return make([]byte, size)
	}
	select {
	case spare := <-spareBuffers:
		if cap(spare) >= size && cap(spare) <= 2*size {
			return spare[:size]
		}
	default:
	}
	// Room to spare lets the pieces of a file, whose headers differ, share buffers.
	return durable.Buffer(size + 2*durable.Alignment)[:size]
}

func returnBuffer(buffer []byte) {
	if cap(buffer) > durable.DirectFrom+durable.Alignment && cap(buffer) <= largePiece {
		select {
		case spareBuffers <- buffer:
		default:
		}
	}
}
