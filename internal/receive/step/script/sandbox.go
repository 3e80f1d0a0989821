package script

import (
	"bufio"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

const (
	sandboxVariable = "PIECEWISE_SCRIPT_SANDBOX"

	maxMemory    = 512 << 20
	maxGoStack   = 16 << 20
	maxCallDepth = 10_000
	maxReason    = 1000

	outOfMemory = "it needed more than 512 MiB of memory: read the file by lines or blocks, and keep less of it"
	outOfStack  = "its calls or its data are nested too deeply"
)

func outOfTime(limit time.Duration) string {
	return fmt.Sprintf("it was stopped at its time limit of %v", limit)
}

// canServe says that this program has called ServeIfChild, so that a copy of it will be a sandbox.
var canServe atomic.Bool

// ServeIfChild runs one script and exits, if Run has started this process as a sandbox.
// Otherwise it returns at once. A program that runs scripts calls it first in main, and a test in TestMain.
func ServeIfChild() {
	if os.Getenv(sandboxVariable) != "" {
		serve()
	}
	canServe.Store(true)
}

// serve runs one job and exits.
func serve() {
	input := bufio.NewReaderSize(os.Stdin, 64<<10)
	var j job
	if err := gob.NewDecoder(input).Decode(&j); err != nil {
		os.Exit(1)
	}
	debug.SetMaxStack(maxGoStack)
	debug.SetMemoryLimit(maxMemory * 3 / 4) // so that garbage does not count
	time.AfterFunc(j.Limit, func() { refuse(outOfTime(j.Limit)) })
	go watchMemory()
	defer func() { refuse(fmt.Sprint(recover())) }()

	s := &session{vm: goja.New(), content: input, records: bufio.NewWriterSize(os.Stdout, 64<<10)}
	if err := s.run(j); err != nil {
		refuse(describe(err))
	}
	if s.records.Flush() != nil {
		os.Exit(1)
	}
	finish(s.verdict)
}

func watchMemory() {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		metrics.Read(sample)
		if sample[0].Value.Uint64() > maxMemory {
			refuse(outOfMemory)
		}
	}
}

var finishing sync.Mutex

func finish(v verdict) {
	finishing.Lock() // the first verdict stands
	if json.NewEncoder(os.Stderr).Encode(v) != nil {
		os.Exit(1)
	}
	syscall.Exit(0) // os.Exit sleeps for a second under the race detector
}

// refuse ends the process with a refusal. The reason is cut to one printable line, since it may quote the file.
func refuse(reason string) {
	quoted := strconv.Quote(fmt.Sprintf("%.*s", maxReason, reason))
	finish(verdict{Refusal: strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(quoted[1 : len(quoted)-1])})
}

func describe(err error) string {
	if _, overflow := errors.AsType[*goja.StackOverflowError](err); overflow {
		return outOfStack
	}
	exception, thrown := errors.AsType[*goja.Exception](err)
	if !thrown {
		return err.Error()
	}
	for _, frame := range exception.Stack() {
		if line := frame.Position().Line; line > 0 && frame.SrcName() != preludeName {
			return fmt.Sprintf("line %d: %s", line, exception.Value())
		}
	}
	return "it threw " + exception.Value().String()
}

func (s *session) run(j job) error {
	program, err := compile(j.ScriptName, j.Source)
	if err != nil {
		return err
	}
	s.vm.SetMaxCallStackSize(maxCallDepth)
	s.vm.SetParserOptions(parser.WithDisableSourceMaps)
	// An error in an async function would otherwise pass for success.
	unhandled := map[*goja.Promise]bool{}
	s.vm.SetPromiseRejectionTracker(func(promise *goja.Promise, operation goja.PromiseRejectionOperation) {
		unhandled[promise] = true
		if operation == goja.PromiseRejectionHandle {
			delete(unhandled, promise)
		}
	})
	if err := s.defineGlobals(j); err != nil {
		return err
	}
	if _, err := s.vm.RunProgram(program); err != nil {
		return err
	}
	for promise := range unhandled {
		return fmt.Errorf("it threw %s", promise.Result())
	}
	return nil
}
