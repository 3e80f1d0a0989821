package table_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// values lists a table of oneInteger.
func (f *fixture) values() string {
	return strings.Join(strings.Fields(strings.ReplaceAll(f.text(), "n\n", "")), " ")
}

func TestChangedInPlace(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{})
	f.load("/a", "1\n")
	f.load("/b", "2\n")
	equal(t, f.reopen().load("/a", "1\n").Repeated, true)
	f.refuses("/a", "3\n", "--on-change add", "--on-change replace")

	f.changes.Action = "add"
	f.reopen().load("/a", "3\n")
	equal(t, f.load("/a", "3\n").Repeated, true)
	equal(t, f.values(), "1 2 3")

	f.changes.Action = "replace"
	f.reopen().refuses("/a", strings.Repeat("x\n", 101), "more bad rows")
	equal(t, f.load("/a", "4\n").Replaced, true)
	equal(t, f.values(), "2 4")
	f.load("/a", "1\n")
	equal(t, f.values(), "2 1")
}

func TestFileThatGaveNoRowsIsTriedAgain(t *testing.T) {
	t.Parallel()
	f := open(t, "error-threshold: 1\n"+strings.Replace(oneInteger, "integer", "date", 1), table.Options{})
	rejects := f.load("/a", "1\n").Rejects
	f.load("/b", "")
	testtool.WriteFile(t, f.options.Schema, oneInteger)
	f.reopen().load("/a", "1\n")
	f.load("/b", "2\n")
	equal(t, f.load("/a", "1\n").Repeated, true)
	equal(t, f.values(), "1 2")
	equal(t, testtool.Exists(rejects), false)
}

func TestChangeByTime(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Action: "add", ByTime: true})
	for _, version := range []struct {
		content string
		second  int64
	}{{"1\n", 1}, {"2\n", 1}, {"1\n", 2}, {"3\n", 3}} {
		file := source("/a", version.content)
		file.ModTime = time.Unix(version.second, 0)
		f.loadSource(file)
	}
	equal(t, f.values(), "1 3")
}

func TestFileThatLeavesIsNotJudgedByTime(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Action: "add", ByTime: true})
	arrive := func(content string, leaving bool) table.Result {
		file := source("/a", content)
		file.ModTime = time.Unix(1, 0)
		file.Stamp = content
		file.StampIsProof = true
		file.Leaving = leaving
		return f.loadSource(file)
	}
	arrive("1\n", false)
	equal(t, arrive("2\n", false).Repeated, true)
	equal(t, arrive("2\n", true).Repeated, false)
	equal(t, f.values(), "1 2")
}

func TestFileThatWasAllSkippedIsTriedAgain(t *testing.T) {
	t.Parallel()
	f := open(t, "skip-rows: 1\n"+oneInteger, table.Options{})
	f.load("/a", "1\n")
	equal(t, f.load("/a", "1\n").Repeated, true)
	testtool.WriteFile(t, f.options.Schema, oneInteger)
	f.reopen().load("/a", "1\n")
	equal(t, f.values(), "1")
}

func TestRejectsOutliveTheirSourceAndAClear(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{})
	file := source("/a", "1\nx\n")
	file.Stamp = "first"
	file.Leaving = true
	rejects := f.loadSource(file).Rejects
	f.clear()
	f.load("/a", "2\n")
	equal(t, strings.Contains(testtool.ReadFile(t, rejects), `"record":"x"`), true)
}

func TestRepointedLink(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{})
	behindLink := func(folder, content string) table.Source {
		file := source("/current/a", content)
		file.RealName = folder + "/a"
		return file
	}
	f.loadSource(behindLink("/1", "1\n"))
	equal(t, f.load("/1/a", "1\n").Repeated, true)
	equal(t, f.loadSource(behindLink("/copy", "1\n")).Repeated, true)
	equal(t, f.load("/copy/a", "1\n").Repeated, true)
	_, err := f.Load(context.Background(), behindLink("/2", "2\n"))
	mentions(t, err, "from /1/a", "--on-change")

	f.onChange(table.Changes{Action: "replace"}).loadSource(behindLink("/2", "2\n"))
	equal(t, f.values(), "2")
	f.onChange(table.Changes{Action: "add"}).loadSource(behindLink("/3", "3\n"))
	equal(t, f.load("/2/a", "2\n").Repeated && f.load("/3/a", "3\n").Repeated, true)
	equal(t, f.loadSource(behindLink("/2", "2\n")).Repeated, true)
	equal(t, f.values(), "2 3")

	must(t, f.Left(context.Background(), behindLink("/2", ""), true))
	f.loadSource(behindLink("/2", "4\n"))
	equal(t, f.values(), "2 3 4")
}

