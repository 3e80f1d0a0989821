package durable

import (
	"io"
	"os"
	"unsafe"
)

const (
	// Alignment is what direct I/O asks of addresses, offsets and lengths.
	Alignment = 4096
	// DirectFrom is the size from which going around the page cache pays.
	DirectFrom = 256 << 10
)

// Buffer returns size bytes that start at an aligned address, with a capacity
// that is aligned too.
func Buffer(size int) []byte {
	capacity := roundUp(size)
	raw := make([]byte, capacity+Alignment)
	skip := padding(address(raw))
	return raw[skip : skip+size : skip+capacity]
}

// HugeBuffer is Buffer for one that is large and long in use. On huge pages it is
// contiguous in memory, so a write of it is one request to the disk, not many.
func HugeBuffer(size int) []byte {
	const hugePage = 2 << 20
	raw := make([]byte, size+hugePage)
	buffer := raw[-address(raw)%hugePage:][:size:size]
	adviseHugePages(buffer)
	return buffer
}

// WriteAt writes data at offset. Data that is about to be synced gains nothing
// from the page cache, whose copying costs more than a fast disk does, so large
// writes go around it if data's address and offset are aligned alike.
func WriteAt(file *os.File, data []byte, offset int64) error {
	head := padding(uint64(offset))
	suitsDirect := len(data) >= DirectFrom && head == padding(address(data))
	isDirect := suitsDirect && setDirect(file, true)
	if isDirect {
		end := head + (len(data)-head)/Alignment*Alignment
		_, err := file.WriteAt(data[head:end], offset+int64(head))
		setDirect(file, false)
		if err == nil {
			_, err = file.WriteAt(data[:head], offset)
			data = data[end:]
			offset += int64(end)
		}
		if err != nil && !IsUnsupported(err) {
			return err
		}
	}
	_, err := file.WriteAt(data, offset)
	return err
}

// ReadStart fills buffer, which came from Buffer, with the start of a file, and
// returns how much of it the file had. Large reads go around the page cache.
func ReadStart(file *os.File, buffer []byte) (int, error) {
	isDirect := len(buffer) >= DirectFrom && setDirect(file, true)
	if isDirect {
		count, _ := readOnce(file, buffer[:roundUp(len(buffer))]) // the plain read below reports errors
		setDirect(file, false)
		if count >= len(buffer) {
			return len(buffer), nil
		}
	}
	count, err := file.ReadAt(buffer, 0)
	if err == io.EOF {
		return count, nil
	}
	return count, err
}

func address(data []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(data)))) }

func padding(position uint64) int { return int(-position % Alignment) }

func roundUp(size int) int { return size + padding(uint64(size)) }
