//go:build linux

package crash_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
)

// longAgo is when the sources were last changed.
var longAgo = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)

// dated gives pieces their source's time and mode.
func dated(all pieces) pieces {
	for _, piece := range all {
		piece.ModTime = longAgo
		piece.Permissions = "0600"
	}
	return all
}

// version cuts the numbered version of a file that a host keeps. Its id is the name, the host and the number.
func version(name, host string, number int, content string, count int, abandons ...string) pieces {
	all := dated(cut(fmt.Sprint(name, "-", host, "-", number), name, content, count))
	for _, piece := range all {
		piece.SourceHost = host
		piece.SourceName = "/" + name
		piece.StartTime = longAgo.Add(time.Duration(number) * time.Hour)
		provenance.Facts{Kept: true, Abandons: strings.Join(abandons, " ")}.AddTo(piece)
	}
	return all
}

var one, two, three, four = text("one", 6000), text("two", 3000), text("three", 500), text("four", 700)

var receptions = func() map[string]reception {
	a, b, c := cut("a", "deep/er/a", one, 4), dated(cut("b", "b", two, 2)), dated(cut("c", "c", three, 1))
	e := dated(cut("e", "e", four, 1))
	for _, piece := range slices.Concat(b, e) {
		piece.SourceEncoding = "UTF-8"
	}
	logA, logB, logC := cut("a", "log", one, 2), cut("b", "log", two, 1), cut("c", "log", three, 1)
	// A host's appends keep their order, even where an earlier one has to be sent again.
	for i, log := range []pieces{logA, logB, logC} {
		for _, piece := range log {
			piece.SourceHost = "oslo"
			piece.StartTime = longAgo.Add(time.Duration(i) * time.Hour)
		}
	}
	damaged, wrong := cut("d", "d", two, 1), cut("w", "w", one, 3)
	damaged[0].Body[9]++
	for _, piece := range wrong {
		piece.Checksum = sha("something else")
	}
	partial, unfinished := version("f", "oslo", 1, one, 4), cut("u", "u", one, 5)
	return map[string]reception{
		"in order": {
			flags: []string{"--if-exists", "replace"}, batches: []pieces{a[:2], slices.Concat(a[2:], b)}, fresh: true, alsoSpared: [][]string{nil},
			before: files{"b": "old"}, want: files{"deep/er/a": one, "b": two},
		},
		"out of order": {
			batches: []pieces{{a[3], a[1]}, {a[0], b[1], a[1]}, {a[2], b[0]}},
			want:    files{"deep/er/a": one, "b": two},
		},
		"two folders down": {batches: []pieces{cut("c", "deep/er/c", three, 1)}, want: files{"deep/er/c": three}},
		"append": {
			flags: []string{"--if-exists", "append"}, batches: []pieces{slices.Concat(logA, logB), logC},
			want: files{"log": one + two + three}, sources: files{"a": one, "b": two, "c": three},
		},
		"append of a new end": {
			flags:   []string{"--if-exists", "append"},
			earlier: version("log", "oslo", 1, one, 1),
			batches: []pieces{version("log", "oslo", 2, one+two, 2)},
			later:   version("log", "oslo", 3, one+two+three, 1),
			want:    files{"log": one + two + three}, sources: files{"1": one, "2": one + two, "3": one + two + three},
		},
		"rename": {
			flags: []string{"--if-exists", "rename", "--permissions", "0400"}, batches: []pieces{c},
			before: files{"c": "old"}, want: files{"c": "old", "c-1": three}, sources: files{"c": three},
		},
		// f replaces its own earlier version, and g, another host's file, takes a number.
		"update": {
			earlier: slices.Concat(version("f", "oslo", 1, one, 1), version("g", "oslo", 1, "g of Oslo", 1)),
			batches: []pieces{slices.Concat(version("f", "oslo", 2, two, 2), version("g", "rome", 1, "g of Rome", 1))},
			later:   slices.Concat(version("f", "oslo", 3, three, 1), version("g", "rome", 2, four, 1)),
			passing: map[string][]string{"f": {one, two}, "g-1": {"g of Rome"}},
			want:    files{"f": three, "g": "g of Oslo", "g-1": four},
			sources: files{"f 1": one, "f 2": two, "f 3": three, "g": "g of Oslo", "g 1": "g of Rome", "g 2": four},
		},
		"update under a number": {
			before:  files{"f": "somebody's"},
			earlier: version("f", "oslo", 1, one, 1),
			batches: []pieces{version("f", "oslo", 2, two, 2)},
			later:   version("f", "oslo", 3, three, 1),
			passing: map[string][]string{"f-1": {one, two}},
			want:    files{"f": "somebody's", "f-1": three}, sources: files{"1": one, "2": two, "3": three},
		},
		// Once f stands for Rome's file too, Oslo's next version may not replace it.
		"update with identical content": {
			earlier: version("f", "oslo", 1, one, 1),
			batches: []pieces{version("f", "rome", 1, one, 2)},
			later:   version("f", "oslo", 2, two, 1),
			passing: map[string][]string{"f": {one}},
			want:    files{"f": one, "f-1": two}, sources: files{"2": two},
		},
		"abandoned": {
			earlier: pieces{partial[0], partial[2]},
			batches: []pieces{version("f", "oslo", 2, two, 2, partial[0].TransferID)},
			later:   pieces{partial[1], partial[3]},
			want:    files{"f": two},
		},
		"set aside": {
			batches: []pieces{{wrong[0], damaged[0], wrong[2]}, {wrong[1], c[0]}},
			want:    files{"c": three}, setAside: slices.Concat(damaged, wrong),
			announced: map[string]files{"pieceRefused": {"d": ""}, "transferRefused": {"w": ""}},
		},
		// The overlay build cuts the staged and the parked file back after each piece that it exports.
		"dismissed": {
			isOverlaid: true, alsoSpared: [][]string{allDisks},
			earlier: pieces{unfinished[0], unfinished[4], unfinished[1], unfinished[3]}, dismiss: "u",
			batches:   []pieces{nil},
			setAside:  pieces{unfinished[0], unfinished[1], unfinished[3], unfinished[4]},
			announced: map[string]files{"transferExpired": {"u": ""}},
		},
		"converted": {
			flags: []string{"--target-newline", "crlf"}, batches: []pieces{b},
			want: files{"b": strings.ReplaceAll(two, "\n", "\r\n")}, sources: files{"b": two},
		},
		// In the overlay build, b lands while e is being converted.
		"converted beside intake": {
			isOverlaid: true, flags: []string{"--target-newline", "crlf"}, batches: []pieces{slices.Concat(b, e)},
			want:    files{"b": strings.ReplaceAll(two, "\n", "\r\n"), "e": strings.ReplaceAll(four, "\n", "\r\n")},
			sources: files{"b": two, "e": four},
		},
		"uploaded beside intake": {
			isOverlaid: true, isOverSFTP: true, batches: []pieces{slices.Concat(c, e)},
			before: files{"c": "old"}, passing: map[string][]string{}, want: files{"c": "old", "c-1": three, "e": four}, sources: files{"c": three, "e": four},
		},
		"converted over SFTP": {
			isOverSFTP: true, flags: []string{"--target-newline", "crlf", "--if-exists", "rename"}, batches: []pieces{b},
			passing: map[string][]string{}, want: files{"b": strings.ReplaceAll(two, "\n", "\r\n")}, sources: files{"b": two},
		},
		"update over SFTP": {
			isOverSFTP: true,
			earlier:    version("f", "oslo", 1, one, 1),
			batches:    []pieces{version("f", "oslo", 2, two, 2)},
			later:      version("f", "oslo", 3, three, 1),
			passing:    map[string][]string{"f": {one, two}},
			want:       files{"f": three}, sources: files{"1": one, "2": two, "3": three},
		},
		"many files": manyFiles(),
	}
}()

// manyFiles has enough staged files, target folders and damaged pieces for each to take a syncfs.
func manyFiles() reception {
	var batch pieces
	work := reception{isOverlaid: true, needsSyncfs: true, want: files{}}
	for i := range 24 {
		name := fmt.Sprint("folder-", i, "/f")
		work.want[name] = text(name, 100)
		batch = append(batch, dated(cut(fmt.Sprint("f", i), name, work.want[name], 1))...)
	}
	for i := range 12 {
		damaged := cut(fmt.Sprint("d", i), "d", three, 1)
		damaged[0].Body[9]++
		work.setAside = append(work.setAside, damaged...)
	}
	// This one is large enough for direct I/O.
	work.want["large"] = text("large", 300<<10)
	work.batches = []pieces{slices.Concat(batch, work.setAside, cut("large", "large", work.want["large"], 1))}
	return work
}