func TestReplaceSparesAnotherFilesRows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ first, second, later, want string }{
		"files that differ":    {"1\n", "2\n", "2\n", "1 2"},
		"a copy that changes":  {"1\n", "1\n", "2\n", "1 2"},
		"a first without rows": {"", "2\n", "2\n", "2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Action: "replace"})
			for i, content := range []string{c.first, c.second} {
				file := source("/current/a", content)
				file.RealName = []string{"/1/a", "/2/a"}[i]
				f.loadSource(file)
			}
			for range 2 {
				equal(t, f.load("/2/a", c.later).Replaced || f.load("/1/a", c.first).Replaced, false)
				equal(t, strings.Join(slices.Sorted(strings.FieldsSeq(f.values())), " "), c.want)
			}
		})
	}
}

func TestArchivedNameCanAddAgain(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Action: "replace", Repeat: "add"})
	arrive := func(content, stamp string) table.Result {
		file := source("/a", content)
		file.Stamp = stamp
		file.Leaving = true
		return f.loadSource(file)
	}
	arrive("1\n", "first")
	equal(t, arrive("1\n", "first").Repeated, true) // a crash before it was archived
	arrive("1\n", "second")                         // a crash just after
	must(t, f.Left(context.Background(), source("/a", ""), true))
	arrive("2\n", "second")
	equal(t, f.values(), "1 1 2")

	must(t, f.Left(context.Background(), source("/a", ""), false)) // it changed, and so stayed
	arrive("3\n", "third")
	equal(t, f.values(), "1 1 3")
}

func TestTransfersLandOnce(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Repeat: "add"})
	var wait sync.WaitGroup
	for range 3 {
		process := *f
		process.reopen()
		wait.Go(func() {
			for _, id := range []string{"x", "y"} {
				file := source("/a", "1\n")
				file.TransferID = id
				if result, err := process.Load(context.Background(), file); err != nil || result.Good != 1 {
					t.Error(result, err)
				}
			}
		})
	}
	wait.Wait()
	equal(t, f.values(), "1 1")
}

func TestBrokenReadIsNoRefusal(t *testing.T) {
	t.Parallel()
	broken := errors.New("the disk went away")
	for name, start := range map[string]string{"/a": "1\n2", "/a.csv": "n\n\"1\n", "/a.avro": "Obj\x01", "/a.parquet": "PAR1", "/a.orc": "ORC"} {
		f := open(t, oneInteger, table.Options{})
		_, err := f.Load(context.Background(), table.Source{FileName: name, Open: func() (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(strings.NewReader(start), iotest.ErrReader(broken))), nil
		}})
		equal(t, errors.Is(err, broken) && !table.IsRefusal(err), true)
		equal(t, f.text(), "")
	}
}

func TestInterruptedPublishingIsFinished(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{PartitionBy: "n"})
	obstacle := filepath.Join(f.options.Into, "n=2")
	testtool.WriteFile(t, obstacle, "")
	_, err := f.Load(context.Background(), source("/a", "1\n2\n3\n"))
	equal(t, err != nil && !table.IsRefusal(err), true)
	must(t, os.Remove(obstacle))
	equal(t, f.reopen().load("/a", "1\n2\n3\n").Repeated, true)
	equal(t, f.values(), "1 2 3")
	staged, err := os.ReadDir(filepath.Join(f.options.Into, ".piecewise", "table", "stage"))
	must(t, err)
	equal(t, len(staged), 0)
}

func TestClearLeavesOtherFiles(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{PartitionBy: "n"})
	f.load("/a", "1\n2\n")
	f.options.Format = "jsonl"
	plan, err := f.check()
	must(t, err)
	_, err = plan.Open(context.Background())
	mentions(t, err, `written with --format csv --guard-formulas --partition-by "n"`)

	testtool.WriteFile(t, filepath.Join(f.options.Into, "archive", "a.csv"), "kept")
	f.clear()
	equal(t, fmt.Sprint(f.paths(), testtool.Exists(filepath.Join(f.options.Into, "n=1"))), "[archive/a.csv] false")
	equal(t, f.reopen().load("/a", "1\n2\n").Repeated, false)
}

// The sample was left by a run that committed /in/b.txt and died before publishing it.
func TestBookkeepingVersion1(t *testing.T) {
	t.Parallel()
	f := &fixture{t: t, changes: table.Changes{Action: "replace"}}
	f.options, f.dir = withFiles(t, idAndText, table.Options{Into: "t", PartitionBy: "text", PartitionLayout: "flat"})
	must(t, os.CopyFS(f.options.Into, os.DirFS("testdata/version1")))
	must(t, f.reopen().Recover(context.Background()))
	equal(t, f.text(), "id,text\n1,NY\n2,NY\n")
	equal(t, f.load("/in/b.txt", "02NY\n").Repeated, true)
	f.load("/in/a.txt", "03ny\n")
	equal(t, fmt.Sprint(f.paths()), "[t=%6E%79.csv t=NY.csv]")
	equal(t, f.text(), "id,text\n3,ny\nid,text\n2,NY\n")
}

