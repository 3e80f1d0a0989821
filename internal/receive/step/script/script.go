// Package script runs a user's JavaScript on a verified file.
//
// The script runs in a second process of this program. The interpreter can
// neither cap its memory nor leave a built-in function early, and a file's
// content may drive a script to either end; a process can simply be killed.
// Files that come close together share a process, and each gets a new interpreter.
package script

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

const defaultLimit = time.Minute

// Script is a checked program. It is safe for concurrent use, and runs share nothing.
type Script struct {
	name, source string
	spare        atomic.Pointer[child] // it waits for a job
}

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

// Run runs the script on one file. What is wrong with the file or the script is
// a fault with the code ScriptRefused; any other error is worth another try.
func (s *Script) Run(ctx context.Context, in Input) (Result, error) {
	info, err := json.Marshal(in.FileInfo)
	if err != nil {
		return Result{}, s.refusal(err.Error())
	}
	c, err := s.takeChild()
	if err != nil {
		return Result{}, err
	}
	j := job{FileInfo: info, TargetName: in.Name, Limit: cmp.Or(in.Limit, defaultLimit)}
	v, err := c.run(ctx, j, in)
	if err != nil {
		return Result{}, err
	}
	s.keep(c)
	if v.Refusal != "" {
		return Result{}, s.refusal(v.Refusal)
	}
	return Result{Name: cmp.Or(v.NewName, in.Name), Emitted: v.Emitted}, nil
}

// idleTime is how long a child waits for another file. Starting one costs many times what a small file does.
const idleTime = time.Second

func (s *Script) takeChild() (*child, error) {
	if c := s.spare.Swap(nil); c != nil {
		c.idle.Stop()
		return c, nil
	}
	c, err := startChild(source{Name: s.name, Text: s.source})
	if err != nil {
		return nil, err
	}
	c.idle = time.AfterFunc(idleTime, func() {
		if s.spare.CompareAndSwap(c, nil) {
			c.stop()
		}
	})
	c.idle.Stop()
	return c, nil
}

func (s *Script) keep(c *child) {
	if c.hasEnded {
		return
	}
	if s.spare.CompareAndSwap(nil, c) {
		c.idle.Reset(idleTime)
	} else {
		c.stop()
	}
}
