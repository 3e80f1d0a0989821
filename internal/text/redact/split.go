package redact

import (
	"net/url"
	"regexp"
	"strings"
)

// URL holds the parts of a URL, each as it was typed.
type URL struct {
	Scheme   string // in lower case
	Userinfo string // all before the last @ that precedes the path
	HasLogin bool   // there is such an @
	Host     string // with any port, or a list of hosts
	Path     string // without its first slash
	Query    string
}

var wholeStart = regexp.MustCompile(`^(` + schemePattern + `)://`)

// SplitURL cuts up a text that starts with SCHEME://. It serves where url.Parse does
// not, whose errors quote the password, and which takes one host only.
func SplitURL(text string) (parts URL, isURL bool) {
	text = strings.TrimSpace(text)
	start := wholeStart.FindStringSubmatch(text)
	if start == nil {
		return URL{}, false
	}
	parts.Scheme = strings.ToLower(start[1])
	var rest string
	rest, parts.Query, _ = strings.Cut(text[len(start[0]):], "?")
	parts.Host, parts.Path, _ = strings.Cut(rest, "/")
	if at := strings.LastIndex(parts.Host, "@"); at >= 0 {
		parts.HasLogin = true
		parts.Userinfo = parts.Host[:at]
		parts.Host = parts.Host[at+1:]
	}
	return parts, true
}

// HasLateAt reports whether an @ follows the host. A password with an unescaped / or ?
// looks so, and then any part may hold some of it.
func (u URL) HasLateAt() bool { return strings.Contains(u.Path+u.Query, "@") }

// Login returns the user and the password, unescaped. It fails if a % starts no escape.
func (u URL) Login() (user, password string, ok bool) {
	user, password, _ = strings.Cut(u.Userinfo, ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	return user, password, userErr == nil && passwordErr == nil
}
