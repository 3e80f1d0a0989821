package table

import (
	"regexp"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/frompath"
)

var markerName = regexp.MustCompile(`^(_SUCCESS|_(common_)?metadata|_(started|committed)_(vacuum)?[0-9]+|\..+\.crc|.*_\$folder\$)$`)

// IsMarker reports whether a file is one that Spark or Hadoop leave beside their data, and has no rows.
func IsMarker(path string) bool { return markerName.MatchString(frompath.BaseName(path)) }

// IsUncommitted reports whether a file is the output of a Spark or Hadoop job that has not finished.
func IsUncommitted(path string) bool { return slices.Contains(frompath.Folders(path), "_temporary") }
