package hook

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"
	"sync"
)

// Output starts argv, without a shell, and returns its standard output. That ends with io.EOF
// only if the command exits 0. Its diagnostics go to stderr, or if that is nil to the log.
func Output(ctx context.Context, argv []string, stderr io.Writer, log *slog.Logger) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	name := filepath.Base(argv[0])
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env = environment(nil)
	command.WaitDelay = outputGrace
	command.Stderr = stderr
	endLog := func() {}
	if stderr == nil {
		command.Stderr, endLog = logLines(log, name)
	}
	pipe, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		cancel()
		endLog()
		return nil, err
	}
	wait := func() error {
		defer endLog()
		if err := command.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			return err
		}
		return nil // it exited 0, and has left a child behind
	}
	return &output{pipe: pipe, name: name, cancel: cancel, wait: sync.OnceValue(wait)}, nil
}

// logLines returns a writer whose lines are logged, a long one in parts. end returns after the last.
func logLines(log *slog.Logger, name string) (w io.Writer, end func()) {
	reader, writer := io.Pipe()
	var logging sync.WaitGroup
	logging.Go(func() {
		lines := bufio.NewReader(reader)
		for {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			log.Info(name + ": " + string(line))
		}
	})
	return writer, func() {
		_ = writer.Close() // it never fails
		logging.Wait()
	}
}

type output struct {
	pipe   io.Reader
	name   string
	cancel context.CancelFunc
	wait   func() error
	end    error // once the pipe has ended
}

func (o *output) Read(buffer []byte) (int, error) {
	if o.end != nil {
		return 0, o.end
	}
	count, err := o.pipe.Read(buffer)
	if err != io.EOF {
		return count, err
	}
	o.end = io.EOF
	if err := o.wait(); err != nil {
		o.end = fmt.Errorf("the command %s failed (%w), so nothing lands", o.name, err)
	}
	return count, o.end
}

// Close kills a command that has not ended.
func (o *output) Close() error {
	o.cancel()
	_ = o.wait() // Read has reported what matters
	return nil
}
