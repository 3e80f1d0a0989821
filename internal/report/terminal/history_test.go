package terminal

import (
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

func TestASendersWordsDoNotPassForASignature(t *testing.T) {
	event := report.Event{Kind: report.FileLanded, TargetName: "a  (signed by b)", SourceHost: "c, signed by d"}
	if line := EntryLine(history.Entry{Event: event}); !strings.HasSuffix(line, `"a  (signed by b)"  (from "c, signed by d")`) {
		t.Error(line)
	}
}
