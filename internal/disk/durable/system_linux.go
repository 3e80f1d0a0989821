package durable

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

func fileSystem(file *os.File) uint32 {
	var info unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &info) != nil {
		return 0
	}
	return uint32(info.Type)
}

// isLocalDisk reports whether a file is on a file system where syncfs is as good as fsync
// and direct I/O is fast. On shares and FUSE neither holds.
func isLocalDisk(file *os.File) bool {
	kind := fileSystem(file)
	return kind == unix.EXT4_SUPER_MAGIC || kind == unix.XFS_SUPER_MAGIC || kind == unix.BTRFS_SUPER_MAGIC
}

// syncfsReportsErrors holds from Linux 5.8. Before that, syncfs succeeds although a write failed.
var syncfsReportsErrors = sync.OnceValue(func() bool {
	var system unix.Utsname
	if unix.Uname(&system) != nil {
		return false
	}
	var major, minor int
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor) // an odd release counts as old
	return major > 5 || (major == 5 && minor >= 8)
})

func syncWholeDisk(file *os.File) error {
	if !syncfsReportsErrors() || !isLocalDisk(file) {
		return errors.ErrUnsupported
	}
	if err := unix.Syncfs(int(file.Fd())); err != nil {
		return &os.PathError{Op: "syncfs", Path: file.Name(), Err: err}
	}
	// Without a journal, syncfs writes the last metadata after it flushed the disk's cache.
	return file.Sync()
}

func setDirect(file *os.File, on bool) bool {
	flags := 0
	if on {
		if !isLocalDisk(file) {
			return false
		}
		flags = unix.O_DIRECT
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
	return err == nil
}

func adviseHugePages(buffer []byte) {
	_ = unix.Madvise(buffer, unix.MADV_HUGEPAGE) // small pages work too
}

func readOnce(file *os.File, buffer []byte) (int, error) {
	return unix.Pread(int(file.Fd()), buffer, 0)
}

func renameAt(fromFolder *os.File, from string, toFolder *os.File, to string, exclusive bool) error {
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		if exclusive {
			err = unix.Renameat2(descriptor(fromFolder), from, descriptor(toFolder), to, unix.RENAME_NOREPLACE)
		} else {
			err = unix.Renameat(descriptor(fromFolder), from, descriptor(toFolder), to)
		}
	}
	if err != nil {
		return &os.PathError{Op: "rename to", Path: pathIn(toFolder, to), Err: err}
	}
	return nil
}

func descriptor(folder *os.File) int {
	if folder == nil {
		return unix.AT_FDCWD
	}
	return int(folder.Fd())
}

// unshared are the file systems that no other host writes to.
var unshared = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC,
	unix.OVERLAYFS_SUPER_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, zfsMagic,
}

const zfsMagic = 0x2fc12fc1

// AskForWriters asks the kernel whether a process has the file open for writing: it
// grants no read lease then. It answers only the file's owner, or a holder of CAP_LEASE.
func AskForWriters(file *os.File) Writers {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing releases it too
	}
	kind := fileSystem(file)
	isUnshared := slices.Contains(unshared, kind)
	refusesOnlyForWriters := isUnshared || kind == unix.FUSE_SUPER_MAGIC // NFS and SMB have other reasons too
	switch {
	case err == nil && isUnshared:
		return NoWriter
	case errors.Is(err, unix.EAGAIN) && refusesOnlyForWriters:
		return HasWriter
	}
	return WritersUnknown
}

// HasHoles reports whether a file is known to have stretches that were never written.
func HasHoles(path string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	firstHole, err := file.Seek(0, unix.SEEK_HOLE)
	return err == nil && firstHole < size
}

// Free gives back the space of a stretch of a file, where the disk can. It then reads as zeros.
func Free(file *os.File, offset, size int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size) // else it goes with the file
}
