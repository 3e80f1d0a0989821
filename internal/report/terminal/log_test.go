package terminal

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report"
)

func TestANameCannotSteerTheTerminalOrForgeALine(t *testing.T) {
	var screen strings.Builder
	NewLog(&screen, Style{}).With(report.AgentKey, "payroll").Warn("né\x1b[2J\n\xff\u202e")
	if want := `piecewise: payroll: warning: né\x1b[2J\n\xff\u202e` + "\n"; screen.String() != want {
		t.Errorf("got %q", screen.String())
	}
}

func TestOnlyADaemonsLinesHaveATimeAndAttributes(t *testing.T) {
	event := report.Event{Kind: report.FileLanded, TransferID: "1f", SourceHost: "oslo", TargetName: "a b host=x", Queue: "/q"}
	for style, want := range map[Style]string{
		{}:               `^landed\n$`,
		{IsDaemon: true}: `^\d{4}-\d\d-\d\dT[\d:.]+\S+ landed event=wholeFileProcessed transfer=1f host=oslo name="a b host=x" queue=/q\n$`,
		{JSON: true}:     `^{"time":"[^"]+","level":"INFO","msg":"landed","event":"wholeFileProcessed","transfer":"1f","host":"oslo","name":"a b host=x","queue":"/q"}\n$`,
	} {
		var screen strings.Builder
		NewResults(&screen, style).LogAttrs(t.Context(), slog.LevelInfo, "landed", event.Attrs()...)
		if !regexp.MustCompile(want).MatchString(screen.String()) {
			t.Errorf("in the style %+v the line is %q", style, screen.String())
		}
	}
}
