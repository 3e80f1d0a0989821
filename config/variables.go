package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// variableUse is ${env:NAME}, or ${env:NAME:-DEFAULT}. The prefix tells it from a template's ${...}.
var variableUse = regexp.MustCompile(`\$\{env:([^}]*)\}`)

// expandVariables replaces each use of a variable by its value, which is not expanded again.
// One that is empty counts as missing: an empty key file or folder must not pass in silence.
func expandVariables(text string) (string, error) {
	var failures []error
	expanded := variableUse.ReplaceAllStringFunc(text, func(use string) string {
		name, fallback, hasFallback := strings.Cut(variableUse.FindStringSubmatch(use)[1], ":-")
		value := os.Getenv(strings.TrimSpace(name))
		if value == "" && !hasFallback {
			failures = append(failures, fmt.Errorf("the variable %.100q is not set, or empty: set it, or write ${env:NAME:-DEFAULT}", name))
		}
		return cmp.Or(value, fallback)
	})
	return expanded, errors.Join(failures...)
}
