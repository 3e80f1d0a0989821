package testtool

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// asRoot runs a command that needs root, and returns its output.
func asRoot(t testing.TB, argv ...string) string {
	t.Helper()
	if os.Geteuid() != 0 {
		argv = append([]string{"sudo"}, argv...)
	}
	output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, output)
	}
	return strings.TrimSpace(string(output))
}

// MountSmallDisk mounts a disk of a size such as "8m" on a new folder, until the test ends.
func MountSmallDisk(t testing.TB, folder, size string) (resize func(size string)) {
	t.Helper()
	SkipIfShort(t, "root")
	if err := os.Mkdir(folder, 0o777); err != nil {
		t.Fatal(err)
	}
	asRoot(t, "mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", folder)
	t.Cleanup(func() { asRoot(t, "umount", "--lazy", folder) })
	return func(size string) { asRoot(t, "mount", "-o", "remount,size="+size, folder) }
}

// MountExFAT mounts an exFAT disk on a new folder, until the test ends. Such a disk
// ignores letter case and forbids some names.
func MountExFAT(t testing.TB, folder string) {
	t.Helper()
	Tool(t, "exfat")
	image := folder + ".image"
	WriteFile(t, image, "")
	if err := errors.Join(os.Truncate(image, 32<<20), os.Mkdir(folder, 0o777)); err != nil {
		t.Fatal(err)
	}
	asRoot(t, "/usr/sbin/mkfs.exfat", image)
	device := asRoot(t, "losetup", "--find", "--show", image)
	t.Cleanup(func() { asRoot(t, "losetup", "--detach", device) })
	asRoot(t, "/usr/sbin/mount.exfat-fuse", "-o", fmt.Sprint("uid=", os.Getuid()), device, folder)
	t.Cleanup(func() { asRoot(t, "umount", "--lazy", folder) })
}
