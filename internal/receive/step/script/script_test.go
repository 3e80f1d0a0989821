package script

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

func TestMain(m *testing.M) {
	ServeIfChild()
	os.Exit(m.Run())
}

func load(t testing.TB, source string) *Script {
	t.Helper()
	path := filepath.Join(t.TempDir(), "step.js")
	testtool.WriteFile(t, path, source)
	script, err := Compile(path)
	if err != nil {
		t.Fatal(err)
	}
	return script
}

func input(content string, records io.Writer) Input {
	info := expression.FileInfo{Filename: "a.csv", Size: 12, LastModifiedTime: time.Unix(86400, 0), Facts: map[string]string{"bucket": "b"}}
	return Input{Content: strings.NewReader(content), FileInfo: info, Name: "in/\xff.csv", Records: records, Limit: testtool.Patience}
}

func TestScriptsRenameAndEmit(t *testing.T) {
	const kept = "in/\xff.csv"
	for _, c := range []struct {
		source, content, records string
		want                     Result
	}{
		{"\ufeff// nothing\r\n", strings.Repeat("unread", 1e6), "", Result{Name: kept}},
		{"rename(`${fileInfo.bucket}/${fileInfo.size}-${fileInfo.lastModifiedTime.getUTCDate()}-${targetName.slice(0, 2)}`)", "", "", Result{Name: "b/12-2-in"}},
		{"for (const line of content.lines()) emit({line})", "\ufeffné\r\n\r\nlast", `{"line":"né"}` + "\n" + `{"line":""}` + "\n" + `{"line":"last"}` + "\n", Result{kept, true}},
		{"emit(content.readLine(), content.text(), content.readLine())", "a\nb\nc", "\"a\"\n\"b\\nc\"\nnull\n", Result{kept, true}},
		{"for (let block; block = content.read(2);) emit([...block])", "\x00\xff\x01", "[0,255]\n[1]\n", Result{kept, true}},
		{"emit()", "dropped", "", Result{kept, true}},
		{"const content = 1; (async () => { try { await Promise.reject(0) } catch { emit(content) } })()", "", "1\n", Result{kept, true}},
		{"emit(Object.keys(globalThis), ['require', 'process', 'fetch', 'os', 'setTimeout'].filter(name => name in globalThis))", "", "[]\n[]\n", Result{kept, true}},
		{"eval('emit(1)\\n//# sourceMappingURL=file:///no/such.map')\n//# sourceMappingURL=file:///no/such.map", "", "1\n", Result{kept, true}},
	} {
		var records strings.Builder
		got, err := load(t, c.source).Run(t.Context(), input(c.content, &records))
		if err != nil || got != c.want || records.String() != c.records {
			t.Errorf("%s: got %+v, %q, %v", c.source, got, &records, err)
		}
	}
}

func wantRefusal(t *testing.T, source string, in Input, want string) {
	t.Helper()
	_, err := load(t, source).Run(t.Context(), in)
	if fault.CodeOf(err) != fault.ScriptRefused || !strings.Contains(err.Error(), want) || len(err.Error()) > 2*maxReason {
		t.Errorf("%s: got %.200v, want a refusal with %q", source, err, want)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{`try { refuse('no "total"\n') } catch {}`, "", `script step.js: it refused the file: no "total"\n`},
		{"refuse(content.text())", strings.Repeat("x", 1e5), "it refused the file: xxx"},
		{"\nthrow new Error('bad row')", "", "line 2: Error: bad row"},
		{"throw {toString() { throw 1 }}", "", "script step.js: "},
		{"(async () => { throw new Error('late') })()", "", "Error: late"},
		{"fileInfo.filename = 'b'", "", "read only"},
		{"targetName = 'b'", "", "read only"},
		{"rename(undefined)", "", "rename needs a string"},
		{"emit(undefined)", "", "emit needs a value"},
		{"const a = {}; a.a = a; emit(a)", "", "circular"},
		{"for (const line of content.lines());", "\uFFFD\na\xe9", "line 1: TypeError: the content is not UTF-8 at byte 5"},
		{"(function f() { f() })()", "", outOfStack},
		{"JSON.parse(content.text())", strings.Repeat("[", 2e5), "script step.js: "},
		{"let a = []; for (let i = 0; i < 3e4; i++) a = [a]; String(a)", "", outOfStack},
		{"const all = []; for (;;) all.push(new ArrayBuffer(5e7))", "", outOfMemory},
	} {
		t.Run(c[0], func(t *testing.T) { wantRefusal(t, c[0], input(c[1], io.Discard), c[2]) })
	}
}

