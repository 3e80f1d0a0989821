package redact

import "regexp"

// A scheme has two letters or more, so that C:/data stays a path.
const schemePattern = `[A-Za-z][A-Za-z0-9+.-]+`

var (
	urlStart = regexp.MustCompile(`^\s*` + schemePattern + `:/`)
	// brokenURL matches a URL whose scheme is missing or mistyped.
	brokenURL = regexp.MustCompile(`(?i)[?&]queue=|(^|[/\\])(amqps?:|[^/\\]+:[^/\\]*@)`)
)

// IsURL reports whether a text starts as a URL does, be it a good one or not.
func IsURL(text string) bool { return urlStart.MatchString(text) }

// MayBeURL also takes a URL that has lost its start. Such a text can have a password
// anywhere, so it is never shown, and never becomes a folder's name.
func MayBeURL(text string) bool { return IsURL(text) || brokenURL.MatchString(text) }
