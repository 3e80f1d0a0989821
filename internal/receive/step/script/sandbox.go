package script

import (
	"bufio"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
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
	// A script makes much garbage and keeps little. Memory that is never touched makes the collector run less often.
	ballast = 16 << 20
	// More garbage than this is collected between two files, so that it does not count against the second.
	maxLeftOver = 2 * ballast

	outOfMemory = "it needed more than 512 MiB of memory: read the file by lines or blocks, and keep less of it"
	outOfStack  = "its calls or its data are nested too deeply"
)

func outOfTime(limit time.Duration) string {
	return fmt.Sprintf("it was stopped at its time limit of %v", limit)
}

// canServe says that this program has called ServeIfChild, so that a copy of it will be a sandbox.
var canServe atomic.Bool

// ServeIfChild runs a script and exits, if Run has started this process as a sandbox.
// Otherwise it returns at once. A program that runs scripts calls it first in main, and a test in TestMain.
func ServeIfChild() {
	if os.Getenv(sandboxVariable) != "" {
		serve()
	}
	canServe.Store(true)
}

// serve runs jobs until its input ends, or one is refused.
func serve() {
	debug.SetMaxStack(maxGoStack)
	debug.SetMemoryLimit(maxMemory * 3 / 4) // so that garbage does not count
	defer runtime.KeepAlive(make([]byte, ballast))
	defer func() { refuse(fmt.Sprint(recover())) }()

	p := &parent{input: gob.NewDecoder(os.Stdin), output: gob.NewEncoder(os.Stdout)}
	var script source
	exitIfAlone(p.input.Decode(&script))
	program, err := compile(script.Name, script.Text)
	if err != nil {
		refuse(describe(err))
	}
	content := bufio.NewReaderSize(p, blockSize)
	records := bufio.NewWriterSize(p, blockSize)
	for {
		var j job
		exitIfAlone(p.input.Decode(&j))
		stopWatching := watchLimits(j.Limit)
		p.unread = nil
		content.Reset(p)
		s := &session{vm: goja.New(), content: content, records: records}
		if err := s.run(program, j); err != nil {
			refuse(describe(err))
		}
		done := request{IsDone: true, Verdict: s.verdict}
		exitIfAlone(records.Flush())
		stopWatching()
		exitIfAlone(p.output.Encode(done))
		if heapSize() > maxLeftOver {
			debug.FreeOSMemory()
		}
	}
}

// watchLimits refuses the file if its job takes too much time or memory. Once stop has returned, it no longer can.
func watchLimits(limit time.Duration) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		timeIsUp := time.After(limit)
		ticks := time.Tick(10 * time.Millisecond)
		for {
			select {
			case <-stopped:
				return
			case <-timeIsUp:
				refuse(outOfTime(limit))
			case <-ticks:
				if heapSize() > maxMemory {
					refuse(outOfMemory)
				}
			}
		}
	}()
	return func() { stopped <- struct{}{} }
}

func heapSize() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() - ballast
}

// exitIfAlone ends a sandbox that has lost its receiver.
func exitIfAlone(err error) {
	if err != nil {
		syscall.Exit(1)
	}
}

// parent is the receiver, as a sandbox sees it: it has the content, and takes the records.
type parent struct {
	input         *gob.Decoder
	output        *gob.Encoder
	block, unread []byte
}

func (p *parent) Read(buffer []byte) (int, error) {
	if len(p.unread) == 0 {
		exitIfAlone(p.output.Encode(request{WantsContent: true}))
		exitIfAlone(p.input.Decode(&p.block))
		p.unread = p.block
	}
	if len(p.unread) == 0 {
		return 0, io.EOF
	}
	count := copy(buffer, p.unread)
	p.unread = p.unread[count:]
	return count, nil
}

func (p *parent) Write(records []byte) (int, error) {
	// In blocks, so that a large record takes none of the receiver's memory.
	for block := range slices.Chunk(records, blockSize) {
		exitIfAlone(p.output.Encode(request{Records: block}))
	}
	return len(records), nil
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

func (s *session) run(program *goja.Program, j job) error {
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
