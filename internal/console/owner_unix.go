//go:build unix

package console

import (
	"os"
	"path/filepath"
	"syscall"
)

// giveToOwnerOfFolder keeps a token that root has made from shutting out the agent's user.
func giveToOwnerOfFolder(path string) {
	if info, err := os.Stat(filepath.Dir(path)); err == nil && os.Geteuid() == 0 {
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // shares refuse it
	}
}