func TestTheTimeLimitHoldsInsideBuiltInsToo(t *testing.T) {
	for _, source := range []string{"for (;;) try { for (;;); } catch {}", "/^(?=(a+)+b)/.test(content.text())", "Array.prototype.indexOf.call({length: 2 ** 52}, 1)"} {
		in := input(strings.Repeat("a", 100)+"cb", io.Discard)
		in.Limit = 100 * time.Millisecond
		wantRefusal(t, source, in, "time limit of 100ms")
	}
}

func TestFailuresOfTheHostAreNoRefusals(t *testing.T) {
	script := load(t, "for (const line of content.lines()) emit(line)")
	unreadable := input("", io.Discard)
	unreadable.Content = io.MultiReader(strings.NewReader("a\n"), iotest.ErrReader(os.ErrPermission))
	reader, unwritable := io.Pipe()
	reader.Close()
	for want, in := range map[error]Input{os.ErrPermission: unreadable, io.ErrClosedPipe: input(strings.Repeat("a\n", 1e6), unwritable)} {
		if _, err := script.Run(t.Context(), in); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := load(t, "for (;;);").Run(ctx, input("", io.Discard)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestFilesThatShareAProcessShareNothingElse(t *testing.T) {
	script := load(t, `const line = content.readLine()
		emit([line, typeof kept, [].kept ?? 0])
		if (line == 'bad') refuse()
		globalThis.kept = Array.prototype.kept = new ArrayBuffer(3e8)
		if (line == 'b') rename('renamed')`)
	processes := map[*child]bool{}
	for _, line := range []string{"a", "b", "c", "bad", "d", "e"} {
		var records strings.Builder
		in := input(line+strings.Repeat("\nunread", blockSize), &records)
		got, err := script.Run(t.Context(), in)
		if line == "bad" {
			if fault.CodeOf(err) != fault.ScriptRefused {
				t.Errorf("got %v, want a refusal", err)
			}
			continue
		}
		processes[script.spare.Load()] = true
		isRenamed := got.Name == "renamed"
		if want := `["` + line + `","undefined",0]` + "\n"; err != nil || records.String() != want || isRenamed != (line == "b") {
			t.Errorf("%s: got %+v, %q, %v", line, got, &records, err)
		}
	}
	if len(processes) > 4 {
		t.Errorf("five files took %d processes", len(processes))
	}
}

func TestAnIdleProcessEnds(t *testing.T) {
	script := load(t, "")
	if _, err := script.Run(t.Context(), input("", io.Discard)); err != nil {
		t.Fatal(err)
	}
	process := script.spare.Load().command.Process
	testtool.Eventually(t, "the process has ended", func() bool { return process.Signal(syscall.Signal(0)) != nil })
}

func TestCompileNamesTheLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "step.js")
	testtool.WriteFile(t, path, "emit(1)\nemit(;")
	if _, err := Compile(path); err == nil || !strings.Contains(err.Error(), "step.js:2:") {
		t.Fatalf("got %v", err)
	}
}

func TestAProgramThatCannotServeStartsNoCopyOfItself(t *testing.T) {
	canServe.Store(false)
	defer canServe.Store(true)
	if _, err := Compile("step.js"); err == nil || !strings.Contains(err.Error(), "ServeIfChild") {
		t.Fatalf("got %v", err)
	}
}

func BenchmarkRun(b *testing.B) {
	script := load(b, "for (const line of content.lines()) { const [id, city] = line.split(','); emit({id: +id, city}) }")
	for name, lines := range map[string]int{"empty": 0, "lines": 100_000} {
		content := strings.Repeat("123456,Llanfairpwllgwyngyll\n", lines)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				if _, err := script.Run(b.Context(), input(content, io.Discard)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
