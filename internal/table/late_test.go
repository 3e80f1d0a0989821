package table_test

import (
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table"
)

func writtenAt(second int64, name, content string) table.Source {
	file := source(name, content)
	file.ModTime = time.Unix(second, 0)
	return file
}

func lateSuite(t *testing.T, open database) {
	t.Run("a late file is refused where it meets a newer one", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "late", Key: []string{"id"}, DeleteMarker: "v=gone", FilenameColumn: "FileName"})
		f.load("/c_1.csv", "id,v\n1,one\n2,one\n3,one\n")
		f.load("/c_10.csv", "id,v\n1,ten\n")
		f.refuses("/c_9.csv", "id,v\n1,nine\n", "/c_10.csv (load 2)", "--order-by")
		f.refuses("/c_9.csv", "id,v\n1,gone\n", "--order-by")
		f.load("/c_9.csv", "id,v\n2,nine\n4,nine\n")
		other := *f
		other.reopen().load("/c_12.csv", "id,v\n3,gone\n")
		f.refuses("/c_11.csv", "id,v\n3,ghost\n", "/c_12.csv")
		equal(t, query("SELECT id, v FROM late ORDER BY id"), "1|ten\n2|nine\n4|nine")

		f.clear()
		f.load("/c_2.csv", "id,v\n1,two\n")
		f.refuses("/c_1.csv", "id,v\n1,one\n", "/c_2.csv")
	})
	t.Run("other names go by time", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "timed", Key: []string{"id"}})
		f.loadSource(writtenAt(5, "/b.csv", "id,v\n1,b\n"))
		f.refusesSource(writtenAt(4, "/c.csv", "id,v\n1,c\n"), "--order-by")
		f.refusesSource(writtenAt(5, "/c.csv", "id,v\n1,c\n"), "--order-by")
		f.refusesSource(writtenAt(4, "/b.csv", "id,v\n1,restored\n"), "--order-by")
		f.loadSource(writtenAt(5, "/d.csv", "id,v\n2,d\n"))
		f.loadSource(writtenAt(6, "/a.csv", "id,v\n1,a\n"))
		equal(t, query("SELECT v FROM timed ORDER BY id"), "a\nd")
	})
	t.Run("a file may return to an earlier content", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "returns", Key: []string{"id"}})
		const open, shut = "id,v\n1,open\n", "id,v\n1,shut\n"
		f.loadSource(writtenAt(1, "/a.csv", open))
		f.loadSource(writtenAt(2, "/a.csv", shut))
		equal(t, f.loadSource(writtenAt(1, "/a.csv", open)).Repeated, true)
		equal(t, query("SELECT v FROM returns"), "shut")
		f.loadSource(writtenAt(3, "/a.csv", open))
		equal(t, query("SELECT v FROM returns"), "open")
	})
}

func insertSuite(t *testing.T, open database) {
	t.Run("rows are added without a key", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "plain", FilenameColumn: "FileName"})
		const values = "SELECT v FROM plain ORDER BY v"
		f.load("/a.csv", "v\na\na\n")
		second := f.load("/b.csv", "v\nb\n").Load
		equal(t, f.load("/a.csv", "v\na\na\n").Repeated, true)
		f.refuses("/a.csv", "v\nc\n", "--on-change")
		f.onChange(table.Changes{Action: "replace"}).load("/a.csv", "v\nc\n")
		equal(t, query(values), "b\nc")

		query(`INSERT INTO plain VALUES ('x', '/b.csv')`)
		mentions(t, f.undo(second), "it added 1, but 2 have its name")
		query(`DELETE FROM plain WHERE v = 'x'`)
		must(t, f.undo(second))
		mentions(t, f.undo(f.onChange(table.Changes{Action: "add"}).load("/a.csv", "v\nd\n").Load), "another load has the name")
		equal(t, query(values), "c\nd")
	})
	t.Run("a merge is backed out only if it merely added", func(t *testing.T) {
		f, query := open(t, "", table.Options{Table: "backed", Key: []string{"id"}, FilenameColumn: "FileName"})
		first := f.load("/1.csv", "id,v\n1,a\n2,a\n").Load
		second := f.load("/2.csv", "id,v\n2,b\n").Load
		must(t, f.undo(f.load("/3.csv", "id,v\n3,c\n").Load))
		mentions(t, f.undo(second), "overwritten")
		mentions(t, f.undo(first), "it added 2, but 1")
		equal(t, query("SELECT id, v FROM backed ORDER BY id"), "1|a\n2|b")
	})
}
