//go:build unix

package manual_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// alerts is a webhook that keeps what it is told.
type alerts struct {
	mu     sync.Mutex
	bodies []string
}

func (a *alerts) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body) // a short one fails the test's checks
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bodies = append(a.bodies, string(body))
}

func (a *alerts) of(event string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.bodies), func(body string) bool { return !strings.Contains(body, `"event":"`+event+`"`) })
}

func TestTheBranchesExampleRunsAsWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	binary, err := testtool.BuildBinary()
	if err := errors.Join(err, os.CopyFS(dir, os.DirFS(filepath.Join(testtool.Checkout(), "examples", "branches")))); err != nil {
		t.Fatal(err)
	}
	var told alerts
	webhook := httptest.NewServer(&told)
	defer webhook.Close()
	steps := examplesOf(t, "examples/branches/README.md")
	settings := strings.Replace(steps[0].script, "https://example.com/hooks/piecewise", webhook.URL, 1)
	start := func(script string) *testtool.Process {
		return startShell(t, dir, settings+script, pathWith(filepath.Dir(binary)), "XDG_STATE_HOME="+filepath.Join(dir, ".state"))
	}
	startBranch := func(name string) { start(becomeDaemon + strings.Replace(steps[3].script, "branch1", name, 1)) }

	start(steps[1].script).Expect(0)
	// The deadline must not pass by chance before the test has moved it.
	config := filepath.Join(dir, "office.yaml")
	written := testtool.ReadFile(t, config)
	dueIn := func(wait time.Duration) string {
		return strings.ReplaceAll(written, "06:00", time.Now().Add(wait).Format(time.TimeOnly))
	}
	testtool.WriteFile(t, config, dueIn(time.Hour))
	office := start(becomeDaemon + steps[2].script)
	reload := func(text string) {
		testtool.WriteFile(t, config, text)
		if err := office.Cmd.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"branch1", "branch2", "branch3"} {
		startBranch(name)
	}
	start(steps[4].script).Expect(0)
	office.Says("landed inbox/branch1/export-0131.csv", "landed inbox/branch2/export-0131.csv")
	testtool.Eventually(t, "the history has it", func() bool { return start(steps[5].script).Expect(0).Stdout() != "" })
	steps[5].check(t, start(steps[5].script))

	atNight := dueIn(5 * time.Second)
	reload(atNight)
	office.Says("1 unchanged, 0 stopped, 0 started")
	testtool.Eventually(t, "branch 3 is late", func() bool { return len(told.of("fileLate")) > 0 })

	start(steps[6].script).Expect(1).Says("branch2", "branch3")
	if found, _ := filepath.Glob(filepath.Join(dir, "inbox", "*", "export-0201.csv")); len(found) > 0 {
		t.Errorf("the forged file has landed: %v", found)
	}

	large := testtool.RandomBytes(1, 3<<20)
	testtool.WriteFile(t, filepath.Join(dir, "large"), large)
	underWay := start("piecewise send large --to queue --identity branch1 --recipient office.pub --rate 1MB --wait")
	testtool.Eventually(t, "a transfer is under way", func() bool {
		return strings.Contains(start("piecewise status office.yaml").Expect(0).Stdout(), "large")
	})
	reload(strings.Replace(atNight, "    expect:", "      branch4: branch4.pub\n    expect:", 1))
	office.Says("0 unchanged, 1 stopped, 1 started")
	startBranch("branch4")
	testtool.WriteFile(t, filepath.Join(dir, "branch4-outbox", "export-0131.csv"), "id")
	office.Says("landed inbox/branch4/export-0131.csv")
	underWay.Expect(0)
	if testtool.ReadFile(t, filepath.Join(dir, "inbox", "branch1", "large")) != string(large) {
		t.Error("the transfer that was under way differs")
	}
	if late := told.of("fileLate"); len(late) != 1 || !strings.Contains(late[0], "branch3") {
		t.Errorf("the alerts are %q", late)
	}
}
