// Package order says which of two files of changes is the older one. Names that differ
// only in their numbers go by those numbers, and all others by their times.
package order

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Place is where a file stands among others.
type Place struct {
	host, path   string
	time         int64
	folder, base name
}

// Of returns the place of a file, given its path on a host and the time at which it was written.
func Of(host, path string, time int64) Place {
	cut := strings.LastIndexAny(path, `/\`) + 1
	return Place{host: host, path: path, time: time, folder: nameOf(path[:cut]), base: nameOf(path[cut:])}
}

// Series is the same for the files whose names differ only in their numbers.
func (p Place) Series() string { return p.host + "\n" + p.folder.pattern + p.base.pattern }

func (p Place) isInSeriesWith(other Place) bool {
	return p.base.pattern == other.base.pattern && p.folder.pattern == other.folder.pattern && p.host == other.host
}

// Precedes reports whether a file is older than another beyond doubt. Of two versions
// of one file with the same time, the one that came first is the older.
func (p Place) Precedes(later Place) bool {
	if p.host == later.host && p.path == later.path {
		return p.time <= later.time
	}
	if p.isInSeriesWith(later) {
		return p.compareInSeries(later) < 0
	}
	namesDisagree := p.base.pattern == later.base.pattern && p.base.compare(later.base) > 0
	return p.time < later.time && !namesDisagree
}

// compareInSeries leaves it to the times where the numbers say nothing, or point both ways.
func (p Place) compareInSeries(other Place) int {
	byFolder := p.folder.compare(other.folder)
	byBase := p.base.compare(other.base)
	byTime := cmp.Compare(p.time, other.time)
	if byFolder*byBase < 0 {
		return byTime
	}
	return cmp.Or(byFolder, byBase, byTime)
}

// Sort puts the oldest file first. Where that is in doubt, Precedes says so afterwards.
func Sort[File any](files []File, placeOf func(File) Place) {
	type placed struct {
		Place
		file   File
		series string
		due    int64 // the latest time up to this file in its series
	}
	all := make([]placed, len(files))
	for i, file := range files {
		place := placeOf(file)
		all[i] = placed{Place: place, file: file, series: place.Series(), due: place.time}
	}
	slices.SortStableFunc(all, func(a, b placed) int {
		if a.series != b.series {
			return strings.Compare(a.series, b.series)
		}
		return a.compareInSeries(b.Place)
	})
	for i := 1; i < len(all); i++ {
		if all[i].series == all[i-1].series {
			all[i].due = max(all[i].due, all[i-1].due)
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Compare(a.due, b.due) })
	for i := range all {
		files[i] = all[i].file
	}
}

var (
	digits = regexp.MustCompile(`[0-9]+`)
	// yearLast finds dates such as 31-01-2024 and 01312024, whose numbers do not rise with time.
	yearLast = regexp.MustCompile(`(^|[^0-9])(?:([0-3]?[0-9])[-._]([0-3]?[0-9])[-._]|(0[1-9]|[12][0-9]|3[01])(0[1-9]|[12][0-9]|3[01]))((?:19|20)[0-9][0-9])($|[^0-9])`)
)

// name is a text cut into its numbers and the rest.
type name struct {
	pattern string
	// readings has the numbers, with any date read day first and read month first. One that is no date is nil.
	readings [2][]string
	hasDate  bool
}

func nameOf(text string) name {
	n := name{pattern: digits.ReplaceAllString(text, "\x00")}
	date := yearLast.FindStringSubmatch(text)
	if date == nil {
		numbers := numbersIn(text)
		n.readings = [2][]string{numbers, numbers}
		return n
	}
	n.hasDate = true
	first := date[2] + date[4]
	second := date[3] + date[5]
	for i, monthAndDay := range [2][2]string{{second, first}, {first, second}} {
		if compareNumbers(strings.TrimLeft(monthAndDay[0], "0"), "12") <= 0 {
			sortable := strings.Join([]string{date[1], date[6], monthAndDay[0], monthAndDay[1], date[7]}, " ")
			n.readings[i] = numbersIn(strings.Replace(text, date[0], sortable, 1))
		}
	}
	return n
}

func numbersIn(text string) []string {
	numbers := digits.FindAllString(text, -1)
	for i, number := range numbers {
		numbers[i] = strings.TrimLeft(number, "0")
	}
	return numbers
}

// compareNumbers takes numbers of any length, without zeros in front.
func compareNumbers(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// compare returns 0 if the readings disagree.
func (n name) compare(other name) int {
	sum := 0
	for i, numbers := range n.readings {
		if numbers != nil && other.readings[i] != nil {
			sum += slices.CompareFunc(numbers, other.readings[i], compareNumbers)
		}
	}
	return cmp.Compare(sum, 0)
}
