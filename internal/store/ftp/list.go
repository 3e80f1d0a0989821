package ftp

import (
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	timeLayout  = "20060102150405"
	unknownSize = -1
)

// listEntry is what one line of a listing tells.
type listEntry struct {
	name     string
	mode     fs.FileMode
	size     int64     // or unknownSize
	modified time.Time // zero unless it is exact
}

var (
	// type=file;size=12;modify=20240229123045; NAME
	factsLine = regexp.MustCompile(`^((?:[^ =;]+=[^;]*;)+?) (.+)$`)
	// -rw-r--r--  1 ann domain users  12 Feb 29 12:30 NAME
	// Owners and groups can hold blanks, so the fields are found from the date, which can be in any language.
	unixLine = regexp.MustCompile(`^([-dlpsbc])\S* +\S+(?: .*?)?? +(\d+) +` +
		`(?:\pL\S* +\d\d?|\d\d?\S* +\pL\S*|\d\d?\pL +\d\d?\pL?|\d{4}-\d\d-\d\d) +(?:\d\d?:\d\d(?::\d\d)?|\d{4}) (.+)$`)
	// 02-29-24  12:30PM  12 NAME
	dosLine = regexp.MustCompile(`^\d{2,4}-\d\d-\d{2,4} +\d\d?:\d\d ?(?:[AP]M)? +(<DIR>|\d+) +(.+)$`)
	// total 12
	totalLine = regexp.MustCompile(`^\pL+:? +\d\S*$`)
)

// parseListing reads the answer to MLSD or LIST, and returns apart the lines that it cannot.
func parseListing(text string) (entries []listEntry, unreadable []string) {
	isFirst := true
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		entry, isEntry := parseLine(line)
		switch {
		case isEntry:
			entries = append(entries, entry)
		case line == "", isFirst && totalLine.MatchString(line):
		default:
			unreadable = append(unreadable, line)
		}
		isFirst = false
	}
	return entries, unreadable
}

func parseLine(line string) (listEntry, bool) {
	if match := factsLine.FindStringSubmatch(line); match != nil {
		return factsEntry(match[1], match[2]), true
	}
	if match := unixLine.FindStringSubmatch(line); match != nil {
		return unixEntry(match[1], match[2], match[3]), true
	}
	match := dosLine.FindStringSubmatch(line)
	switch {
	case match == nil:
		return listEntry{}, false
	case match[1] == "<DIR>":
		return listEntry{name: match[2], mode: fs.ModeDir}, true
	}
	return listEntry{name: match[2], size: parseSize(match[1])}, true
}

func factsEntry(facts, name string) listEntry {
	entry := listEntry{name: name, size: unknownSize}
	for fact := range strings.SplitSeq(strings.ToLower(facts), ";") {
		key, value, _ := strings.Cut(fact, "=")
		switch key {
		case "size":
			entry.size = parseSize(value)
		case "modify":
			entry.modified = parseTime(value)
		case "type":
			entry.mode = modeOfType(value)
			if value == "cdir" || value == "pdir" { // the listed folder and its parent, by whatever name
				entry.name = "."
			}
		}
	}
	return entry
}

func modeOfType(kind string) fs.FileMode {
	switch {
	case kind == "file":
		return 0
	case kind == "dir", kind == "cdir", kind == "pdir":
		return fs.ModeDir
	case strings.Contains(kind, "link"): // OS.unix=symlink, or OS.unix=slink:TARGET
		return fs.ModeSymlink
	}
	return fs.ModeIrregular
}

var unixModes = map[string]fs.FileMode{
	"-": 0, "d": fs.ModeDir, "l": fs.ModeSymlink, "p": fs.ModeNamedPipe, "s": fs.ModeSocket, "b": fs.ModeDevice, "c": fs.ModeDevice,
}

func unixEntry(kind, size, name string) listEntry {
	entry := listEntry{name: name, mode: unixModes[kind], size: parseSize(size)}
	if entry.mode == fs.ModeSymlink {
		entry.name, _, _ = strings.Cut(name, " -> ")
	}
	return entry
}

func parseSize(text string) int64 {
	size, err := strconv.ParseInt(text, 10, 64)
	if err != nil || size < 0 {
		return unknownSize
	}
	return size
}

// parseTime returns the zero time for what is none.
func parseTime(text string) time.Time {
	parsed, _ := time.Parse(timeLayout, strings.TrimSpace(text))
	return parsed
}
