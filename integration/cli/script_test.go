// Package cli_test runs the built binary through the scripts in testdata, which also
// check what each failure leaves on disk.
package cli_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

func TestScripts(t *testing.T) {
	binary, err := testtool.BuildBinary()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, ".state"))
			env.Setenv("CHECKOUT", testtool.Checkout())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "write": write, "random": random, "same": same, "holds": holds, "piece": piece,
			"pieces": pieces, "bodies": bodies, "lose": lose, "damage": damage, "eventually": eventually,
		},
	})
}

func number(ts *testscript.TestScript, text string) int {
	value, err := strconv.Atoi(text)
	ts.Check(err)
	return value
}

func unescape(ts *testscript.TestScript, text string) string {
	plain, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
	ts.Check(err)
	return plain
}

// exits CODE ARGUMENT... runs piecewise.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec("piecewise", args[1:]...)
	if failure, is := errors.AsType[*exec.ExitError](err); is {
		code = failure.ExitCode()
	} else {
		ts.Check(err)
	}
	if code != number(ts, args[0]) {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func save(ts *testscript.TestScript, name string, content []byte) {
	path := ts.MkAbs(unescape(ts, name))
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	ts.Check(os.WriteFile(path, content, 0o666))
}

// write FILE TEXT takes Go's escapes in both.
func write(ts *testscript.TestScript, _ bool, args []string) {
	save(ts, args[0], []byte(unescape(ts, args[1])))
}

// random FILE SIZE
func random(ts *testscript.TestScript, _ bool, args []string) {
	save(ts, args[0], testtool.RandomBytes(byte(len(args[0])), number(ts, args[1])))
}

// holds FILE TEXT
func holds(ts *testscript.TestScript, _ bool, args []string) {
	if found, want := ts.ReadFile(unescape(ts, args[0])), unescape(ts, args[1]); found != want {
		ts.Fatalf("%s holds %q, want %q", args[0], found, want)
	}
}

// same A B compares files or trees.
func same(ts *testscript.TestScript, _ bool, args []string) {
	a, errA := testtool.Tree(ts.MkAbs(args[0]))
	b, errB := testtool.Tree(ts.MkAbs(args[1]))
	if ts.Check(errors.Join(errA, errB)); fmt.Sprint(a) != fmt.Sprint(b) {
		ts.Fatalf("%v\nis not\n%v", b, a)
	}
}

// piece FILE BODY NAME=VALUE... writes a foreign sender's piece.
func piece(ts *testscript.TestScript, _ bool, args []string) {
	properties := map[string]any{"TransferId": filepath.Base(args[0]), "PieceNumber": 1, "TotalPieceCount": 1}
	for _, pair := range args[2:] {
		name, value, _ := strings.Cut(pair, "=")
		if integer, err := strconv.Atoi(value); err == nil {
			properties[name] = integer
		} else {
			properties[name] = value
		}
	}
	encoded, err := message.FromProperties(properties, []byte(unescape(ts, args[1]))).MarshalBinary()
	ts.Check(err)
	save(ts, args[0], encoded)
}

func pieceFiles(ts *testscript.TestScript, folder string) []string {
	paths, err := filepath.Glob(filepath.Join(ts.MkAbs(folder), "*.piece"))
	ts.Check(err)
	return paths
}

func decode(ts *testscript.TestScript, path string) *message.Piece {
	p := new(message.Piece)
	ts.Check(p.UnmarshalBinary([]byte(ts.ReadFile(path))))
	return p
}

// pieces QUEUE COUNT
func pieces(ts *testscript.TestScript, _ bool, args []string) {
	if found := len(pieceFiles(ts, args[0])); found != number(ts, args[1]) {
		ts.Fatalf("%s holds %d pieces, want %s", args[0], found, args[1])
	}
}

// bodies QUEUE TEXT...
func bodies(ts *testscript.TestScript, _ bool, args []string) {
	var found, want []string
	for _, path := range pieceFiles(ts, args[0]) {
		found = append(found, string(decode(ts, path).Body))
	}
	for _, text := range args[1:] {
		want = append(want, unescape(ts, text))
	}
	if !slices.Equal(found, want) {
		ts.Fatalf("the bodies are %q, want %q", found, want)
	}
}

func eachNumbered(ts *testscript.TestScript, args []string, do func(path string)) {
	done := 0
	for _, path := range pieceFiles(ts, args[0]) {
		if slices.Contains(args[1:], fmt.Sprint(decode(ts, path).PieceNumber)) {
			do(path)
			done++
		}
	}
	if done != len(args)-1 {
		ts.Fatalf("found %d of the pieces %v", done, args[1:])
	}
}

// lose QUEUE NUMBER... moves pieces to the folder lost.
func lose(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.MkdirAll(ts.MkAbs("lost"), 0o777))
	eachNumbered(ts, args, func(path string) { ts.Check(os.Rename(path, filepath.Join(ts.MkAbs("lost"), filepath.Base(path)))) })
}

// damage QUEUE NUMBER... flips a bit in the bodies.
func damage(ts *testscript.TestScript, _ bool, args []string) {
	eachNumbered(ts, args, func(path string) {
		content := []byte(ts.ReadFile(path))
		content[len(content)-1] ^= 1
		ts.Check(os.WriteFile(path, content, 0o666))
	})
}

// eventually GLOB [REGEX] waits for a file that matches, or with ! until there is none.
func eventually(ts *testscript.TestScript, negated bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + strings.Join(args[1:], ""))
	matches := func(path string) bool {
		content, _ := os.ReadFile(path)
		return pattern.Match(content)
	}
	for deadline := time.Now().Add(testtool.Patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		paths, err := filepath.Glob(ts.MkAbs(args[0]))
		if ts.Check(err); slices.ContainsFunc(paths, matches) != negated {
			return
		}
	}
	ts.Fatalf("gave up waiting")
}
