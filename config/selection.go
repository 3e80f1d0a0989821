package config

import (
	"cmp"
	"regexp"

	"github.com/piecewise-mft/piecewise/internal/source/control"
)

// The values of Selection.After.
const (
	Keep    = "keep"
	Delete  = "delete"
	Archive = "archive"
)

// The values of Selection.ChangedBy.
const (
	ByChecksum = "checksum"
	ByTime     = "mtime"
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
	return []Setting{
		list("source", &s.Source, location, "a file, a folder or a store's URL").asPath(),
		list("include", &s.Include, pattern, "take only files whose relative path matches this `REGEX` (repeatable)"),
		list("exclude", &s.Exclude, pattern, "leave files whose relative path matches this `REGEX` (repeatable)"),
		toggle("recursive", &s.Recursive, "true", "go into sub-folders; turn off with --recursive=false"),
		toggle("follow-symlinks", &s.FollowSymlinks, "", "follow the symlinks inside a folder, in place of skipping them"),
		single("changed-by", &s.ChangedBy, oneOf(ByChecksum, ByTime), ByChecksum, "tell a changed file by its `checksum|mtime`"),
		single("after", &s.After, oneOf(Keep, Delete, Archive), "", "once a file is safe, `keep|delete|archive` it (default keep)"),
		single("archive", &s.Archive, outputFolder, "", "the `DIR` or URL that --after archive moves files to").asPath(),
		single("control-pattern", &s.ControlPattern, checked(pattern), "", "files whose base name matches this `REGEX` wait for a control file"),
		single("control-name", &s.ControlName, verbatim, "", "the control file's `NAME`, such as '$1.ctl'"),
		toggle("verify-source", &s.VerifySource, "", "check each file against the checksum that its store holds"),
		stateSetting(&s.State),
	}
}

// Validate implements Group. It also fills in After and State.
func (s *Selection) Validate() error {
	if s.Archive != "" {
		s.After = cmp.Or(s.After, Archive)
	}
	s.After = cmp.Or(s.After, Keep)
	err := first(
		required("source", len(s.Source) > 0, "a file or a folder"),
		required("archive", s.After != Archive || s.Archive != "", "the folder that files are archived in"),
		required("control-name", s.ControlPattern == "" || s.ControlName != "", "the control file's name, such as '$1.ctl'"),
		required("control-pattern", s.ControlName == "" || s.ControlPattern != "", `the data files' pattern, such as '^(.*)\.csv$'`),
		settleState(&s.State),
	)
	if err != nil {
		return err
	}
	if s.Archive != "" && s.After != Archive {
		return invalid("after", s.After, "an archive folder is given too: use archive here, or drop the folder")
	}
	if s.ControlPattern != "" {
		if _, err := control.NewNaming(s.ControlPattern, s.ControlName); err != nil {
			return &Error{Key: "control-name", Value: s.ControlName, Err: err}
		}
	}
	return nil
}
