// Package manual_test checks the manual against the product: it runs the commands of the
// README and the tutorial, follows every link, and runs the Python examples.
package manual_test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// example is an sh block of a page, and the text block that shows its output, if any.
type example struct{ script, output string }

var codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func examplesOf(t *testing.T, page string) []example {
	t.Helper()
	var examples []example
	text := testtool.ReadFile(t, filepath.Join(testtool.Checkout(), page))
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		switch language, content := block[1], block[2]; language {
		case "sh":
			examples = append(examples, example{script: content})
		case "text":
			examples[len(examples)-1].output = content
		}
	}
	if len(examples) == 0 {
		t.Fatalf("%s has no sh block", page)
	}
	return examples
}

// check fails unless the shell succeeds, and prints what the page shows. There, "..." stands for any text.
func (e example) check(t *testing.T, shell *testtool.Process) {
	t.Helper()
	printed := shell.Expect(0).Stdout()
	pattern := strings.ReplaceAll(regexp.QuoteMeta(e.output), `\.\.\.`, ".*")
	if e.output != "" && !regexp.MustCompile("(?s)^"+pattern+"$").MatchString(printed) {
		t.Fatalf("%s\nprinted:\n%s\nbut the page shows:\n%s", e.script, printed, e.output)
	}
}

// startShell runs a script in dir, and stops at its first failure.
func startShell(t *testing.T, dir, script string, environment ...string) *testtool.Process {
	t.Helper()
	shell := exec.Command("bash", "-euo", "pipefail", "-c", script)
	shell.Dir = dir
	shell.Env = append(os.Environ(), environment...)
	return testtool.StartCommand(t, shell)
}

func pathWith(folder string) string {
	return "PATH=" + folder + string(os.PathListSeparator) + os.Getenv("PATH")
}

func TestREADME(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	// make only prints its commands, since they include this test.
	environment := []string{"MAKEFLAGS=n", "GOBIN=" + bin, pathWith(bin), "TMPDIR=" + t.TempDir(), "XDG_STATE_HOME=" + t.TempDir()}
	for _, e := range examplesOf(t, "README.md") {
		e.check(t, startShell(t, testtool.Checkout(), e.script, environment...))
	}
}

// What the tutorial tells its reader to replace.
const (
	tutorialQueue    = "'amqp://app@broker.example/?queue=files'"
	tutorialPassword = "=secret"
)

func TestTutorialOnRabbitMQ(t *testing.T) {
	t.Parallel()
	queue, err := url.Parse(testbroker.Queue(t))
	if err != nil {
		t.Fatal(err)
	}
	password, _ := queue.User.Password()
	queue.User = url.User(queue.User.Username())
	followTutorial(t, queue.String(), password)
}

func TestTutorialOnAFolder(t *testing.T) {
	t.Parallel()
	followTutorial(t, filepath.Join(t.TempDir(), "queue"), "unused")
}

// hostComment is the first line of each of the tutorial's blocks.
var hostComment = regexp.MustCompile(`^# on ([a-z ]+)(, left running)?\n`)

// becomeDaemon makes the shell turn into piecewise, so that a signal reaches it.
const becomeDaemon = `piecewise() { echo "the daemon starts"; exec piecewise "$@"; }` + "\n"

// followTutorial gives each host a folder and a state of its own.
func followTutorial(t *testing.T, queue, password string) {
	binary, err := testtool.BuildBinary()
	if err != nil {
		t.Fatal(err)
	}
	examples := examplesOf(t, "docs/tutorial.md")
	settings := examples[0].script
	if !strings.Contains(settings, tutorialQueue) {
		t.Fatalf("the first block does not name the queue:\n%s", settings)
	}
	settings = strings.NewReplacer(tutorialQueue, "'"+queue+"'", tutorialPassword, "="+password).Replace(settings)

	hosts := t.TempDir()
	daemons := map[string]*testtool.Process{}
	for _, e := range examples[1:] {
		comment := hostComment.FindStringSubmatch(e.script)
		if comment == nil {
			t.Fatalf("this block does not say on which host it runs:\n%s", e.script)
		}
		host := comment[1]
		dir := filepath.Join(hosts, host)
		if err := os.MkdirAll(dir, 0o777); err != nil {
			t.Fatal(err)
		}
		environment := []string{pathWith(filepath.Dir(binary)), "XDG_STATE_HOME=" + filepath.Join(dir, ".state")}
		if isDaemon := comment[2] != ""; !isDaemon {
			e.check(t, startShell(t, dir, settings+e.script, environment...))
			continue
		}
		if earlier := daemons[host]; earlier != nil {
			stopCleanly(t, earlier)
		}
		daemons[host] = startShell(t, dir, settings+becomeDaemon+e.script, environment...).Says("the daemon starts")
	}
	for _, daemon := range daemons {
		stopCleanly(t, daemon)
	}
}

func stopCleanly(t *testing.T, daemon *testtool.Process) {
	t.Helper()
	if code := daemon.Stop(); code != 0 {
		t.Fatalf("a daemon exited %d:\n%s", code, daemon.Output())
	}
}
