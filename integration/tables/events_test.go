//go:build unix

package tables_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// events lists a log's distinct ids, each as its kind, its file and its target, sorted.
func (s site) events(log string) string {
	byID := map[string]string{}
	for line := range strings.Lines(testtool.ReadFile(s, s.path(log))) {
		var event struct {
			Event, ID                      string
			SourceFileInfo, TargetFileInfo struct{ Filename string }
		}
		s.must(json.Unmarshal([]byte(line), &event))
		byID[event.ID] = strings.TrimSpace(event.Event + " " + event.SourceFileInfo.Filename + " " + event.TargetFileInfo.Filename)
	}
	var list []string
	for _, text := range byID {
		list = append(list, text)
	}
	slices.Sort(list)
	return strings.Join(list, "\n")
}

// blockingSink makes a FIFO that is full, so that a write to it never ends.
func (s site) blockingSink(name string) {
	s.must(syscall.Mkfifo(s.path(name), 0o600))
	fd, err := syscall.Open(s.path(name), syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	s.must(err)
	s.Cleanup(func() { _ = syscall.Close(fd) })
	for err == nil {
		_, err = syscall.Write(fd, make([]byte, 4096))
	}
}

func TestEventsOutlastAFailingSink(t *testing.T) {
	for table, into := range map[string][]string{"out": {"out"}, "t.db": {"t.db", "--key", "id"}} {
		t.Run(table, func(t *testing.T) {
			s := newSite(t)
			s.write("in/a.txt", "     1\n")
			s.write("in/b.parquet", "not a table")
			s.write("log", "a file, where a folder is needed")
			args := append([]string{"in", "--after", "delete", "--events", "log/events", "--into"}, into...)
			s.ingest(1, args...).Says("kept for the next run")
			s.must(os.Remove(s.path("log")))
			s.must(os.Remove(s.path("in/b.parquet")))
			for range 2 {
				s.ingest(0, args...)
			}
			s.want(s.events("log/events"), fmt.Sprintf("fileDeleted a.txt\nfileIngested a.txt %s\nfileRefused b.parquet %[1]s", table))
			s.want(fmt.Sprint(strings.Count(testtool.ReadFile(t, s.path("log/events")), "\n")), "3")
		})
	}
}

func TestEventsOutlastAKillAfterTheSourceHasGone(t *testing.T) {
	s := newSite(t)
	s.write("in/a.txt", "     1\n")
	s.write("done/a.txt", "an earlier one")
	s.blockingSink("events")
	args := []string{"ingest", "in", "--schema", "numbers.yaml", "--into", "out", "--archive", "done", "--events", "events"}
	process := testtool.Start(t, s.dir, args...)
	testtool.Eventually(t, "the file is archived", func() bool { return !testtool.Exists(s.path("in/a.txt")) })
	process.Kill()
	s.must(os.Remove(s.path("events")))
	s.run(0, args...)
	archived, err := filepath.Glob(s.path("done/a?*.txt"))
	s.must(err)
	s.want(s.events("events"), "fileArchived a.txt "+filepath.Base(archived[0])+"\nfileIngested a.txt out")
}

func TestKillsRepeatAnEventOnlyWithItsID(t *testing.T) {
	s := newSite(t)
	var want []string
	for id := range 60 {
		name := fmt.Sprintf("%02d.txt", id)
		s.write("in/"+name, numberRows(id, id+1, 1))
		want = append(want, "fileDeleted "+name, "fileIngested "+name+" out")
	}
	args := []string{"ingest", "in", "--schema", "numbers.yaml", "--into", "out", "--after", "delete", "--events", "events"}
	for round := range 10 {
		process := testtool.Start(t, s.dir, args...)
		testtool.Eventually(t, "a file is loaded", func() bool { return process.Stdout() != "" })
		time.Sleep(time.Duration(round) * 400 * time.Microsecond)
		process.Kill()
	}
	s.run(0, args...)
	slices.Sort(want)
	s.want(s.events("events"), strings.Join(want, "\n"))
}
