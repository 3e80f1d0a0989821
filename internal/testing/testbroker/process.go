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

// keeper runs a command in a process group of its own, and kills that group
// when its standard input closes. So nothing outlives a test program, however
// that ends.
const keeper = `
trap '' INT TERM HUP
exec 3<&0
set -m
"$@" </dev/null 3<&- &
job=$!
{ read -r <&3; kill -9 -- "-$job"; } 2>/dev/null &
wait "$job"
`

// janitor removes a folder when its standard input closes. It tries again
// while the processes that write there are dying.
const janitor = `
trap '' INT TERM HUP
read -r
for _ in 1 2 3 4 5; do rm -rf "$1" && sleep 0.1 && [[ ! -e $1 ]] && break; done
`

// process is a shell script that waits for its standard input to close.
type process struct {
	lifeline io.Closer
	ended    chan struct{}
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
	lifeline, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{lifeline: lifeline, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		_ = command.Wait() // it ends by being killed
	}()
	return p, nil
}

func (p *process) end() {
	if p != nil {
		_ = p.lifeline.Close() // it may have ended already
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

// sparePort lies below the ports of outgoing connections, which could take it
// while a node is down.
func sparePort() int {
	for {
		port := 15000 + rand.N(17000)
		if listener, err := net.Listen("tcp", loopback(port)); err == nil && listener.Close() == nil {
			return port
		}
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
