// Package hadoop holds what the two drivers of HDFS share: its rules for names and modes,
// its errors, the search for the active name node, and Kerberos.
package hadoop

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// HDFS leaves the umask to its clients. These are the modes that Hadoop's own give.
const (
	usualFileMode   fs.FileMode = 0o644
	usualFolderMode fs.FileMode = 0o755
)

// Protocol describes HDFS to package fileserver.
func Protocol(dial fileserver.Dial) fileserver.Protocol {
	return fileserver.Protocol{Dial: dial, CheckKey: checkKey, CheckNewKey: checkNewKey, AlwaysRenames: true, ExactVersions: true}
}

func checkKey(key string) error {
	switch {
	case !utf8.ValidString(key):
		return remote.Mark(fs.ErrInvalid, "HDFS takes only names in UTF-8")
	case strings.Contains(key, ":"):
		return remote.Mark(fs.ErrInvalid, "HDFS takes no colon in a name")
	}
	return nil
}

func checkNewKey(key string) error {
	if slices.Contains(strings.Split(key, "/"), ".snapshot") || strings.HasPrefix(key+"/", "/.reserved/") {
		return remote.Mark(fs.ErrInvalid, "HDFS keeps the names .snapshot and /.reserved for itself")
	}
	return nil
}

// User returns the name to act under where the cluster has no Kerberos.
func User(address remote.Address) (string, error) {
	if name := cmp.Or(address.User, os.Getenv("HADOOP_USER_NAME")); name != "" {
		return name, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("put a user in the URL, since this account's name is not known: %w", remote.Unclassified(err))
	}
	return current.Username[strings.LastIndex(current.Username, `\`)+1:], nil // Windows puts a domain first
}

// HomeOf returns the folder of a user, or of a Kerberos principal.
func HomeOf(principal string) fileserver.Home {
	name, _, _ := strings.Cut(principal, "/")
	return fileserver.Home("/user/" + name)
}

// Status is what a name node says of a file or a folder.
type Status struct {
	Name         string
	ID           uint64 // new for each file that is created
	Size         int64
	ModTime      time.Time
	Mode         fs.FileMode
	Owner, Group string
}

// Object returns the status with its name as the key.
func (s Status) Object() store.Object {
	return store.Object{
		Key: s.Name, Size: s.Size, ModTime: s.ModTime, Mode: s.Mode, Owner: s.Owner, Group: s.Group,
		Version: fmt.Sprintf("%d:%d@%d", s.ID, s.Size, s.ModTime.UnixMilli()),
	}
}

// Stat describes a key by calling stat. HDFS denies a look below a file, where there is nothing to hide.
func Stat(key string, stat func(key string) (store.Object, error)) (store.Object, error) {
	object, err := stat(key)
	if !errors.Is(err, fs.ErrPermission) || errors.Is(err, remote.ErrConnection) || key == "/" {
		return object, err
	}
	above, aboveErr := Stat(path.Dir(key), stat)
	if errors.Is(aboveErr, fs.ErrNotExist) || (aboveErr == nil && above.Mode.IsRegular()) {
		return object, fileserver.ErrNoSuchFile
	}
	return object, err
}

// FolderMode returns the mode of a new folder.
func FolderMode(limit fs.FileMode) fs.FileMode { return usualFolderMode & limit }

// File is the steps of writing a new file.
type File struct {
	Create     func(mode fs.FileMode) error
	SetModTime func(milliseconds int64) error
	SetMode    func(mode fs.FileMode) error
}

// Write takes the steps. A read-only file becomes so last, since setting its time takes
// the right to write.
func (f File) Write(options store.PutOptions) error {
	mode := usualFileMode
	if options.Mode != nil {
		mode = options.Mode.Perm()
	}
	writable := mode | 0o600
	if err := f.Create(writable); err != nil {
		return err
	}
	if milliseconds := options.ModTime.UnixMilli(); milliseconds > 0 { // HDFS has no time before 1970
		if err := f.SetModTime(milliseconds); err != nil {
			return err
		}
	}
	if mode == writable {
		return nil
	}
	return f.SetMode(mode)
}

// Names returns the names in a listing. HDFS has no cheaper way to them.
func Names(listing fileserver.Listing, err error) (names []string, _ error) {
	for _, entry := range listing.Entries {
		names = append(names, entry.Key)
	}
	return names, err
}
