// Package transforms tests --convert and --script through the built binary.
package transforms

import (
	"bytes"
	"errors"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// sent returns a folder whose queue holds the files, each in several pieces.
func sent(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		testtool.WriteFile(t, filepath.Join(dir, "in", name), content)
	}
	testtool.Run(t, dir, 0, "send", "in", "--to", "queue", "--target-name", ".", "--count", "100")
	return dir
}

func receive(t *testing.T, dir string, wantCode int, args ...string) *testtool.Process {
	t.Helper()
	return testtool.Run(t, dir, wantCode, append([]string{"receive", "--from", "queue", "--into", "out", "--once"}, args...)...)
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	tree, err := testtool.Tree(dir)
	maps.DeleteFunc(tree, func(_, kind string) bool { return kind == "folder" })
	if got := slices.Sorted(maps.Keys(tree)); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q (%v)", dir, got, want, err)
	}
}

// wantKept replays what was set aside, and compares it with the sources.
func wantKept(t *testing.T, dir string, names ...string) {
	t.Helper()
	testtool.Run(t, dir, 0, "relay", "--from", "out/.piecewise/rejected", "--to", "queue", "--once")
	receive(t, dir, 0)
	for _, name := range names {
		testtool.Same(t, filepath.Join(dir, "in", name), filepath.Join(dir, "out", name))
	}
}

func avroFile(t *testing.T, fields string, records ...map[string]any) string {
	t.Helper()
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, avro.MustParse(`{"type":"record","name":"Row","fields":[`+fields+`]}`), ocf.WithCodec(ocf.SnappyCodec()))
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records {
		err = errors.Join(err, writer.Encode(record))
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestAvroLandsAsParquetAndWhatCannotIsKept(t *testing.T) {
	dir := sent(t, map[string]string{
		"pay.avro": avroFile(t, `{"name":"name","type":["null","string"]},{"name":"days","type":{"type":"array","items":{"type":"int","logicalType":"date"}}}`,
			map[string]any{"name": "René", "days": []int{0, 31}}, map[string]any{"name": nil, "days": []int{}}),
		"tree.avro": avroFile(t, `{"name":"parent","type":["null","Row"]}`),
		"notes.txt": "no Avro",
	})
	receive(t, dir, 1, "--convert", "parquet").Says(`parent`, "recursive")
	wantFiles(t, filepath.Join(dir, "out"), "notes.txt", "pay.parquet")
	duckdb := exec.Command(filepath.Join(testtool.Tool(t, "duckdb"), "bin", "duckdb"), "-list", "-c", "FROM 'out/pay.parquet'")
	duckdb.Dir = dir
	if got := testtool.StartCommand(t, duckdb).Expect(0).Stdout(); got != "name|days\nRené|[1970-01-01, 1970-02-01]\nNULL|[]\n" {
		t.Errorf("DuckDB read %q", got)
	}
	wantKept(t, dir, "tree.avro", "notes.txt")
}

func TestTheScriptInTheManual(t *testing.T) {
	dir := sent(t, map[string]string{
		"eu/orders.csv": "\ufeffid,total\r\n" + strings.Repeat("007,1.50\r\n", 30),
		"none.csv":      "id,total\n",
		"other.csv":     "total,id\n",
		"scan.pdf":      "%PDF\xff",
	})
	manual := testtool.ReadFile(t, filepath.Join(testtool.Checkout(), "docs", "transforms.md"))
	testtool.WriteFile(t, filepath.Join(dir, "orders.js"), regexp.MustCompile("(?s)```js\n(.*?)```").FindStringSubmatch(manual)[1])
	receive(t, dir, 1, "--script", "orders.js").Says("the header is not id,total")
	wantFiles(t, filepath.Join(dir, "out"), "eu/orders.jsonl", "none.jsonl", "scan.pdf")
	for name, want := range map[string]string{"eu/orders.jsonl": strings.Repeat(`{"id":"007","total":1.5}`+"\n", 30), "none.jsonl": ""} {
		if got := testtool.ReadFile(t, filepath.Join(dir, "out", name)); got != want {
			t.Errorf("%s holds %q", name, got)
		}
	}
	wantKept(t, dir, "other.csv", "scan.pdf")
}

func TestAScriptThatFailsOnOneFileStopsNoOther(t *testing.T) {
	dir := sent(t, map[string]string{"endless": "a", "escape": "b", "state": "c", "thrown": "d", "well": "e"})
	testtool.WriteFile(t, filepath.Join(dir, "step.js"), `
		switch (fileInfo.filename) {
		case "endless": for (;;);
		case "escape": rename("../escaped"); break;
		case "state": rename(".piecewise/planted"); break;
		case "thrown": emit("half"); throw new Error("bad row");
		}`)
	receive(t, dir, 1, "--script", "step.js", "--script-timeout", "2s").Says("time limit of 2s", "line 6: Error: bad row")
	wantFiles(t, filepath.Join(dir, "out"), "well")
	if testtool.Exists(filepath.Join(dir, "escaped")) || testtool.Exists(filepath.Join(dir, "out", ".piecewise", "planted")) {
		t.Error("a name left the root")
	}
	wantKept(t, dir, "endless", "escape", "state", "thrown", "well")
}

func TestASyntaxErrorIsRefusedAtStart(t *testing.T) {
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "step.js"), "emit(;")
	testtool.WriteFile(t, filepath.Join(dir, "agent.yaml"), "receivers: [{from: queue, into: out, script: step.js}]")
	receive(t, dir, 2, "--script", "step.js").Says("step.js:1:")
	testtool.Run(t, dir, 2, "run", "--check", "agent.yaml").Says("step.js:1:")
}
