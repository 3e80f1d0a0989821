package source

import (
	"cmp"
	"errors"
	"regexp"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/source/control"
)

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

// Validate checks what no single setting can show, and fills in After and State.
func (s *Settings) Validate() error {
	if s.Archive != "" {
		s.After = cmp.Or(s.After, Archive)
	}
	s.After = cmp.Or(s.After, Keep)
	var namingErr error
	if s.ControlPattern != "" && s.ControlName != "" {
		_, namingErr = control.NewNaming(s.ControlPattern, s.ControlName)
	}
	isKnown := slices.Contains([]string{Keep, Delete, Archive}, s.After)
	return errors.Join(
		option.Require("source", len(s.Source) > 0, "a file or a folder"),
		option.Require("archive", s.After != Archive || s.Archive != "", "the folder that files are archived in"),
		option.Require("control-name", s.ControlPattern == "" || s.ControlName != "", "the control file's name, such as '$1.ctl'"),
		option.Require("control-pattern", s.ControlName == "" || s.ControlPattern != "", `the data files' pattern, such as '^(.*)\.csv$'`),
		option.Blame("control-name", s.ControlName, namingErr),
		option.Forbid(!isKnown, "after", s.After, "use keep, delete or archive"),
		option.Forbid(isKnown && s.Archive != "" && s.After != Archive, "after", s.After, "an archive folder is given too: use archive here, or drop the folder"),
		option.SettleState(&s.State),
	)
}
