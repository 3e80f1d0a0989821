// Package control checks a data file against the control file that its
// producer wrote: a checksum, a count of records, a size.
package control

import (
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

// maxSize leaves room for a list of checksums of 100,000 files.
const maxSize = 32 << 20

// format is one way of writing a control file. To add one, list it in formats.
type format interface {
	recognizes(text string) bool
	// read returns what the text says of the file with the base name dataName.
	read(text, dataName string) (*Expected, error)
}

// Nearly any text is a properties file, so that format comes last.
var formats = []format{sumsFormat{}, propertiesFormat{}}

// Read returns what a control file says of the file with the base name dataName.
func Read(controlName string, r io.Reader, dataName string) (*Expected, error) {
	expected, err := read(r, dataName)
	if err != nil {
		return nil, fmt.Errorf("control file %q: %w", controlName, err)
	}
	expected.controlName = controlName
	return expected, nil
}

// Ctrl-Z ends files from DOS-era programs.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x1a", "\n")

func read(r io.Reader, dataName string) (*Expected, error) {
	content, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxSize {
		return nil, fmt.Errorf("it is larger than %d MiB: check that the control name does not fit a data file", maxSize>>20)
	}
	text := lineEnds.Replace(string(content))
	for _, format := range formats {
		if format.recognizes(text) {
			return format.read(text, dataName)
		}
	}
	return nil, errNotText
}

var algorithmByDigits = map[int]checksum.Algorithm{
	8: checksum.Murmur32, 16: checksum.XXH64, 32: checksum.MD5, 40: checksum.SHA1, 64: checksum.SHA256, 128: checksum.SHA512,
}

func (e *Expected) setChecksum(digest string) error {
	algorithm, known := algorithmByDigits[len(digest)]
	if _, err := hex.DecodeString(digest); err != nil || !known {
		return fmt.Errorf("the checksum %.140q is not 32 (MD5), 40 (SHA1), 64 (SHA256, BLAKE3) or 128 (SHA512) hex digits", digest)
	}
	digest = strings.ToLower(digest)
	if e.checksum != "" && e.checksum != digest {
		return fmt.Errorf("it gives two checksums, %s and %s: keep one", e.checksum, digest)
	}
	e.algorithm = algorithm
	e.checksum = digest
	return nil
}
