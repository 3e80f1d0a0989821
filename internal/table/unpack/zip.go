package unpack

import (
	"archive/zip"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// zipMethods has the methods that archive/zip lacks, by their numbers in the format.
var zipMethods = map[uint16]func(io.Reader) (io.Reader, error){12: openBzip2, 93: openZstd, 95: openXz}

var unreadZipMethods = map[uint16]string{9: "Deflate64", 14: "LZMA", 98: "PPMd"}

// openZip returns the only file of a zip, whose list of files is at its end.
func openZip(content io.Reader, spool Spool) (name string, plain io.Reader, err error) {
	copied, err := spool(content)
	if err != nil {
		return "", nil, err
	}
	archive, err := zip.NewReader(copied, copied.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path
		return "", nil, zipPacking.damaged(err)
	}
	files := slices.DeleteFunc(slices.Clone(archive.File), isNoContent)
	if slices.ContainsFunc(files, func(f *zip.File) bool { return f.Name == "xl/workbook.xml" }) {
		return "", nil, rows.Refusef("it is an Excel workbook; save its sheet as CSV")
	}
	if len(files) != 1 {
		return "", nil, rows.Refusef("it is a zip of %d files, and only one of a single file is read; unpack it first", len(files))
	}
	file := files[0]
	const encrypted = 1
	if file.Flags&encrypted != 0 {
		return "", nil, rows.Refusef("it is a zip with a password; unpack it first")
	}
	if method := unreadZipMethods[file.Method]; method != "" {
		return "", nil, rows.Refusef("it is a zip compressed with %s, which cannot be read; unpack it first", method)
	}
	if open := zipMethods[file.Method]; open != nil {
		archive.RegisterDecompressor(file.Method, func(packed io.Reader) io.ReadCloser {
			reader, err := open(packed)
			return io.NopCloser(&stickyReader{source: reader, err: err})
		})
	}
	plain, err = file.Open()
	return path.Base(file.Name), plain, zipPacking.damaged(err)
}

// isNoContent reports whether an entry is a folder, or something that macOS adds to a zip.
func isNoContent(f *zip.File) bool {
	return strings.HasSuffix(f.Name, "/") || strings.HasPrefix(f.Name, "__MACOSX/") || path.Base(f.Name) == ".DS_Store"
}
