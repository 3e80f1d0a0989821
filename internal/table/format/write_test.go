package format

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

// listFooter spells what it is told.
type listFooter struct{ text string }

func (f *listFooter) Add(block Block, offset int64) error {
	f.text += fmt.Sprintf(" %s@%d", block.Data, offset)
	return nil
}

func (f *listFooter) Adopt(_ *io.SectionReader, from, to []Span) error {
	f.text += fmt.Sprintf(" %v->%v", from, to)
	return nil
}

func (f *listFooter) Encode() ([]byte, error) { return []byte(f.text), nil }

func TestWriterTellsTheFooterWhereBlocksAre(t *testing.T) {
	codec := Codec{Header: []byte("H"), NewFooter: func() Footer { return &listFooter{} }}
	var file strings.Builder
	writer, err := codec.NewWriter(&file)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := writer.Adopt(io.NewSectionReader(strings.NewReader("Haabbcc"), 0, 7), []Span{{1, 3}, {5, 7}}); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(writer.Append(Block{Data: []byte("dd")}), writer.Finish()); err != nil {
		t.Fatal(err)
	}
	if want := "Haaccdd [{1 3} {5 7}]->[{1 3} {3 5}] dd@5"; file.String() != want || writer.Size() != int64(len(want)) {
		t.Errorf("got %q of %d bytes", &file, writer.Size())
	}
}
