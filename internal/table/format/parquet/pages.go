package parquet

import (
	"bufio"
	"bytes"
	"io"
	"math/bits"
	"sort"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"
)

// The library takes two things in the header of a version 2 page at their word, which other readers do not:
//   - Spark and Hive mark a page as compressed although it has only nulls, and so no bytes to decompress.
//   - Arrow leaves missing lists out of the count of nulls in a list of records.
// So a column chunk with such a page is shown to it a second time, past the end of the file and with true headers.

// patchedFile is a file with more sections after its end.
type patchedFile struct {
	sections []*io.SectionReader
	ends     []int64 // of each section
}

func newPatchedFile(file *io.SectionReader) *patchedFile {
	return &patchedFile{sections: []*io.SectionReader{file}, ends: []int64{file.Size()}}
}

func (m *patchedFile) size() int64 { return m.ends[len(m.ends)-1] }

func (m *patchedFile) add(section *io.SectionReader) {
	m.ends = append(m.ends, m.size()+section.Size())
	m.sections = append(m.sections, section)
}

func (m *patchedFile) ReadAt(buffer []byte, offset int64) (total int, err error) {
	at := sort.Search(len(m.ends), func(i int) bool { return m.ends[i] > offset })
	for ; at < len(m.sections) && total < len(buffer); at++ {
		start := m.ends[at] - m.sections[at].Size()
		count, err := m.sections[at].ReadAt(buffer[total:], offset+int64(total)-start)
		total += count
		if err != nil && err != io.EOF {
			return total, err
		}
	}
	if total < len(buffer) {
		return total, io.EOF
	}
	return total, nil
}

// patch points a chunk at a corrected copy, if it needs one. It leaves damage for the library to report.
func (m *patchedFile) patch(chunk *spec.ColumnMetaData, leaf *node) {
	file := m.sections[0]
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 {
		start = chunk.DictionaryPageOffset
	}
	end := start + chunk.TotalCompressedSize
	copyStart := m.size()
	copied := start
	for at := start; at < end; {
		header, size, err := readPageHeader(io.NewSectionReader(file, at, end-at))
		if err != nil || header.Type == spec.DataPage || header.CompressedPageSize < 0 {
			break
		}
		body := io.NewSectionReader(file, at+size, int64(header.CompressedPageSize))
		if corrected := correctedHeader(header, body, leaf); corrected != "" {
			m.add(io.NewSectionReader(file, copied, at-copied))
			m.add(io.NewSectionReader(strings.NewReader(corrected), 0, int64(len(corrected))))
			copied = at + size
		}
		at += size + int64(header.CompressedPageSize)
	}
	if copied == start {
		return
	}
	m.add(io.NewSectionReader(file, copied, end-copied))
	chunk.TotalCompressedSize = m.size() - copyStart
	chunk.DataPageOffset += copyStart - start
	if chunk.DictionaryPageOffset > 0 {
		chunk.DictionaryPageOffset = copyStart
	}
}

func readPageHeader(page io.Reader) (header spec.PageHeader, size int64, err error) {
	reader := new(thrift.CompactProtocol).NewReader(bufio.NewReaderSize(page, 256))
	err = thrift.NewDecoder(reader).Decode(&header)
	return header, int64(reader.BytesRead()), err
}

// correctedHeader returns a page's header as it should be, or nothing if it is so already.
func correctedHeader(header spec.PageHeader, body io.ReaderAt, leaf *node) string {
	if !header.DataPageHeaderV2.Valid {
		return ""
	}
	page := &header.DataPageHeaderV2.V
	nulls := page.NumNulls
	if leaf.repetition > 0 {
		nulls = countNulls(page, body, leaf.definition)
	}
	isMarked := !page.IsCompressed.Valid || page.IsCompressed.V
	hasValues := header.CompressedPageSize > page.DefinitionLevelsByteLength+page.RepetitionLevelsByteLength
	if nulls == page.NumNulls && (hasValues || !isMarked) {
		return ""
	}
	page.NumNulls = nulls
	page.IsCompressed = thrift.New(isMarked && hasValues)
	encoded, _ := thrift.Marshal(new(thrift.CompactProtocol), &header) // it was just decoded
	return string(encoded)
}

// countNulls goes by a page's definition levels, or by its header if those cannot be read.
func countNulls(page *spec.DataPageHeaderV2, body io.ReaderAt, defined int) int32 {
	encoded, err := io.ReadAll(io.NewSectionReader(body, int64(page.RepetitionLevelsByteLength), int64(page.DefinitionLevelsByteLength)))
	if err != nil {
		return page.NumNulls
	}
	levels, err := (&rle.Encoding{BitWidth: bits.Len(uint(defined))}).DecodeLevels(nil, encoded)
	if err != nil || page.NumValues < 0 || len(levels) < int(page.NumValues) {
		return page.NumNulls
	}
	return page.NumValues - int32(bytes.Count(levels[:page.NumValues], []byte{byte(defined)}))
}
