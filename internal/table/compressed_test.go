package table_test

import (
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table"
)

func gzipped(t *testing.T, content string) string {
	var packed strings.Builder
	writer := gzip.NewWriter(&packed)
	_, err := io.WriteString(writer, content)
	must(t, errors.Join(err, writer.Close()))
	return packed.String()
}

func TestFileThatGrewAndWasCompressedHasChanged(t *testing.T) {
	t.Parallel()
	routes := map[string]func(name, content string) table.Source{
		"in place": source,
		"received": func(name, content string) table.Source {
			file := received("h", content, true)
			file.FileName = name
			return file
		},
	}
	for name, route := range routes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(t, oneInteger, table.Options{})
			f.loadSource(route("/a", "1\n"))
			f.refusesSource(route("/a.gz", gzipped(t, "1\n2\n")), "has changed", "load 1 from /a", "on-change")

			f.onChange(table.Changes{Action: "replace"}).loadSource(route("/a", "1\n2\n"))
			equal(t, f.loadSource(route("/a.gz", gzipped(t, "1\n2\n"))).Repeated, true)
			equal(t, f.loadSource(route("/a.gz", gzipped(t, "1\n2\n3\n"))).Replaced, true)
			equal(t, f.values(), "1 2 3")

			f.loadSource(route("/a", "4\n")) // the next file of that name
			equal(t, f.loadSource(route("/a.gz", gzipped(t, "1\n2\n3\n"))).Repeated, true)
			equal(t, f.values(), "1 2 3 4")
		})
	}
}

func TestOlderCompressedFileIsAnotherFile(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Action: "replace"})
	f.loadSource(writtenAt(2, "/a", "2\n"))
	f.loadSource(writtenAt(1, "/a.gz", gzipped(t, "1\n")))
	equal(t, f.values(), "2 1")
}

func TestCompressedRepeatIsAddedIfAsked(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Repeat: "add"})
	f.load("/a", "1\n")
	f.refuses("/a.gz", gzipped(t, "1\n2\n"), "has changed")
	f.load("/a.gz", gzipped(t, "1\n"))
	equal(t, f.values(), "1 1")
}

func TestFileWithoutRowsHasNoneToDouble(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{})
	f.load("/a", "")
	f.load("/a.gz", gzipped(t, "1\n"))
	equal(t, f.values(), "1")
}
