package testbroker

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// runUntilInputCloses runs a command in a process group of its own, and kills that
// group when its standard input closes. So nothing outlives a test program, however
// that ends.
const runUntilInputCloses = `
trap '' INT TERM HUP
exec 3<&0
set -m
"$@" </dev/null 3<&- &
job=$!
{ read -r <&3; kill -9 -- "-$job"; } 2>/dev/null &
wait "$job"
`

// removeWhenInputCloses removes a folder when its standard input closes. It tries several
// times, since the processes that write there may not have ended yet.
const removeWhenInputCloses = `
trap '' INT TERM HUP
read -r
for _ in 1 2 3 4 5; do rm -rf "$1" && sleep 0.1 && [[ ! -e $1 ]] && break; done
`

// process is a shell script that waits for its standard input to close.
type process struct {
	input io.Closer
	ended chan struct{}
}

func startScript(script string, env []string, logPath string, args ...string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command("bash", append([]string{"-c", script, "testbroker"}, args...)...)
	command.Env = env
	command.Stdout = log
	command.Stderr = log
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{input: input, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		_ = command.Wait() // it ends by being killed
	}()
	return p, nil
}

func (p *process) end() {
	if p != nil {
		_ = p.input.Close() // it may have ended already
		<-p.ended
	}
}

// await polls until ready succeeds, and gives up if the process ends.
func (p *process) await(ctx context.Context, ready func() error) error {
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-p.ended:
			return fmt.Errorf("it exited: %w", err)
		case <-ctx.Done():
			return fmt.Errorf("it is not ready in time: %w", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// sparePort returns a free port below the range that outgoing connections use, so that
// none of them takes it while a node is down.
func sparePort() int {
	for {
		port := 15000 + rand.N(17000)
		if listener, err := net.Listen("tcp", loopback(port)); err == nil && listener.Close() == nil {
			return port
		}
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
