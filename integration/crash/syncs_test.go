//go:build linux

package crash_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// exemption says why no trial can tell that a sync is missing. Its text occurs once in its file.
type exemption struct{ file, text, reason string }

const onServer = "The file server syncs its own disk, which lies outside the file system that these trials cut off."

// exemptions can be appended to by any file's init.
var exemptions = []exemption{
	{
		"aggregator/move.go", "durable.SyncFolder(m.stagingFolder())",
		"The sync of the target's folder has saved the rename. A staged name that came back would be removed at the next start.",
	},
	{
		"aggregator/recover.go", "durable.SyncFolders(durable.Paths{}, a.stagingFolder(), a.state, a.target.path)",
		"Opening has just synced the root and the state folder, and the ledger relies on no staged name that was not synced before its commit.",
	},
	{
		"aggregator/audit.go", "file.Sync()",
		"It follows a truncation. If that is undone, the next start cuts the file to the size in the ledger again.",
	},
	{
		"internal/receive/room.go", "probe.Sync()",
		"The probe is thrown away. Its sync makes a disk that allocates late say that it is full, which faultfs says at the write.",
	},
	{
		"internal/disk/durable/system_linux.go", "file.Sync()",
		"It empties the drive's own cache after syncfs on a disk without a journal. That lies below what FUSE sees.",
	},
	{
		"internal/operator/operator.go", "durable.SyncFolder(filepath.Dir(r.Path))",
		"A request that came back would be done again, which changes nothing, or be a pause that status shows.",
	},
	{
		"internal/store/hdfs/write.go", "file.Sync()",
		"The data node syncs its own disk, which lies outside the file system that these trials cut off.",
	},
	{"internal/store/fileserver/spooler.go", "err := syncer.SyncFolder(folder)", onServer},
	{"internal/store/fileserver/spooler.go", "OnlyLostConnection(syncer.SyncFolder(folder))", onServer},
	{"internal/store/sftp/session.go", "folder.Sync()", onServer},
	{"internal/disk/sqlite/sqlite.go", "PRAGMA fullfsync=ON", "It has an effect only on macOS, where no fault test runs."},
	{
		"internal/disk/sqlite/sqlite.go", "durable.SyncFolder(filepath.Dir(db.path))",
		"SQLite syncs the folder too, with the first commit of each connection, but ignores an error there.",
	},
	{
		"internal/disk/sqlite/sqlite.go", "durable.SyncFolder(filepath.Dir(path))",
		"Before either agent lets go of anything, it has made a commit of its own or synced its state folder, which saves the log's name.",
	},
}

func TestEverySyncHasAMutantOrAReason(t *testing.T) {
	t.Parallel()
	var accounted []excerpt
	for _, m := range mutations {
		accounted = append(accounted, excerpt{m.file, m.text})
	}
	for _, e := range exemptions {
		accounted = append(accounted, excerpt{e.file, e.text})
	}
	syncs := findSyncs(t)
	for i, e := range accounted {
		start, err := e.find()
		must(t, err)
		count := len(syncs)
		syncs = slices.DeleteFunc(syncs, func(at token.Position) bool {
			return at.Filename == e.file && start <= at.Offset && at.Offset < start+len(e.text)
		})
		covered := count - len(syncs)
		if isExemption := i >= len(mutations); covered > 1 || (isExemption && covered == 0) {
			t.Errorf("%q in %s has %d syncs of its own, want one", e.text, e.file, covered)
		}
	}
	for _, at := range syncs {
		t.Errorf("%s: add a mutation that takes this sync out, or an exemption that says why no trial can catch that", at)
	}
}

// findSyncs parses the product's source, for every platform. File names are relative to the checkout.
func findSyncs(t *testing.T) (syncs []token.Position) {
	positions := token.NewFileSet()
	must(t, filepath.WalkDir(testtool.Checkout(), func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, testtool.Checkout()+"/")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == "internal/testing/faultfs" || entry.Name() == "testdata" || name == ".git"):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(positions, name, testtool.ReadFile(t, path), parser.SkipObjectResolution)
		if err != nil {
			return fmt.Errorf("looking for syncs: %w", err)
		}
		for _, at := range syncsIn(file) {
			syncs = append(syncs, positions.Position(at))
		}
		return nil
	}))
	return syncs
}

var (
	syncName   = regexp.MustCompile(`^(Sync\w*|Fsync|Fdatasync|Msync|FlushFileBuffers|O_D?SYNC|F_FULLFSYNC)$`)
	syncPragma = regexp.MustCompile(`(?i)(pragma[ =]synchronous|pragma[ =]fullfsync)`)
)

// syncsIn finds each use of a name that syncs, be it called or passed on, and each setting that makes SQLite sync.
func syncsIn(file *ast.File) (found []token.Pos) {
	passed := map[*ast.Ident]bool{}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			passed[node.Name] = true
		case *ast.Field:
			for _, name := range node.Names {
				passed[name] = true
			}
		case *ast.SelectorExpr:
			passed[node.Sel] = isAggregator(file, node.X)
		case *ast.Ident:
			if syncName.MatchString(node.Name) && !passed[node] {
				found = append(found, node.Pos())
			}
		case *ast.BasicLit:
			for _, match := range syncPragma.FindAllStringIndex(node.Value, -1) {
				found = append(found, node.Pos()+token.Pos(match[0]))
			}
		}
		return true
	})
	return found
}

// isAggregator spares Aggregator.Sync, which is a commit. The syncs that it makes are found where they are.
func isAggregator(file *ast.File, value ast.Expr) bool {
	name := types.ExprString(value)
	return strings.HasSuffix(name, ".aggregator") || (name == "a" && file.Name.Name == "aggregator")
}
