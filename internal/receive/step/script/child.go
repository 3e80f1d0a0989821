package script

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// The two processes take turns, in gob. A child is sent a source, and then jobs. It answers
// each with requests, the last of which has a verdict. A refusal instead ends the child, with the verdict
// on its standard error.
type (
	source struct{ Name, Text string }

	job struct {
		FileInfo   []byte // JSON
		TargetName string
		Limit      time.Duration
	}

	request struct {
		Records      []byte
		WantsContent bool // the answer is a block, which is empty at the end
		IsDone       bool
		Verdict      verdict
	}

	verdict struct {
		Refusal string
		NewName string
		Emitted bool
	}
)

const blockSize = 64 << 10

// child is a sandbox, as the receiver sees it. It does one job at a time.
type child struct {
	command  *exec.Cmd
	input    *gob.Encoder
	output   *gob.Decoder
	report   bytes.Buffer // its standard error
	source   source
	hasBegun bool
	hasEnded bool
	block    []byte
	idle     *time.Timer
}

func startChild(s source) (*child, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	c := &child{command: exec.Command(program, s.Name), source: s, block: make([]byte, blockSize)}
	c.command.Args[0] = "piecewise-script"
	c.command.Env = sandboxEnvironment()
	c.command.Stderr = &c.report
	input, err := c.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := c.command.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	c.input = gob.NewEncoder(input)
	c.output = gob.NewDecoder(output)
	if err := c.command.Start(); err != nil {
		return nil, fmt.Errorf("running script %s: %w", s.Name, err)
	}
	return c, nil
}

func (c *child) kill() { _ = c.command.Process.Kill() } // it may have ended already

func (c *child) stop() {
	c.kill()
	_ = c.command.Wait() // it was killed
	c.hasEnded = true
}

var errSilent = errors.New("the child no longer answers")

// run does a job. After an error the child has ended.
func (c *child) run(ctx context.Context, j job, in Input) (verdict, error) {
	// The sandbox keeps the time itself, so that it also ends if this process is killed.
	limited, cancel := context.WithTimeout(ctx, j.Limit+startAllowance)
	defer cancel()
	dontKill := context.AfterFunc(limited, c.kill)
	v, err := c.converse(j, in)
	if errors.Is(err, errSilent) {
		defer dontKill()
		return c.explainEnd(ctx, limited, j)
	}
	wasKilled := !dontKill()
	if err != nil || wasKilled {
		c.stop()
	}
	return v, err
}

// converse returns the errors of the file's streams as they are.
func (c *child) converse(j job, in Input) (verdict, error) {
	if !c.hasBegun && c.input.Encode(c.source) != nil {
		return verdict{}, errSilent
	}
	c.hasBegun = true
	if c.input.Encode(j) != nil {
		return verdict{}, errSilent
	}
	var r request
	for !r.IsDone {
		r = request{Records: r.Records[:0]}
		if c.output.Decode(&r) != nil {
			return verdict{}, errSilent
		}
		if err := c.answer(r, in); err != nil {
			return verdict{}, err
		}
	}
	return r.Verdict, nil
}

func (c *child) answer(r request, in Input) error {
	if len(r.Records) > 0 {
		_, err := in.Records.Write(r.Records)
		return err
	}
	if !r.WantsContent {
		return nil
	}
	size, err := io.ReadAtLeast(in.Content, c.block, 1)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure, by io.Reader's contract
		return err
	}
	if c.input.Encode(c.block[:size]) != nil {
		return errSilent
	}
	return nil
}

// explainEnd waits for a child that has fallen silent, and returns its refusal or what else ended it.
func (c *child) explainEnd(ctx, limited context.Context, j job) (v verdict, err error) {
	err = c.command.Wait()
	c.hasEnded = true
	crash, _, _ := strings.Cut(c.report.String(), "\n\n")
	switch {
	case err == nil:
		err = json.NewDecoder(&c.report).Decode(&v)
		return v, err
	case ctx.Err() != nil:
		return v, ctx.Err()
	case errors.Is(limited.Err(), context.DeadlineExceeded):
		v.Refusal = outOfTime(j.Limit)
	case strings.Contains(crash, "stack overflow"):
		v.Refusal = outOfStack
	case strings.Contains(crash, "out of memory"):
		v.Refusal = outOfMemory
	default:
		return v, fmt.Errorf("running script %s: %w", c.source.Name, err)
	}
	return v, nil
}

const startAllowance = 10 * time.Second

func ownProgram() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // stays this version when an upgrade replaces the file
	}
	return os.Executable()
}

func sandboxEnvironment() []string {
	environment := []string{sandboxVariable + "=1", "GOTRACEBACK=none", "GOMAXPROCS=2"}
	if zone, set := os.LookupEnv("TZ"); set {
		environment = append(environment, "TZ="+zone)
	}
	return environment
}
