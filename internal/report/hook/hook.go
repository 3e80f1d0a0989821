// Package hook runs the user's commands: one for each arrival, or one whose output is sent.
package hook

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	tailSize = 2048
	// outputGrace is how long a child that the command left behind may hold its output open.
	outputGrace = time.Second
)

// Check says whether argv names a program that can be run.
func Check(argv []string) error {
	if len(argv) == 0 || argv[0] == "" {
		return errors.New("the command is empty: give a program and its arguments as a list")
	}
	_, err := exec.LookPath(argv[0])
	if err != nil && strings.ContainsAny(argv[0], " \t") {
		return fmt.Errorf("there is no program %q: no shell reads the command, so give each argument as an item of its own", argv[0])
	}
	if lookup, ok := errors.AsType[*exec.Error](err); ok {
		return fmt.Errorf("cannot run %q: %w", argv[0], lookup.Err)
	}
	return err
}

// Run runs argv, without a shell, with env added to its environment. When limit
// (0 is none) has passed or ctx ends, the command and its children are killed.
// An error never shows the arguments, which may hold a password.
func Run(ctx context.Context, argv []string, env map[string]string, limit time.Duration) error {
	if err := Check(argv); err != nil {
		return err
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("killed at its time limit of %v", limit))
		defer cancel()
	}
	var output tail
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env = environment(env)
	command.Stdout = &output
	command.Stderr = &output
	command.WaitDelay = outputGrace
	killChildrenOnCancel(command)
	err := command.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("%s: %w%s", filepath.Base(argv[0]), err, output.describe())
}

// environment drops all of Piecewise's own variables: any may hold a queue's
// password, and a piecewise that the command starts must not inherit settings.
func environment(facts map[string]string) []string {
	variables := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		if runtime.GOOS == "windows" {
			variable = strings.ToUpper(variable)
		}
		return strings.HasPrefix(variable, "PIECEWISE_")
	})
	for name, value := range facts {
		// A sender chooses some facts, and a NUL would stop the command from starting.
		variables = append(variables, name+"="+strings.ReplaceAll(value, "\x00", "\uFFFD"))
	}
	return variables
}

// tail keeps the end of what is written to it.
type tail struct {
	kept []byte
	cut  bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	if excess := len(t.kept) - tailSize; excess > 0 {
		t.kept = slices.Delete(t.kept, 0, excess)
		t.cut = true
	}
	return len(data), nil
}

// describe quotes the output, so that it stays one line and cannot steer a terminal.
func (t *tail) describe() string {
	switch text := strings.TrimSpace(string(t.kept)); {
	case text == "":
		return ""
	case t.cut:
		return fmt.Sprintf("; its output ends with %q", text)
	default:
		return fmt.Sprintf("; it printed %q", text)
	}
}
