package checksum

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash"
	"math/bits"

	"lukechampine.com/blake3/guts"
)

const (
	blake3Size = 32
	// A batch is as many chunks as the library compresses at once, and a subtree of this height.
	batchHeight = 4
	batchSize   = guts.ChunkSize << batchHeight
	blake3Magic = "b3\x01"
)

// blake3Digest joins the library's hashes of subtrees. The library's own digest cannot
// save its state, which a sender needs to resume without reading the source again.
type blake3Digest struct {
	chunks   uint64      // in the subtrees
	subtrees [][8]uint32 // one for each bit that is set in chunks, the largest first
	// tail is the last chunk. It waits for more data, since the end is hashed in another way.
	tail []byte
}

func newBLAKE3() hash.Hash { return &blake3Digest{} }

func (d *blake3Digest) Size() int      { return blake3Size }
func (d *blake3Digest) BlockSize() int { return guts.BlockSize }
func (d *blake3Digest) Reset()         { *d = blake3Digest{} }

func (d *blake3Digest) Write(data []byte) (int, error) {
	rest := data
	if len(d.tail) > 0 {
		taken := min(len(rest), guts.ChunkSize-len(d.tail))
		d.tail = append(d.tail, rest[:taken]...)
		rest = rest[taken:]
	}
	if len(rest) == 0 {
		return len(data), nil
	}
	tailStart := (len(rest) - 1) / guts.ChunkSize * guts.ChunkSize
	d.addChunks(d.tail)
	d.addChunks(rest[:tailStart])
	d.tail = append(d.tail[:0], rest[tailStart:]...)
	return len(data), nil
}

// addChunks takes whole chunks that are not the last.
func (d *blake3Digest) addChunks(data []byte) {
	for len(data) > 0 {
		// The highest subtree that may start here, and that data fills.
		height := min(bits.TrailingZeros64(d.chunks), bits.Len(uint(len(data)/guts.ChunkSize))-1)
		size := guts.ChunkSize << height
		if height < batchHeight {
			d.addSubtree(guts.ChainingValue(guts.CompressSlice(data[:size], &guts.IV, d.chunks, 0)), height)
		} else {
			size = len(data) / batchSize * batchSize
			d.addBatches(data[:size])
		}
		data = data[size:]
	}
}

// addBatches hashes on all cores.
func (d *blake3Digest) addBatches(data []byte) {
	batches := make([][8]uint32, len(data)/batchSize)
	guts.CompressBuffers(batches, data, &guts.IV, d.chunks, 0)
	for _, batch := range batches {
		d.addSubtree(batch, batchHeight)
	}
}

// addSubtree joins subtrees of one height, as adding to a binary number carries.
func (d *blake3Digest) addSubtree(subtree [8]uint32, height int) {
	for carry := d.chunks >> height; carry&1 == 1; carry >>= 1 {
		last := len(d.subtrees) - 1
		subtree = guts.ChainingValue(guts.ParentNode(d.subtrees[last], subtree, &guts.IV, 0))
		d.subtrees = d.subtrees[:last]
	}
	d.subtrees = append(d.subtrees, subtree)
	d.chunks += 1 << height
}

func (d *blake3Digest) Sum(prefix []byte) []byte {
	node := guts.CompressSlice(d.tail, &guts.IV, d.chunks, 0)
	for i := len(d.subtrees) - 1; i >= 0; i-- {
		node = guts.ParentNode(d.subtrees[i], guts.ChainingValue(node), &guts.IV, 0)
	}
	node.Flags |= guts.FlagRoot
	output := guts.WordsToBytes(guts.CompressNode(node))
	return append(prefix, output[:blake3Size]...)
}

// MarshalBinary returns blake3Magic, the count of chunks, the subtrees and the tail. Senders store this form.
func (d *blake3Digest) MarshalBinary() ([]byte, error) {
	state := make([]byte, 0, len(blake3Magic)+8+len(d.subtrees)*blake3Size+len(d.tail))
	state = append(state, blake3Magic...)
	state = binary.LittleEndian.AppendUint64(state, d.chunks)
	for _, subtree := range d.subtrees {
		for _, word := range subtree {
			state = binary.LittleEndian.AppendUint32(state, word)
		}
	}
	return append(state, d.tail...), nil
}

var errNoBLAKE3State = errors.New("it is not a state of BLAKE3")

func (d *blake3Digest) UnmarshalBinary(state []byte) error {
	rest, hasMagic := bytes.CutPrefix(state, []byte(blake3Magic))
	if !hasMagic || len(rest) < 8 {
		return errNoBLAKE3State
	}
	chunks := binary.LittleEndian.Uint64(rest)
	rest = rest[8:]
	subtrees := make([][8]uint32, bits.OnesCount64(chunks))
	size, err := binary.Decode(rest, binary.LittleEndian, subtrees)
	tail := rest[size:]
	lacksTail := chunks > 0 && len(tail) == 0
	if err != nil || lacksTail || len(tail) > guts.ChunkSize {
		return errNoBLAKE3State
	}
	*d = blake3Digest{chunks: chunks, subtrees: subtrees, tail: bytes.Clone(tail)}
	return nil
}
