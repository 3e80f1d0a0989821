//go:build linux

package crash_test

import (
	"errors"
	"testing"
)

// mutation is a fault that a trial must catch. It replaces text that occurs once in a
// file. In with, SAME is that text, and MUTANT holds if this mutation was picked.
type mutation struct {
	name, file, text, with string
	// caughtBy must also run, and pass, in a test without a mutation.
	caughtBy trial
}

// withoutIt takes out a call that returns an error.
const withoutIt = "func() error { if MUTANT { return nil }; return SAME }()"

// mutations can be appended to by any file's init.
var mutations []mutation

func TestEachMutantIsCaught(t *testing.T) {
	t.Parallel()
	overlayBuild(t)
	for _, m := range mutations {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.isOverlaid = true
			r.mutation = m.name
			err := m.caughtBy(r)
			if !errors.Is(err, errPowerLoss) {
				t.Fatalf("want a fault after a power loss, got %v", err)
			}
			t.Logf("in recovery %d: %.600v", r.recoveries, err)
		})
	}
}

// The receiver's syncs.
func init() {
	simple, deep := receptions["rename"].losePower, receptions["in order"].losePower
	setAside := receptions["set aside"].losePower
	mutations = append(mutations, []mutation{
		{"staged data", "aggregator/commit.go", "durable.SyncFiles(durable.Paths{}, written)", withoutIt, deep},
		{"staged names", "aggregator/commit.go", "durable.SyncFolder(a.stagingFolder())", withoutIt, deep},
		{"times and modes", "aggregator/attributes.go", "durable.SyncFiles(durable.Paths{}, paths)", withoutIt, deep},
		{"the marker", "aggregator/attributes.go", "durable.SyncFolder(a.stagingFolder())", withoutIt, simple},
		{"the target's folders", "aggregator/move.go", "durable.SyncFolders(m.target.syncer(), slices.Collect(maps.Keys(folders))...)", withoutIt, simple},
		{"the folders above those", "aggregator/move.go", "durable.SyncFolders(t.syncer(), slices.Collect(maps.Keys(above))...)", withoutIt, landOnUnsyncedCopy},
		{"an identical file", "aggregator/move.go", "durable.SyncFiles(m.target.syncer(), identical)", withoutIt, landOnUnsyncedCopy},
		{"an append", "aggregator/append.go", "grown.Sync()", withoutIt, receptions["append of a new end"].losePower},
		{"a rewritten file", "aggregator/file.go", "dst.Sync()", withoutIt, receptions["converted over SFTP"].losePower},
		{"rejected data", "aggregator/rejected.go", "durable.SyncFiles(durable.Paths{}, paths)", withoutIt, setAside},
		{"rejected names", "aggregator/rejected.go", "durable.SyncFolder(r.folder)", withoutIt, setAside},
		{
			"an export before its data is cut off", "aggregator/export.go", "uncut = 0", "SAME; if MUTANT { return file.Truncate(undone) }",
			receptions["dismissed"].losePower,
		},
		{"events", "internal/report/sink.go", "durable.SyncIfPossible(file)", withoutIt, simple},
		{"the name of the event log", "internal/report/sink.go", "durable.SyncFolder(filepath.Dir(path))", withoutIt, simple},
		{"an upload", "internal/store/sftp/session.go", "file.Sync()", withoutIt, landOverSFTP},
		{
			"pieces are acknowledged early", "internal/receive/session.go", "func (s *session) commit(ctx context.Context) error {",
			"SAME if MUTANT { _ = s.consumer.Ack(ctx) };", simple,
		},
	}...)
}

// The sender's syncs, and those of the queue folder.
func init() {
	deleting, archiving := dispatches["delete"].losePower, dispatches["archive"]
	mutations = append(mutations, []mutation{
		{"queued data", "queue/folder/commit.go", "durable.SyncFiles(p.root, temps)", withoutIt, deleting},
		{"queued names", "queue/folder/commit.go", "durable.SyncFolders(p.root, p.folder())", withoutIt, deleting},
		{"a new queue folder", "queue/folder/mount.go", `durable.SyncFolder(filepath.Join(a.path, ".."))`, withoutIt, deleting},
		{"a new folder of receipts", "queue/folder/mount.go", `durable.SyncFolders(m.root, ".")`, withoutIt, keepReceipts},
		{"a deletion", "internal/store/local/local.go", "durable.SyncFolder(filepath.Dir(object.Key))", withoutIt, deleting},
		{
			"a move to the archive", "internal/store/local/local.go", "durable.SyncFolders(durable.Paths{}, filepath.Dir(key), filepath.Dir(object.Key))", withoutIt,
			archiving.losePower,
		},
		{"the deletion of a symlink", "internal/source/links.go", "durable.SyncFolder(path.Dir(link))", withoutIt, removeSymlink},
		{"what a killed sender removed", "internal/send/dispose/recover.go", "durable.SyncFolder(folder)", withoutIt, dispatches["delete"].killedBefore("fsync in", "fsync sub")},
	}...)
}

// The syncs that both ends share.
func init() {
	receiving, copying := receptions["rename"], dispatches["archive elsewhere"].losePower
	mutations = append(mutations, []mutation{
		{"every file", "internal/disk/durable/sync.go", "(*os.File).Sync", "func(file *os.File) error { if MUTANT { return nil }; return SAME(file) }", receiving.losePower},
		{"every folder", "internal/disk/durable/sync.go", "syncAll(in, names, os.O_RDONLY, SyncIfPossible)", withoutIt, receiving.losePower},
		{"every single folder", "internal/disk/durable/sync.go", "SyncFolders(Paths{}, path)", withoutIt, receiving.losePower},
		{"all that may have no sync", "internal/disk/durable/sync.go", "file.Sync()", withoutIt, receiving.losePower},
		{"a folder that was made", "internal/disk/durable/sync.go", "SyncFolder(parent)", withoutIt, copying},
		{"a folder that was found", "internal/disk/durable/sync.go", `SyncFolder(filepath.Join(path, ".."))`, withoutIt, dispatches["archive"].killedBefore("fsync source")},
		{"the whole disk", "internal/disk/durable/system_linux.go", "unix.Syncfs(int(file.Fd()))", withoutIt, receptions["many files"].losePower},
		{"a written file", "internal/disk/durable/write.go", "file.Sync()", withoutIt, copying},
		{"a written file's name", "internal/disk/durable/write.go", "SyncFolder(folder)", withoutIt, copying},
		{
			"the databases", "internal/disk/sqlite/sqlite.go", `const settings = "PRAGMA page_size=16384; PRAGMA synchronous=FULL;`,
			`if MUTANT { defer db.script("PRAGMA synchronous=OFF") }; SAME`, receiving.losePower,
		},
		{
			"a killed run's last commit", "internal/disk/sqlite/sqlite.go", `durable.SyncFiles(durable.Paths{}, []string{path + "-wal"})`, withoutIt,
			receiving.killedBefore("fsync ledger.db-wal"),
		},
	}...)
}
