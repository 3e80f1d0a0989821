package control

import (
	"bytes"
	"cmp"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
)

// Expected is what a control file says of its data file.
type Expected struct {
	controlName string
	algorithm   checksum.Algorithm
	checksum    string // empty if not given
	count, size *int64 // nil if not given
	// otherSHA256 is the data's, once that has turned out not to be the checksum.
	otherSHA256 string
}

// MayBeBLAKE3 reports whether Verify has found that the checksum is not the data's SHA-256. BLAKE3
// has as many digits, so the next Verify tries that, and its answer stands.
func (e *Expected) MayBeBLAKE3() bool { return e.otherSHA256 != "" }

func (e *Expected) newDigest() hash.Hash {
	if e.MayBeBLAKE3() {
		return checksum.BLAKE3.New()
	}
	return e.algorithm.New()
}

func (e *Expected) compareChecksum(m *mismatch, found string) {
	if found == e.checksum {
		return
	}
	if e.algorithm == checksum.SHA256 {
		e.otherSHA256 = cmp.Or(e.otherSHA256, found)
		found = e.otherSHA256
	}
	m.compare(fmt.Sprintf("checksum (%s)", e.algorithm), e.checksum, found)
}

// mismatch says how a data file differs from its control file.
type mismatch struct {
	controlName string
	differences []string
}

func (m *mismatch) Error() string {
	return fmt.Sprintf("it does not match control file %q: %s", m.controlName, strings.Join(m.differences, "; "))
}

func (m *mismatch) compare(key, expected, found string) {
	if expected != found {
		m.differences = append(m.differences, fmt.Sprintf("%s: expected %s, found %s", key, expected, found))
	}
}

func (m *mismatch) compareNumber(key string, expected *int64, found int64) {
	if expected != nil {
		m.compare(key, strconv.FormatInt(*expected, 10), strconv.FormatInt(found, 10))
	}
}

// Verify reads data once, and says in what it is not as expected.
// countRecords is called only if there is a count to check; nil counts lines.
func (e *Expected) Verify(data io.Reader, countRecords func(io.Reader) (int64, error)) error {
	measured := &meter{source: data}
	if e.checksum != "" {
		measured.digest = e.newDigest()
	}
	if countRecords == nil {
		countRecords = countLines
	}
	var count int64
	var err error
	if e.count != nil {
		count, err = countRecords(measured)
		if err != nil {
			return err
		}
	}
	if err := eachBlock(measured, func([]byte) {}); err != nil {
		return err
	}
	m := &mismatch{controlName: e.controlName}
	m.compareNumber("filesize", e.size, measured.size)
	m.compareNumber("count", e.count, count)
	if e.checksum != "" {
		e.compareChecksum(m, checksum.Hex(measured.digest))
	}
	if len(m.differences) > 0 {
		return m
	}
	return nil
}

// meter sizes and hashes what is read through it.
type meter struct {
	source io.Reader
	digest hash.Hash // may be nil
	size   int64
}

func (m *meter) Read(buffer []byte) (int, error) {
	n, err := m.source.Read(buffer)
	m.size += int64(n)
	if m.digest != nil {
		m.digest.Write(buffer[:n])
	}
	return n, err
}

// countLines counts a last line that has no end too.
func countLines(r io.Reader) (int64, error) {
	var lines int64
	last := byte('\n')
	err := eachBlock(r, func(block []byte) {
		lines += int64(bytes.Count(block, []byte{'\n'}))
		last = block[len(block)-1]
	})
	if last != '\n' {
		lines++
	}
	return lines, err
}

func eachBlock(r io.Reader, visit func([]byte)) error {
	buffer := make([]byte, 64<<10)
	for {
		n, err := r.Read(buffer)
		if n > 0 {
			visit(buffer[:n])
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
