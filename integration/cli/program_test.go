package cli_test

import (
	"bytes"
	"fmt"
	"go/build"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	dir := t.TempDir()
	for _, command := range []string{"send", "receive", "run", "status", "resend", "relay", "inspect", "keygen", "ingest", "version"} {
		testtool.Run(t, dir, 0, command, "--help").Says("Examples:\n", "piecewise "+command)
	}
}

func TestEveryFlagIsInTheManual(t *testing.T) {
	manual := testtool.ReadFile(t, filepath.Join(testtool.Checkout(), "docs", "command-line.md"))
	for _, command := range []string{"send", "receive", "run", "status", "resend", "relay", "inspect"} {
		help := testtool.Run(t, t.TempDir(), 0, command, "--help").Stdout()
		for _, flag := range regexp.MustCompile(`(?m)^ {6}(--[a-z-]+)`).FindAllStringSubmatch(help, -1) {
			if !regexp.MustCompile(flag[1] + "[ `=\\]]").MatchString(manual) {
				t.Errorf("%s %s is not in the manual", command, flag[1])
			}
		}
	}
}

func TestExampleConfigsAreValid(t *testing.T) {
	examples, _ := filepath.Glob(filepath.Join(testtool.Checkout(), "examples", "*.yaml"))
	if len(examples) < 8 {
		t.Fatalf("found only %v", examples)
	}
	dir := t.TempDir()
	testtool.Run(t, dir, 0, "keygen", "transfer.key")
	testtool.WriteFile(t, filepath.Join(dir, ".ssh", "known_hosts"), "")
	for _, example := range examples {
		testtool.WriteFile(t, filepath.Join(dir, filepath.Base(example)), testtool.ReadFile(t, example))
		check := testtool.Command(t, dir, "run", "--check", filepath.Base(example))
		check.Env = append(check.Env, "HOME="+dir, "PIECEWISE_AMQP_PASSWORD=x", "AWS_EC2_METADATA_DISABLED=true",
			"AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=x", "AWS_SECRET_ACCESS_KEY=x")
		testtool.StartCommand(t, check).Expect(0)
	}
}

func TestRealInputThroughBothQueues(t *testing.T) {
	tree, size := filepath.Join(build.Default.GOROOT, "src", "net"), int64(40<<20)
	if testtool.Soak() {
		tree, size = filepath.Dir(tree), 1<<30
	}
	tree, err := filepath.EvalSymlinks(tree)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	large, err := os.Create(filepath.Join(dir, "large"))
	if err != nil {
		t.Fatal(err)
	}
	defer large.Close()
	if _, err := io.CopyN(large, testtool.Random(1), size); err != nil {
		t.Fatal(err)
	}
	for out, queue := range map[string]string{"by-folder": "queue", "by-broker": testbroker.Queue(t)} {
		testtool.Run(t, dir, 0, "send", tree, "large", "--to", queue)
		testtool.Run(t, dir, 0, "receive", "--from", queue, "--into", out, "--once")
		testtool.Same(t, tree, filepath.Join(dir, out, filepath.Base(tree)))
		testtool.Same(t, large.Name(), filepath.Join(dir, out, "large"))
	}
}

func TestAnUnreadableSourceStopsNoOther(t *testing.T) {
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "in", "locked"), "x")
	testtool.WriteFile(t, filepath.Join(dir, "in", "open"), "y")
	if err := os.Chmod(filepath.Join(dir, "in", "locked"), 0); err != nil {
		t.Fatal(err)
	}
	send := testtool.Command(t, dir, "send", "in", "--to", "queue", "--after", "delete", "--trust-queue")
	if os.Getuid() == 0 {
		// As another user of a namespace, root keeps its files and loses its right to read all.
		ids := []syscall.SysProcIDMap{{ContainerID: 1000, HostID: 0, Size: 1}}
		send.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	}
	testtool.StartCommand(t, send).Expect(1).Says("locked was not sent: permission denied", "deleted")
	if !testtool.Exists(filepath.Join(dir, "in", "locked")) {
		t.Error("the unreadable file is gone")
	}
}

func TestArchiveAcrossFileSystems(t *testing.T) {
	dir := t.TempDir()
	archive, err := os.MkdirTemp("/dev/shm", "piecewise-test-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(archive)
	testtool.WriteFile(t, filepath.Join(dir, "in", "sub", "a"), "new")
	testtool.WriteFile(t, filepath.Join(archive, "sub", "a"), "old")
	testtool.Run(t, dir, 0, "send", "in", "--to", "queue", "--after", "archive", "--archive", archive)
	both := testtool.ReadFile(t, filepath.Join(archive, "sub", "a")) + testtool.ReadFile(t, filepath.Join(archive, "sub", "a-1"))
	if both != "oldnew" || testtool.Exists(filepath.Join(dir, "in", "sub", "a")) {
		t.Errorf("the archive holds %q, or the source is still there", both)
	}
}

func TestATerminalGetsProgressBars(t *testing.T) {
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "slow.bin"), testtool.RandomBytes(1, 1<<20))
	send := testtool.Command(t, dir)
	script := exec.Command("script", "--quiet", "--return", "--command", "stty cols 100 rows 20; "+send.Path+" send slow.bin --to queue --rate 1MiB", os.DevNull)
	script.Dir, script.Env = dir, append(send.Env, "TERM=xterm")
	screen := testtool.StartCommand(t, script).Expect(0).Stdout()
	if !regexp.MustCompile(`slow.bin .*\[=*>.*/ 1.0 MiB .*iB/s .*s left`).MatchString(screen) || !strings.Contains(screen, "sent ") {
		t.Errorf("the terminal shows %q", screen)
	}
}

func TestMetricsAndHealthFollowADaemon(t *testing.T) {
	dir := t.TempDir()
	port, err := testtool.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	shows := func(path string, status int, text string) {
		t.Helper()
		testtool.Eventually(t, path+" shows "+text, func() bool {
			response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", port, path))
			if err != nil {
				return false
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return response.StatusCode == status && bytes.Contains(body, []byte(text))
		})
	}
	receiver := testtool.Start(t, dir, "receive", "--from", "mount/queue", "--into", "out", "--metrics", fmt.Sprintf("127.0.0.1:%d", port))
	shows("/healthz", http.StatusServiceUnavailable, "parent is missing")
	testtool.WriteFile(t, filepath.Join(dir, "mount", "data"), "12345")
	testtool.Run(t, dir, 0, "send", "mount/data", "--to", "mount/queue", "--wait")
	shows("/healthz", http.StatusOK, "")
	shows("/metrics", http.StatusOK, `piecewise_bytes_total{name="receive",role="receiver"} 5`)
	shows("/metrics", http.StatusOK, `piecewise_files_total{name="receive",role="receiver"} 1`)
	if code := receiver.Stop(); code != 0 {
		t.Errorf("SIGTERM gave exit code %d", code)
	}
}
