package unpack

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"
)

// xzFooterSize covers a checksum, the six bytes that it is of, and "YZ".
const xzFooterSize = 12

func openXz(packed io.Reader) (io.Reader, error) {
	return xz.ReaderConfig{DictCap: maxWindow}.NewReader(bufio.NewReader(&xzSource{packed: packed}))
}

// xzSource fails at an end that has no footer. The library takes a file that is cut off between two blocks for whole.
type xzSource struct {
	packed io.Reader
	tail   []byte // the last bytes, up to one that is not zero
	zeros  int    // after those; they may be padding
}

func (s *xzSource) Read(buffer []byte) (int, error) {
	count, err := s.packed.Read(buffer)
	data := bytes.TrimRight(buffer[:count], "\x00")
	if len(data) > 0 {
		s.tail = append(s.tail, make([]byte, s.zeros)...)
		s.tail = append(s.tail, data[max(0, len(data)-xzFooterSize):]...)
		s.tail = s.tail[max(0, len(s.tail)-xzFooterSize):]
		s.zeros = 0
	}
	s.zeros = min(s.zeros+count-len(data), xzFooterSize)
	if err == io.EOF && !isXzFooter(s.tail) {
		err = io.ErrUnexpectedEOF
	}
	return count, err
}

func isXzFooter(tail []byte) bool {
	return len(tail) == xzFooterSize && string(tail[10:]) == "YZ" && binary.LittleEndian.Uint32(tail) == crc32.ChecksumIEEE(tail[4:10])
}
