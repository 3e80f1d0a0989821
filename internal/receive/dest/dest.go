// Package dest has the places where a receiver's files land: a folder on this host, or one
// in a store. The package rows has tables.
package dest

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// Place is where verified files end up.
type Place interface {
	// Destination returns nil for a folder on this host, where the aggregator lands files itself.
	Destination() aggregator.Destination
	// Locate returns the absolute path or the URL of what has landed under a name.
	Locate(name string) string
	// Check fails if the place cannot be reached.
	Check(context.Context) error
	Close() error
}

// Ordered is a Place where the last file may win, so that none is to overtake another.
type Ordered interface {
	NeedsOrder() bool
}

// Folder is the absolute path of a folder on this host.
type Folder string

// Destination implements Place.
func (Folder) Destination() aggregator.Destination { return nil }

// Locate implements Place.
func (f Folder) Locate(name string) string { return filepath.Join(string(f), name) }

// Check implements Place. The aggregator makes a folder that is missing.
func (Folder) Check(context.Context) error { return nil }

// Close implements Place.
func (Folder) Close() error { return nil }

// StateRoot returns the folder whose .piecewise holds the ledger of a receiver.
func StateRoot(into, state string) string {
	if !locate.IsURL(into) {
		return into
	}
	// A database has no store driver, and neither a password nor an option makes it another.
	identity, _, _ := strings.Cut(redact.URLs(into), "?")
	if location, err := locate.Parse(into); err == nil {
		identity = location.String()
	}
	return filepath.Join(state, "receivers", checksum.Key(identity))
}
