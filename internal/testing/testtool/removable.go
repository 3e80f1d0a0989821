package testtool

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FileSystem is a format for a RemovableDisk.
type FileSystem string

// The formats.
const (
	Ext4  FileSystem = "ext4"
	ExFAT FileSystem = "exfat"
)

// RemovableDisk is a disk image that a test mounts and unmounts, as an operator would.
type RemovableDisk struct {
	t          testing.TB
	image      string
	fileSystem FileSystem
	// device and mountPoint are set while it is mounted.
	device, mountPoint string
}

// NewRemovableDisk returns a blank disk that is not mounted.
func NewRemovableDisk(t testing.TB, fileSystem FileSystem, size int64) *RemovableDisk {
	t.Helper()
	SkipIfShort(t, "root")
	d := &RemovableDisk{t: t, image: filepath.Join(t.TempDir(), "image"), fileSystem: fileSystem}
	WriteFile(t, d.image, "")
	if err := os.Truncate(d.image, size); err != nil {
		t.Fatal(err)
	}
	if fileSystem == ExFAT {
		Tool(t, "exfat")
		asRoot(t, "/usr/sbin/mkfs.exfat", d.image)
	} else {
		owner := fmt.Sprintf("root_owner=%d:%d", os.Getuid(), os.Getgid())
		asRoot(t, "/usr/sbin/mkfs.ext4", "-q", "-m", "0", "-b", "4096", "-i", "4096", "-O", "^has_journal", "-E", owner, d.image)
	}
	t.Cleanup(func() {
		if d.mountPoint != "" {
			d.unmount("--lazy")
		}
	})
	return d
}

// Mount mounts the disk on an existing folder. An option of "ro" write-protects it.
func (d *RemovableDisk) Mount(folder string, options ...string) {
	d.t.Helper()
	d.device = asRoot(d.t, "losetup", "--find", "--show", d.image)
	mount := "mount"
	if d.fileSystem == ExFAT {
		mount = "/usr/sbin/mount.exfat-fuse"
		options = append(options, fmt.Sprint("uid=", os.Getuid()))
	}
	asRoot(d.t, mount, "-o", strings.Join(append(options, "noatime"), ","), d.device, folder)
	d.mountPoint = folder
}

// Unmount fails the test if a program goes on holding the disk for some seconds.
func (d *RemovableDisk) Unmount() {
	d.t.Helper()
	d.unmount("")
}

func (d *RemovableDisk) unmount(flag string) {
	d.t.Helper()
	const script = `for try in $(seq 100); do umount $0 "$1" && exec losetup --detach "$2"; sleep 0.1; done; exit 1`
	asRoot(d.t, "sh", "-c", script, flag, d.mountPoint, d.device)
	d.mountPoint = ""
}
