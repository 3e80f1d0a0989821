// Package redact keeps passwords out of messages that repeat what a user typed.
// It also takes URLs apart without quoting them.
package redact

import "regexp"

// A password that was not escaped can hold anything but the end of its word, so
// all up to the word's last @ goes. Without an @ the host may be what is missing.
var (
	credentials = regexp.MustCompile(`([A-Za-z]:/{1,3}[^:/@\s]*:)\S*@`)
	hostless    = regexp.MustCompile(`([A-Za-z]://[^:/@\s\[]*:)\d*[^\d/?@\s"*][^@\s"]*([\s"]|$)`)
	parameters  = regexp.MustCompile(`(?i)([?&](?:password|secret|sig|token)=)[^&\s"]*`)
	keys        = regexp.MustCompile(`(?i)(piecewise-(?:key|private)-v1:)\s*[0-9a-f]+`)
)

// URLs hides the passwords of the URLs in a text, and any key that was typed in place of its file.
func URLs(text string) string {
	text = keys.ReplaceAllString(text, "${1}***")
	text = credentials.ReplaceAllString(text, "${1}***@")
	text = hostless.ReplaceAllString(text, "${1}***${2}")
	return parameters.ReplaceAllString(text, "${1}***")
}
