package config

import (
	"regexp"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/source"
)

// The values of Selection.After.
const (
	Keep    = source.Keep
	Delete  = source.Delete
	Archive = source.Archive
)

// The values of Selection.ChangedBy.
const (
	ByChecksum = source.ByChecksum
	ByTime     = source.ByTime
)

// Selection says which files to take, and what becomes of them afterwards.
type Selection struct {
	Source           []string // paths, store URLs, or - for standard input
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

// Settings implements Group.
func (s *Selection) Settings() []Setting {
	return slices.Concat(s.pickingSettings(), s.checkingSettings(), s.afterSettings(), []Setting{stateSetting(&s.State)})
}

func (s *Selection) pickingSettings() []Setting {
	return []Setting{
		list("source", &s.Source, location, "a file, a folder or a store's URL").asPath(),
		list("include", &s.Include, pattern, "take only files whose relative path matches this `REGEX` (repeatable)"),
		list("exclude", &s.Exclude, pattern, "leave files whose relative path matches this `REGEX` (repeatable)"),
		toggle("recursive", &s.Recursive, "true", "go into sub-folders; turn off with --recursive=false"),
		toggle("follow-symlinks", &s.FollowSymlinks, "", "follow the symlinks inside a folder, in place of skipping them"),
	}
}

func (s *Selection) checkingSettings() []Setting {
	return []Setting{
		single("changed-by", &s.ChangedBy, oneOf(ByChecksum, ByTime), ByChecksum, "tell a changed file by its `checksum|mtime`"),
		single("control-pattern", &s.ControlPattern, checked(pattern), "", "files whose base name matches this `REGEX` wait for a control file"),
		single("control-name", &s.ControlName, verbatim, "", "the control file's `NAME`, such as '$1.ctl'"),
		toggle("verify-source", &s.VerifySource, "", "check each file against the checksum that its store holds"),
	}
}

func (s *Selection) afterSettings() []Setting {
	return []Setting{
		single("after", &s.After, oneOf(Keep, Delete, Archive), "", "once a file is safe, `keep|delete|archive` it (default keep)"),
		single("archive", &s.Archive, outputFolder, "", "the `DIR` or URL that --after archive moves files to").asPath(),
	}
}

// Validate implements Group. It also fills in After and State.
func (s *Selection) Validate() error { return (*source.Settings)(s).Validate() }
