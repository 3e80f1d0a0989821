package confirm

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

func TestOnlyFurtherTriesShareARefusalsID(t *testing.T) {
	file := &expression.FileInfo{File: "/out/a"}
	refuse := func(r *refusals, cause string) string {
		events := []report.Event{{Kind: report.FileRefused, ID: cause, SourceFileInfo: file}}
		r.identify(events, nil)
		return events[0].ID
	}
	watcher := new(refusals)
	first := refuse(watcher, "unreadable")
	if refuse(watcher, "unreadable") != first {
		t.Error("a further try counts as a new refusal")
	}
	if refuse(new(refusals), "unreadable") == first {
		t.Error("another run's refusal is hidden")
	}
	watcher.identify(nil, []report.Event{{Kind: report.FileSent, SourceFileInfo: file}})
	if refuse(watcher, "unreadable") == first {
		t.Error("a refusal after the file was sent is hidden")
	}
}
