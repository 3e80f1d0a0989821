package instore

import (
	"io/fs"

	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/message"
)

// In a bucket, the bucket decides who may read. On a server the files have modes.
const (
	ownFolder    fs.FileMode = 0o700
	sharedFolder fs.FileMode = 0o770 | fs.ModeSetgid

	ownFile    fs.FileMode = 0o600
	groupRead  fs.FileMode = 0o040
	groupWrite fs.FileMode = 0o020
	allRead    fs.FileMode = 0o044
)

// isSharedFolder reports whether a folder was set up for two accounts: its group may write to
// it, and new files get that group. In HDFS, the one store with leases, they always do.
func isSharedFolder(mode fs.FileMode, features store.Features) bool {
	passesOnItsGroup := mode&fs.ModeSetgid != 0 || features.Leases
	return mode&groupWrite != 0 && passesOnItsGroup
}

// pieceMode opens a piece to all only if its source is. The source's group means nothing on another host.
func (l *link) pieceMode(piece *message.Piece) fs.FileMode {
	if provenance.Limit(piece)&allRead == allRead {
		return ownFile | allRead
	}
	return l.fileMode()
}

func (l *link) fileMode() fs.FileMode {
	if l.isShared {
		return ownFile | groupRead
	}
	return ownFile
}

// markerMode lets a receiver on the server itself lock the marker.
func (l *link) markerMode() fs.FileMode {
	if l.isShared {
		return ownFile | allRead | groupWrite
	}
	return ownFile | allRead
}

func (l *link) folderMode() fs.FileMode {
	if l.isShared {
		return sharedFolder
	}
	return ownFolder
}
