package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// withFormats lets a program read and write a file by its extension. Both formats get Snappy, as with ingest.
const withFormats = `
import glob, sys, pyarrow as pa, pyarrow.orc as orc, pyarrow.parquet as pq
def library(name): return orc if name.endswith('.orc') else pq
def read(pattern):
    [name] = glob.glob(pattern)
    return library(name).read_table(name)
def write(table, name): library(name).write_table(table, name, compression='snappy')
`

// pyarrow runs a program that may use read and write.
func (a *arena) pyarrow(dir, program string, args ...string) {
	python := filepath.Join(testtool.Tool(a, "pyarrow"), "bin", "python3")
	a.shell(dir, `"$@"`, append([]string{python, "-I", "-c", withFormats + program}, args...)...)
}

// convert loads a typed file with no column added, as the peer does.
func (a *arena) convert(name, source, format string) contestant {
	return contestant{name: name, run: func(dir string) {
		a.piecewise(dir, "ingest", source, "--into", "out", "--format", format, "--filename-column", "")
	}}
}

// raceConversion checks that both outputs have the source's rows, and compares their sizes too.
func (a *arena) raceConversion(job, source, format string) {
	output := "out/*." + format
	check := func(size *float64) func(string) {
		return func(dir string) {
			a.pyarrow(dir, "assert read(sys.argv[1]).equals(read(sys.argv[2])), 'the rows differ'", source, output)
			names, err := filepath.Glob(filepath.Join(dir, output))
			a.must(err)
			info, err := os.Stat(names[0])
			a.must(err)
			*size = float64(info.Size())
		}
	}
	var ourSize, theirSize float64
	ours := a.convert("piecewise", source, format)
	ours.check = check(&ourSize)
	t := a.race(rounds(), ours, contestant{name: "pyarrow", check: check(&theirSize), run: func(dir string) {
		a.must(os.Mkdir(filepath.Join(dir, "out"), 0o700))
		a.pyarrow(dir, "write(read(sys.argv[1]), sys.argv[2])", source, "out/rows."+format)
		a.shell(dir, "sync out/*")
	}})
	a.publish([]ratio{{job, "pyarrow", t["piecewise"], t["pyarrow"], 0.8}},
		fact{"Size, " + job, fmt.Sprintf("%.0f MB, %.2f times pyarrow's", ourSize/1e6, ourSize/theirSize), "1.2 times"},
		fact{"Memory, " + job, a.takePeaks(), "256 MiB"})
}

// BenchmarkORC converts the rows of BenchmarkTables, from files that pyarrow wrote.
func BenchmarkORC(b *testing.B) {
	a := newArena(b)
	a.ingest("rows", a.input("extract.txt", newRecords(), tableSize), "parquet").run(a.dir)
	a.takePeaks()
	a.pyarrow(a.dir, `
table = read('out/*.parquet').drop_columns('FileName')
for extension in ['.parquet', '.orc']:
    write(table, 'small' + extension)
    write(pa.concat_tables([table] * 10), 'large' + extension)`)
	for _, way := range []struct{ name, from, to string }{{"Parquet to ORC", "parquet", "orc"}, {"ORC to Parquet", "orc", "parquet"}} {
		small := filepath.Join(a.dir, "small."+way.from)
		large := filepath.Join(a.dir, "large."+way.from)
		a.raceConversion("2.7 million rows from "+way.name, small, way.to)
		a.tenfold("27 million rows from "+way.name, a.convert("2.7 million", small, way.to), a.convert("27 million", large, way.to), "256 MiB")
	}
}
