package terminal

import (
	"strings"
	"testing"
)

func TestANameCannotSteerTheTerminalOrForgeALine(t *testing.T) {
	var screen strings.Builder
	NewLogger(&screen, "text").With(AgentKey, "payroll").Warn("né\x1b[2J\n\xff\u202e")
	if want := `piecewise: payroll: warning: né\x1b[2J\n\xff\u202e` + "\n"; screen.String() != want {
		t.Errorf("got %q", screen.String())
	}
}
