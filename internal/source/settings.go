package source

import "regexp"

// The values of Settings.After.
const (
	Keep    = "keep"
	Delete  = "delete"
	Archive = "archive"
)

// The values of Settings.ChangedBy.
const (
	ByChecksum = "checksum"
	ByTime     = "mtime"
)

// Settings say which files to take, and what becomes of them afterwards. Each is the flag
// of the send command that has its name.
type Settings struct {
	Source           []string // paths or store URLs
	Include, Exclude []*regexp.Regexp
	Recursive        bool
	FollowSymlinks   bool
	ChangedBy        string
	After            string
	Archive          string
	ControlPattern   string
	ControlName      string
	VerifySource     bool
	State            string
}
