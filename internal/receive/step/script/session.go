package script

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dop251/goja"
)

// session is all that a script can reach: one file to read, and its verdict.
type session struct {
	vm        *goja.Runtime
	content   *bufio.Reader
	offset    int64
	records   *bufio.Writer
	verdict   verdict
	stringify goja.Callable
}

// prelude defines the globals. They are read-only, so that an assignment which
// would change nothing fails.
const prelude = `(function (host, info, targetName) {
	const fileInfo = JSON.parse(info);
	fileInfo.lastModifiedTime = new Date(fileInfo.lastModifiedTime);
	fileInfo.metadata = Object.freeze(fileInfo.metadata ?? {});
	const content = {
		read(size = 65536) {
			const block = host.read(size);
			return block && new Uint8Array(block);
		},
		readLine: host.readLine,
		text: host.text,
		lines: () => ({
			[Symbol.iterator]() { return this; },
			next() {
				const value = host.readLine();
				return {value, done: value === null};
			},
		}),
	};
	const {emit, rename, refuse} = host;
	for (const [name, value] of Object.entries({fileInfo, targetName, content, emit, rename, refuse})) {
		Object.defineProperty(globalThis, name, {value: Object.freeze(value), configurable: true});
	}
})`

const preludeName = "(prelude)"

var compiledPrelude = sync.OnceValue(func() *goja.Program { return goja.MustCompile(preludeName, prelude, false) })

func (s *session) defineGlobals(j job) error {
	s.stringify, _ = goja.AssertFunction(s.vm.Get("JSON").ToObject(s.vm).Get("stringify"))
	value, err := s.vm.RunProgram(compiledPrelude())
	if err != nil {
		return err
	}
	host := s.vm.NewObject()
	for name, function := range map[string]func(goja.FunctionCall) goja.Value{
		"read": s.read, "readLine": s.readLine, "text": s.text, "emit": s.emit, "rename": s.rename, "refuse": s.refuse,
	} {
		if err := host.Set(name, function); err != nil {
			return err
		}
	}
	define, _ := goja.AssertFunction(value)
	_, err = define(goja.Undefined(), host, s.vm.ToValue(string(j.FileInfo)), s.vm.ToValue(j.TargetName))
	return err
}

// check throws an error into the script, unless it is the end of the content.
func (s *session) check(err error) {
	if err != nil && !errors.Is(err, io.EOF) {
		panic(s.vm.NewGoError(err))
	}
}

func (s *session) read(call goja.FunctionCall) goja.Value {
	size := call.Argument(0).ToInteger()
	if size < 1 {
		panic(s.vm.NewTypeError("content.read needs a size of 1 or more"))
	}
	block, err := io.ReadAll(io.LimitReader(s.content, size))
	s.check(err)
	s.offset += int64(len(block))
	if len(block) == 0 {
		return goja.Null()
	}
	return s.vm.ToValue(s.vm.NewArrayBuffer(block))
}

func (s *session) readLine(goja.FunctionCall) goja.Value {
	line, err := s.content.ReadString('\n')
	s.check(err)
	line = s.asText(line)
	if line == "" {
		return goja.Null()
	}
	return s.vm.ToValue(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
}

func (s *session) text(goja.FunctionCall) goja.Value {
	rest, err := io.ReadAll(s.content)
	s.check(err)
	return s.vm.ToValue(s.asText(string(rest)))
}

// asText throws at bytes that are not UTF-8, which would otherwise be replaced silently.
func (s *session) asText(raw string) string {
	start := s.offset
	s.offset += int64(len(raw))
	if !utf8.ValidString(raw) {
		for i, r := range raw {
			if r == utf8.RuneError && !strings.HasPrefix(raw[i:], "\uFFFD") {
				panic(s.vm.NewTypeError("the content is not UTF-8 at byte %d: read it with content.read", start+int64(i)))
			}
		}
	}
	if start == 0 {
		return strings.TrimPrefix(raw, "\uFEFF")
	}
	return raw
}

func (s *session) emit(call goja.FunctionCall) goja.Value {
	s.verdict.Emitted = true
	for _, record := range call.Arguments {
		line, err := s.stringify(goja.Undefined(), record)
		if err != nil {
			panic(err)
		}
		if goja.IsUndefined(line) {
			panic(s.vm.NewTypeError("emit needs a value that JSON can hold, not %s", record))
		}
		_, _ = s.records.WriteString(line.String()) // the writer keeps its error
		s.check(s.records.WriteByte('\n'))
	}
	return goja.Undefined()
}

const maxNameSize = 4096

func (s *session) rename(call goja.FunctionCall) goja.Value {
	name, _ := call.Argument(0).Export().(string)
	if name == "" || len(name) > maxNameSize {
		panic(s.vm.NewTypeError("rename needs a string of 1 to %d bytes", maxNameSize))
	}
	s.verdict.NewName = name
	return goja.Undefined()
}

// refuse ends the process, so that no catch can undo it.
func (s *session) refuse(call goja.FunctionCall) goja.Value {
	reason := "it refused the file"
	if len(call.Arguments) > 0 {
		reason += ": " + call.Argument(0).String()
	}
	refuse(reason)
	return goja.Undefined()
}
