package hook

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Output starts argv, without a shell, and returns its standard output. That ends with
// io.EOF only if the command exits 0. Its diagnostics go to our own standard error.
func Output(ctx context.Context, argv []string) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env = environment(nil)
	command.Stderr = os.Stderr
	pipe, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return &output{pipe: pipe, name: filepath.Base(argv[0]), cancel: cancel, wait: sync.OnceValue(command.Wait)}, nil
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
