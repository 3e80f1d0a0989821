package bench_test

import (
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func (a *arena) scriptFlags(source string) []string {
	path := filepath.Join(a.dir, "step.js")
	testtool.WriteFile(a, path, source)
	return []string{"--script", path}
}

// renamed checks that each of a folder's files has landed whole, with .dat replaced by .txt.
const renamed = `sums() { (cd "$1"; find . -type f -exec md5sum {} + | sort); }
	cmp <(sums "$1" | sed 's/dat$/txt/') <(sums "out/$(basename "$1")")`

func (a *arena) renamedByScript(name, source string) contestant {
	flags := a.scriptFlags(`if (content.read(4).length < 4) refuse("too short"); rename(targetName.replace(/dat$/, "txt"))`)
	return a.through(name, source, nil, flags, renamed, source)
}

func BenchmarkExpressionsAndScripts(b *testing.B) {
	a := newArena(b)
	a.keep = true
	source := a.smallFiles(10_000)
	sendFlags := []string{"--set", `owner=${fileInfo.size > 1 * KiB && fileInfo.filename matches "^[0-9]+[.]dat$" ? "payroll" : "nobody"}`,
		"--property", `Day=${formatDate(fileInfo.lastModifiedTime, "yyyy-MM-dd")}`}
	receiveFlags := []string{"--name", `${regexReplace(targetName, "dat$", "txt")}`}
	t := a.race(rounds(), a.transfer("plain", source, folderQueue),
		a.through("expressions", source, sendFlags, receiveFlags, renamed, source), a.renamedByScript("script", source))
	a.publish([]ratio{
		{"10,000 files of 4 KiB with three expressions", "Piecewise without them", t["expressions"], t["plain"], 0},
		{"10,000 files of 4 KiB, checked and renamed by a script", "Piecewise without it", t["script"], t["plain"], 0},
	})
}

func BenchmarkTenfoldScriptedFiles(b *testing.B) {
	a := newArena(b)
	a.tenfoldFiles("20,000 files with a script", 20_000, func(name string, count int) contestant { return a.renamedByScript(name, a.smallFiles(count)) })
}

const (
	jsonByScript = `for (const line of content.lines()) emit({id: Number(line.slice(0, 10)), day: line.slice(66, 76), code: line.slice(82, 89)})`
	jsonByAwk    = `mawk '{ printf "{\"id\":%d,\"day\":\"%s\",\"code\":\"%s\"}\n", substr($0, 1, 10), substr($0, 67, 10), substr($0, 83, 7) }'`
)

func (a *arena) linesToJSON() conversion {
	return conversion{job: "A million lines to JSON by a script", peer: "mawk", prepare: "cat", filter: jsonByAwk, receiveFlags: a.scriptFlags(jsonByScript)}
}

func BenchmarkScriptOnLines(b *testing.B) {
	a := newTextArena(b)
	a.raceFilter(a.linesToJSON(), 100_000_000)
}

func BenchmarkTenfoldScriptOnLines(b *testing.B) {
	a := newTextArena(b)
	small, _ := a.converted("small", a.linesToJSON(), 30_000_000)
	large, _ := a.converted("large", a.linesToJSON(), 300_000_000)
	a.tenfold("3 million lines by a script", small, large, "128 MiB")
}
