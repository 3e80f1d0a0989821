package deadlines_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

var alertRules = filepath.Join(testtool.Checkout(), "docs", "alerts.yaml")

func TestPromtoolAcceptsTheAlertRules(t *testing.T) {
	promtool := filepath.Join(testtool.Tool(t, "promtool"), "usr", "bin", "promtool")
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", alertRules}, {"test", "rules", "testdata/alerts_test.yaml"}} {
		if output, err := exec.Command(promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, output)
		}
	}
}
