//go:build unix

package local

import (
	"io/fs"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/piecewise-mft/piecewise/internal/disk/filechange"
)

const (
	nonBlocking    = syscall.O_NONBLOCK
	errCrossDevice = syscall.EXDEV
)

// Version returns a text that changes whenever a file's content may have. It includes
// the change time and the inode, which show a file that was replaced by another of the
// same size and modification time.
func Version(info fs.FileInfo) string {
	system := info.Sys().(*syscall.Stat_t)
	text := make([]byte, 0, 80)
	for _, number := range []int64{info.Size(), info.ModTime().UnixNano(), filechange.Time(info).UnixNano()} {
		text = append(strconv.AppendInt(text, number, 10), ':')
	}
	return string(strconv.AppendUint(text, system.Ino, 10))
}

// withoutChangeTime cuts the change time out of a version. A chmod or another hard link
// changes nothing else.
func withoutChangeTime(version string) string {
	inode := strings.LastIndexByte(version, ':') + 1
	changed := strings.LastIndexByte(version[:max(inode-1, 0)], ':') + 1
	return version[:changed] + version[inode:]
}

func owners(info fs.FileInfo) (owner, group string) {
	system := info.Sys().(*syscall.Stat_t)
	return users.name(system.Uid), groups.name(system.Gid)
}

// nameCache spares a read of the user database for every file.
type nameCache struct {
	known  sync.Map
	lookUp func(id string) string
}

func (c *nameCache) name(id uint32) string {
	name, found := c.known.Load(id)
	if !found {
		name = c.lookUp(strconv.FormatUint(uint64(id), 10))
		c.known.Store(id, name)
	}
	return name.(string)
}

var users = nameCache{lookUp: func(id string) string {
	if found, err := user.LookupId(id); err == nil {
		return found.Username
	}
	return id
}}

var groups = nameCache{lookUp: func(id string) string {
	if found, err := user.LookupGroupId(id); err == nil {
		return found.Name
	}
	return id
}}