// received is a transfer of /a.
func received(host, content string, isKept bool) table.Source {
	file := source("/a", content)
	file.TransferID = rand.Text()
	file.Host = host
	file.Sent = file.ModTime
	file.Leaving = !isKept
	return file
}

func TestNameAndContentAreLoadedOnceByEveryRoute(t *testing.T) {
	t.Parallel()
	routes := map[string]func(content string) table.Source{
		"in place":  func(content string) table.Source { return source("/a", content) },
		"kept":      func(content string) table.Source { return received("h", content, true) },
		"delivered": func(content string) table.Source { return received("H", content, false) },
		"archived": func(content string) table.Source {
			file := source("/a", content)
			file.Stamp = rand.Text()
			file.Leaving = true
			return file
		},
	}
	for firstName, first := range routes {
		for secondName, second := range routes {
			t.Run(firstName+", then "+secondName, func(t *testing.T) {
				t.Parallel()
				f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Action: "add"})
				f.loadSource(first("1\n"))
				f.loadSource(first("2\n"))
				for _, content := range []string{"1\n", "2\n", "1\n"} {
					equal(t, f.loadSource(second(content)).Repeated, true)
				}
				f.onChange(table.Changes{Action: "add", Repeat: "add"}).loadSource(second("1\n"))
				equal(t, f.values(), "1 2 1")
			})
		}
	}
}

func TestReceivedVersions(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{})
	first := received("h", "1\n", true)
	f.loadSource(first)
	older := received("h", "2\n", true)
	f.refusesSource(older, "has changed", "on-change: replace")

	f.loadSource(received("elsewhere", "1\n", true))
	otherKey := received("h", "3\n", true)
	otherKey.KeyID = "b"
	f.onChange(table.Changes{Action: "replace"}).loadSource(otherKey)
	equal(t, f.loadSource(received("h", "4\n", true)).Replaced, true)
	f.refusesSource(older, "sent later")
	f.loadSource(first)
	equal(t, f.values(), "1 3 4")
}

func TestDailyDeliveriesAreNewRows(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Action: "replace"})
	f.loadSource(received("h", "1\n", false))
	f.loadSource(received("h", "2\n", false))
	f.loadSource(received("h", "3\n", true))
	f.loadSource(received("h", "3\n", false))
	f.loadSource(received("h", "4\n", false))
	equal(t, f.values(), "1 2 3 4")
}

func TestMendedFileDoublesNoRow(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{}).onChange(table.Changes{Repeat: "add"})
	file := received("h", "1\n2\nx\n", false)
	shortfall := f.loadSource(file).Shortfall
	equal(t, strings.HasPrefix(shortfall, "1 of 3 rows is bad, set aside in "), true)
	equal(t, f.loadSource(file).Shortfall, shortfall)
	file.TransferID = "sent again"
	equal(t, f.loadSource(file).Shortfall, shortfall)
	f.refusesSource(received("h", "1\n2\n3\n", false), "has changed")
	f.onChange(table.Changes{Action: "replace"}).loadSource(received("h", "1\n2\n3\n", false))
	equal(t, f.values(), "1 2 3")
}

func TestFileOfBadRowsIsRefusedEarly(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{})
	f.refuses("/a", strings.Repeat("x\n", 400_000), "100001 against 0")
	equal(t, f.load("/a", strings.Repeat("1\nx\n", 150)).Bad, 150)
}

func TestUndo(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"hive", "flat"} {
		for _, format := range formats {
			t.Run(layout+" "+format, func(t *testing.T) {
				t.Parallel()
				f := open(t, idAndText, table.Options{Format: format, PartitionBy: "text", PartitionLayout: layout})
				const ids = "SELECT string_agg(id || text, ' ' ORDER BY id) FROM t"
				f.load("/a", "01NY\n")
				wrong := f.load("/b", "02NY\n03CA\n").Load
				f.load("/c", "04NY\n")
				must(t, f.undo(wrong))
				mentions(t, f.undo(wrong), "undone already")
				mentions(t, f.undo(9), "has no load 9")
				equal(t, f.readable().query(ids), "1NY 4NY")
				equal(t, f.load("/b", "02NY\n").Load, 4)
				equal(t, f.readable().query(ids), "1NY 2NY 4NY")
			})
		}
	}
}

func TestUndoneTransferIsNotLoadedByItsRedelivery(t *testing.T) {
	t.Parallel()
	f := open(t, oneInteger, table.Options{})
	file := received("h", "1\n", true)
	must(t, f.undo(f.loadSource(file).Load))
	f.loadSource(file)
	equal(t, f.values(), "")
	f.loadSource(received("h", "1\n", true))
	equal(t, f.values(), "1")
}
