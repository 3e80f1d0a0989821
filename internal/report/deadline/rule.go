package deadline

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report"
)

const (
	maxCount = 10_000
	maxEvery = 366 * day
)

// Rule names files that must come, and says by when. Its JSON form is stored.
type Rule struct {
	// Name is a glob. Host and Partner are empty for any.
	Name    string `json:"name"`
	Host    string `json:"host,omitempty"`
	Partner string `json:"partner,omitempty"`
	// Count is how many different files must come, and 0 means one.
	Count   int   `json:"count,omitempty"`
	MinSize int64 `json:"minSize,omitempty"`

	// By and From are times of day, such as 06:00. A rule has either By or Every.
	By    string        `json:"by,omitempty"`
	From  string        `json:"from,omitempty"`
	Every time.Duration `json:"every,omitempty"`
	// Warn is how long before a deadline the early warning comes, or 0 for none.
	Warn time.Duration `json:"warn,omitempty"`

	// Zone is empty for this host's. Days is empty for all, and else holds days or ranges such as mon-fri.
	Zone     string   `json:"zone,omitempty"`
	Days     []string `json:"days,omitempty"`
	Holidays []string `json:"holidays,omitempty"`
}

// Validate returns an *option.Error for each key that is wrong.
func (r Rule) Validate() error {
	_, err := newCalendar(r)
	return errors.Join(
		option.Require("name", r.Name != "", "the file's name or a glob, such as 'export-*.csv'"),
		r.checkFiles(), r.checkTimes(), err,
	)
}

func (r Rule) checkFiles() error {
	if _, err := path.Match(r.Name, ""); err != nil {
		return option.Errorf("name", r.Name, "it is no glob: close each [, and put \\ before one that is part of the name")
	}
	if r.Count > maxCount {
		return option.Errorf("count", fmt.Sprint(r.Count), "use %d at most", maxCount)
	}
	return nil
}

func (r Rule) checkTimes() error {
	switch {
	case r.Every == 0:
		return option.Require("by", r.By != "", "a time of day, such as '06:00', or every in its place")
	case r.By != "":
		return option.Errorf("every", "", "a rule has either by or every: drop one")
	case r.From != "":
		return option.Errorf("from", r.From, "it goes with by, not with every")
	case r.Every < time.Second || r.Every > maxEvery:
		return option.Errorf("every", "", "use a time from 1s to 366d")
	case r.Warn >= r.Every:
		return option.Errorf("warn", "", "it must be shorter than every")
	}
	return nil
}

// Key tells rules apart. A rule keeps its key, and so its state, when its count, size, warning,
// from or holidays change.
func (r Rule) Key() string {
	return checksum.Key(r.Name, r.Host, r.Partner, r.By, r.Every.String(), r.Zone, strings.Join(r.Days, ","))
}

// String names the files for people, such as "export-*.csv from branch2".
func (r Rule) String() string {
	if sender := cmp.Or(r.Partner, r.Host); sender != "" {
		return r.Name + " from " + sender
	}
	return r.Name
}

func (r Rule) wanted() int { return max(r.Count, 1) }

// matches reports whether an event is the landing of one of the rule's files.
func (r Rule) matches(e report.Event) bool {
	isFromHost := r.Host == "" || strings.EqualFold(r.Host, e.SourceHost)
	isFromPartner := r.Partner == "" || r.Partner == e.Partner
	if e.Kind != report.FileLanded || !isFromHost || !isFromPartner || sentSize(e) < r.MinSize {
		return false
	}
	return r.matchesEnd(e.TargetName) || (e.TargetFileInfo != nil && r.matchesEnd(filepath.ToSlash(e.TargetFileInfo.Path)))
}

// matchesEnd compares the glob with as many parts at the end of a path as the glob has.
func (r Rule) matchesEnd(name string) bool {
	parts := strings.Split(name, "/")
	first := max(0, len(parts)-1-strings.Count(r.Name, "/"))
	isMatch, _ := path.Match(r.Name, strings.Join(parts[first:], "/")) // Validate has checked the glob
	return isMatch
}

// sentSize is a file's size before any conversion.
func sentSize(e report.Event) int64 {
	if e.SourceFileInfo == nil {
		return 0
	}
	return e.SourceFileInfo.Size
}
