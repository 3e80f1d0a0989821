// Package optionname spells an option's name for whoever reads an error or a log line.
// A Go program sets the field MaxQueued, and a user of the command types --max-queued.
package optionname

import (
	"strings"
	"sync/atomic"
)

var usesFlags atomic.Bool

// UseFlags makes Of return flags. The command calls it as it starts.
func UseFlags() { usesFlags.Store(true) }

// Of returns the name of the option whose words are given, as in "max-queued".
func Of(words string) string {
	if usesFlags.Load() {
		return "--" + words
	}
	return Field(words)
}

// Field returns the option's name in Go.
func Field(words string) string {
	var field strings.Builder
	for word := range strings.SplitSeq(words, "-") {
		field.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return field.String()
}
