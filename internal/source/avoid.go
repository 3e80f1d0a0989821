package source

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

func isStateFolder(name string) bool { return strings.EqualFold(name, targetname.StateFolder) }

// isUnfinished reports whether Piecewise is still writing a file of this name, on a disk
// or on a file server.
func isUnfinished(name string) bool {
	return durable.IsTemp(name) || (strings.HasPrefix(name, ".piecewise-") && strings.HasSuffix(name, ".part"))
}

// hadoopUnfinished matches the files and folders in which Hadoop's shell, DistCp, MapReduce,
// Spark and Hive keep what they have not yet given its final name.
var hadoopUnfinished = regexp.MustCompile(`\._COPYING_$|^_temporary$|^\.distcp\.tmp\.|^\.(hive|spark)-staging`)

// isUnfinishedInHadoop reports whether a key in HDFS is still some program's to rename.
func isUnfinishedInHadoop(root place, key string) bool {
	return root.features.Leases && hadoopUnfinished.MatchString(path.Base(key))
}

// Avoids reports whether a local folder is one to stay out of.
func (s *Selection) Avoids(folder string) bool {
	if isStateFolder(filepath.Base(folder)) || s.isAvoided(folder) {
		return true
	}
	return s.isQueue(context.Background(), local.New(), filepath.ToSlash(folder))
}

// isQueue reports whether a folder is some job's queue, whose pieces are no files to send.
func (s *Selection) isQueue(ctx context.Context, in store.Store, key string) bool {
	isMarked, _ := store.Exists(ctx, in, path.Join(key, spool.Marker)) // the walk reports a folder that cannot be read
	if !isMarked {
		return false
	}
	s.warnOfQueue(in.URL(key))
	return true
}

func (s *Selection) warnOfQueue(what string) {
	if _, wasLogged := s.loggedQueues.LoadOrStore(what, true); !wasLogged {
		s.options.Log.Warn("skipped " + what + ": it is a queue folder")
	}
}

// avoidsFile reports whether a file is one to avoid. It looks at the disk only if the
// base name fits.
func (s *Selection) avoidsFile(f File) bool {
	isNamesake := func(avoided string) bool { return filepath.Base(avoided) == path.Base(f.Key) }
	return slices.ContainsFunc(s.avoided, isNamesake) && s.hasPath(f) && s.isAvoided(f.Key)
}

func (s *Selection) isAvoided(name string) bool {
	info, err := os.Stat(name)
	return err == nil && slices.ContainsFunc(s.avoided, func(avoided string) bool {
		other, err := os.Stat(avoided)
		return err == nil && os.SameFile(info, other)
	})
}

// bucketQueues remembers, for one walk, which folders of a bucket are queues.
type bucketQueues map[string]bool

// isQueuesOwn reports whether an object in a bucket belongs to a queue. A look into each folder
// would cost requests, so it looks only for an object that is named like a queue's.
func (s *Selection) isQueuesOwn(ctx context.Context, root place, key string, known bucketQueues) (bool, error) {
	folder := path.Dir(key)
	switch name := path.Base(key); {
	case !root.features.NoFolders:
		return false, nil
	case path.Base(folder) == ".receipts" || path.Base(folder) == ".receivers":
		folder = path.Dir(folder)
	case name != spool.Marker && !strings.HasSuffix(name, spool.Suffix):
		return false, nil
	}
	if folder == root.Key && !s.removesFiles() { // a source that is a queue itself may be copied, but not emptied
		return false, nil
	}
	if _, isKnown := known[folder]; !isKnown {
		isMarked, err := store.Exists(ctx, root.store, path.Join(folder, spool.Marker))
		if err != nil {
			return false, err
		}
		known[folder] = isMarked
		if isMarked {
			s.warnOfQueue("the pieces in " + root.store.URL(folder))
		}
	}
	return known[folder], nil
}

// isQueueIn is isQueue for a source in any store with real folders.
func (s *Selection) isQueueIn(ctx context.Context, root place, key string) bool {
	return !root.features.NoFolders && s.isQueue(ctx, root.store, key)
}

// foldersToAvoid returns what tells a walk which folders of a source to stay out of.
func (s *Selection) foldersToAvoid(ctx context.Context, root place) func(key string) bool {
	if root.features.Paths {
		return s.Avoids
	}
	return func(key string) bool {
		isArchive := s.archive != nil && s.archive.SameStore(root.Location) && s.archive.Key == key
		return isStateFolder(path.Base(key)) || isArchive || isUnfinishedInHadoop(root, key) || s.isQueueIn(ctx, root, key)
	}
}
