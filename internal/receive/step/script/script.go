// Package script runs a user's JavaScript on a verified file.
//
// The script runs in a second process of this program. The interpreter can
// neither cap its memory nor leave a built-in function early, and a file's
// content may drive a script to either end; a process can simply be killed.
package script

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

const defaultLimit = time.Minute

// Script is a checked program. It is safe for concurrent use, and runs share nothing.
type Script struct{ name, source string }

// Input is one file.
type Input struct {
	Content  io.Reader
	FileInfo expression.FileInfo
	Name     string        // the target name so far
	Records  io.Writer     // gets what the script emits, as JSON Lines
	Limit    time.Duration // 0 is a minute
}

// Result is what the script decided.
type Result struct {
	Name    string // the caller must still keep it inside its root
	Emitted bool   // the records land in place of the content
}

// refusal says that the script refused a file, or failed on it.
func (s *Script) refusal(reason string) error {
	return fault.Errorf(fault.ScriptRefused, "script %s: %s", s.name, reason)
}

// Compile reads a script and checks its syntax.
func Compile(path string) (*Script, error) {
	if !canServe.Load() { // the second process would run the whole program again
		return nil, errors.New("this program cannot run scripts, since its main does not call script.ServeIfChild")
	}
	source, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	s := &Script{name: filepath.Base(path), source: string(source)}
	if _, err := compile(s.name, s.source); err != nil {
		return nil, err
	}
	return s, nil
}

func compile(name, source string) (*goja.Program, error) {
	// A source map comment would make the parser read a file.
	tree, err := goja.Parse(name, source, parser.WithDisableSourceMaps)
	if err != nil {
		return nil, err
	}
	return goja.CompileAST(tree, true)
}

// job goes to the sandbox's standard input, ahead of the content. The records
// come back on its standard output, and the verdict on its standard error.
type job struct {
	ScriptName, Source string
	FileInfo           []byte // JSON
	TargetName         string
	Limit              time.Duration
}

// verdict is how a job ended.
type verdict struct {
	Refusal string
	NewName string
	Emitted bool
}

// Run runs the script on one file. What is wrong with the file or the script is
// a fault with the code ScriptRefused; any other error is worth another try.
func (s *Script) Run(ctx context.Context, in Input) (Result, error) {
	info, err := json.Marshal(in.FileInfo)
	if err != nil {
		return Result{}, s.refusal(err.Error())
	}
	streams := &fault.Streams{Source: in.Content, Target: in.Records}
	j := job{ScriptName: s.name, Source: s.source, FileInfo: info, TargetName: in.Name, Limit: cmp.Or(in.Limit, defaultLimit)}
	v, err := runSandbox(ctx, j, streams)
	if failure := streams.Err(); failure != nil {
		return Result{}, failure
	}
	if err != nil {
		return Result{}, err
	}
	if v.Refusal != "" {
		return Result{}, s.refusal(v.Refusal)
	}
	return Result{Name: cmp.Or(v.NewName, in.Name), Emitted: v.Emitted}, nil
}

func runSandbox(ctx context.Context, j job, streams io.ReadWriter) (verdict, error) {
	var header, report bytes.Buffer
	program, err := ownProgram()
	if err != nil {
		return verdict{}, err
	}
	if err := gob.NewEncoder(&header).Encode(j); err != nil {
		return verdict{}, err
	}
	// The sandbox keeps the time itself, so that it also ends if this process is killed.
	limited, cancel := context.WithTimeout(ctx, j.Limit+startAllowance)
	defer cancel()
	command := exec.CommandContext(limited, program, j.ScriptName)
	command.Args[0] = "piecewise-script"
	command.Env = sandboxEnvironment()
	command.Stdin = io.MultiReader(&header, streams)
	command.Stdout = streams
	command.Stderr = &report
	err = command.Run()
	var v verdict
	crash, _, _ := strings.Cut(report.String(), "\n\n")
	switch {
	case err == nil:
		return v, json.NewDecoder(&report).Decode(&v)
	case ctx.Err() != nil:
		return v, ctx.Err()
	case errors.Is(limited.Err(), context.DeadlineExceeded):
		v.Refusal = outOfTime(j.Limit)
	case strings.Contains(crash, "stack overflow"):
		v.Refusal = outOfStack
	case strings.Contains(crash, "out of memory"):
		v.Refusal = outOfMemory
	default:
		return v, fmt.Errorf("running script %s: %w", j.ScriptName, err)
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
