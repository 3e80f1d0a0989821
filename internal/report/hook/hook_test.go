package hook

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestFactsAndArgumentsStayTextAndSecretsStayBehind(t *testing.T) {
	t.Setenv("PIECEWISE_FROM", "amqp://user:secret@127.0.0.1")
	t.Setenv("KEPT", "kept")
	out := filepath.Join(t.TempDir(), "out")
	argv := []string{"sh", "-c", `printf '%s|' "$PIECEWISE_NAME" "$PIECEWISE_FROM" "$KEPT" "$1" >"$0"`, out, "$KEPT *"}
	if err := Run(t.Context(), argv, map[string]string{"PIECEWISE_NAME": "$(echo a); b\x00"}, 0); err != nil {
		t.Fatal(err)
	}
	if got := testtool.ReadFile(t, out); got != "$(echo a); b\uFFFD||kept|$KEPT *|" {
		t.Fatalf("got %q", got)
	}
}

func TestFailureCarriesStatusAndTheEndOfTheOutput(t *testing.T) {
	err := Run(t.Context(), []string{"sh", "-c", `seq 100000; printf 'no\033room' >&2; exit 3`, "--password=secret"}, nil, time.Hour)
	if err == nil {
		t.Fatal("it passed")
	}
	text := err.Error()
	if !strings.HasPrefix(text, "sh: exit status 3") || !strings.HasSuffix(text, `100000\nno\x1broom"`) || len(text) > 2*tailSize || strings.Contains(text, "secret") {
		t.Fatalf("got %s", text)
	}
}

func TestTheLimitEndsACommand(t *testing.T) {
	if err := Run(t.Context(), []string{"sleep", "600"}, nil, 50*time.Millisecond); err == nil || err.Error() != "sleep: killed at its time limit of 50ms" {
		t.Fatalf("got %v", err)
	}
}

func TestChildrenAreKilledToo(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error)
	go func() { result <- Run(ctx, []string{"sh", "-c", `(sleep 60; echo alive) >"$0" & wait`, pipe}, nil, 0) }()
	child, err := os.Open(pipe) // returns once the child runs
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if said, err := io.ReadAll(child); err != nil || len(said) > 0 {
		t.Errorf("got %q, %v", said, err)
	}
}

func TestACommandMayLeaveAChildRunning(t *testing.T) {
	out := filepath.Join(t.TempDir(), "pid")
	if err := Run(t.Context(), []string{"sh", "-c", `sleep 600 & printf $! >"$0"`, out}, nil, 0); err != nil {
		t.Error(err)
	}
	pid, err := strconv.Atoi(testtool.ReadFile(t, out))
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
}

func TestCheckSaysWhatIsWrong(t *testing.T) {
	plain := filepath.Join(t.TempDir(), "load.sh")
	testtool.WriteFile(t, plain, "")
	for want, argv := range map[string][]string{
		"empty": nil, "not found": {"piecewise-no-such-program"}, "an item of its own": {"echo hello"}, "permission denied": {plain},
	} {
		if err := Check(argv); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", argv, err)
		}
	}
}
