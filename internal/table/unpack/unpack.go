// Package unpack decompresses files as they are read. It goes by their first bytes, never by their names.
//
// What cannot be unpacked is a fault with the code TableRefused. Its cause may also be that the
// source failed, which only the caller can tell.
package unpack

import (
	"bufio"
	"compress/bzip2"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

const (
	// maxLayers allows for a compressed file in a zip, and stops one that holds itself.
	maxLayers = 3
	// maxWindow is what zstd --long and xz -9 need at most.
	maxWindow = 128 << 20
)

// File is plain content. After an error, each Read gives that error again.
type File struct {
	io.Reader
	// Name is the one inside a zip, or the file's own without an extension such as .gz.
	Name      string
	WasPacked bool
}

// packing is one way to compress or archive.
type packing struct {
	name       string
	magic      *regexp.Regexp // matches the first bytes, in hexadecimal
	extensions []string
	open       func(io.Reader) (io.Reader, error) // nil for what is known only so that it is never taken for text
}

var (
	zipPacking = &packing{name: "zip", magic: starts(`504b(0304|0506|0708)`)}
	packings   = []*packing{
		{"gzip", starts(`1f8b08`), []string{".gz", ".gzip"}, func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
		{"zstd", starts(`28b52ffd|5.2a4d18`), []string{".zst", ".zstd"}, openZstd},
		{"bzip2", starts(`425a683[1-9](314159265359|177245385090)`), []string{".bz2"}, openBzip2},
		{"xz", starts(`fd377a585a00`), []string{".xz"}, openXz},
		zipPacking,
		{name: "tar", magic: starts(`.{514}7573746172(00|2020)`)},
		{name: "7z", magic: starts(`377abcaf271c`)},
		{name: "RAR", magic: starts(`526172211a07`)},
		{name: "LZ4", magic: starts(`04224d18`)},
		{name: "lzip", magic: starts(`4c5a495001`)},
		{name: "lzop", magic: starts(`894c5a4f000d0a`)},
		{name: "Snappy", magic: starts(`ff060000734e61507059`)},
		{name: "compress (.Z)", magic: starts(`1f9d(8c|8d|8e|8f|90)`)},
	}
)

func starts(hexadecimal string) *regexp.Regexp { return regexp.MustCompile(`^(` + hexadecimal + `)`) }

func openBzip2(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }

// openZstd starts no goroutine, so its reader needs no closing.
func openZstd(r io.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
}

// Open takes off any layers of gzip, zstd, bzip2, xz and zip. Only a zip needs the spool.
func Open(name string, content io.Reader, spool Spool) (File, error) {
	file := File{Reader: &stickyReader{source: content}, Name: name}
	for layer := 0; ; layer++ {
		buffered := bufio.NewReader(file.Reader)
		file.Reader = buffered
		p := recognize(buffered)
		var err error
		switch {
		case p == nil:
			file.Name = withoutExtension(file.Name)
			return file, nil
		case layer == maxLayers:
			return file, rows.Refusef("it is compressed more than %d times over; unpack it first", maxLayers)
		case p == zipPacking:
			file.Name, file.Reader, err = openZip(buffered, spool)
		case p.open == nil:
			return file, rows.Refusef("it is packed with %s, and only gzip, zstd, bzip2, xz and zip are read; unpack it first", p.name)
		default:
			file.Reader, err = p.open(buffered)
			err = p.damaged(err)
		}
		if err != nil {
			return file, err
		}
		file.Reader = &stickyReader{source: file.Reader, packing: p}
		file.WasPacked = true
	}
}

func recognize(content *bufio.Reader) *packing {
	const tarMagicEnd = 265
	head, _ := content.Peek(tarMagicEnd) // the next read meets the error again
	hexadecimal := fmt.Sprintf("%x", head)
	for _, p := range packings {
		if p.magic.MatchString(hexadecimal) {
			return p
		}
	}
	return nil
}

func withoutExtension(name string) string {
	extension := path.Ext(name)
	for _, p := range packings {
		if slices.Contains(p.extensions, strings.ToLower(extension)) {
			return withoutExtension(strings.TrimSuffix(name, extension))
		}
	}
	return name
}

// PlainName returns a path without the extensions of compression, that of a zip included.
func PlainName(name string) string {
	if extension := path.Ext(name); strings.EqualFold(extension, ".zip") {
		name = strings.TrimSuffix(name, extension)
	}
	return withoutExtension(name)
}

func (p *packing) damaged(err error) error {
	if err == nil || fault.Is(err) {
		return err
	}
	return rows.Refusef("it cannot be decompressed as %s, and may be damaged or cut off: %v", p.name, err)
}

// stickyReader repeats its first error, so that a look ahead cannot swallow it.
type stickyReader struct {
	source  io.Reader
	packing *packing // nil for the file itself
	err     error
}

func (r *stickyReader) Read(buffer []byte) (count int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	count, r.err = r.source.Read(buffer)
	if r.packing != nil && r.err != io.EOF { //nolint:errorlint // only io.EOF itself is a clean end
		r.err = r.packing.damaged(r.err)
	}
	return count, r.err
}
