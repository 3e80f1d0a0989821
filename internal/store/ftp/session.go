package ftp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/textproto"
	"path"
	"slices"
	"strings"

	"github.com/jlaffaye/ftp"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const (
	usualFileMode   = 0o644
	usualFolderMode = 0o755
)

// session is a fileserver.Session. Its exported methods take keys, and the others take
// the server's own paths.
type session struct {
	home   fileserver.Home
	client *ftp.ServerConn
	// control is the client's own connection, for the commands that it will not send.
	control *textproto.Conn
	// listed, unless nil, gets a copy of what the next transfer brings.
	listed *bytes.Buffer
	// Every connection of the session is closed when lifetime ends.
	lifetime context.Context
	end      func()
}

func (s *session) Close() { s.end() }

func (s *session) Ping() error {
	if err := s.lifetime.Err(); err != nil {
		return err
	}
	return fileserver.OnlyLostConnection(s.explain(s.client.NoOp(), nil))
}

// ask sends a command about a path, and returns the words of the expected reply.
func (s *session) ask(command, name string, expected int) (string, error) {
	if err := checkOneLine(name); err != nil {
		return "", err
	}
	var reply string
	err := s.control.PrintfLine("%s %s", command, name)
	if err == nil {
		_, reply, err = s.control.ReadResponse(expected)
	}
	return reply, s.explain(err, fs.ErrNotExist, name)
}

func (s *session) Stat(key string) (store.Object, error) {
	entry, err := s.lookUp(s.home.Path(key))
	if err != nil {
		return store.Object{}, err
	}
	return s.complete(s.home.Path(key), entry)
}

func (s *session) lookUp(name string) (listEntry, error) {
	entry, err := s.askAbout(name)
	isClear := err == nil || fileserver.IsMissingOrHidden(err) || errors.Is(err, remote.ErrConnection)
	if isClear || name == path.Dir(name) {
		return entry, err
	}
	// The server lacks the command, or its answer may as well mean "busy" as "missing".
	entries, unreadable, listErr := s.entries(path.Dir(name))
	index := slices.IndexFunc(entries, func(entry listEntry) bool { return entry.name == path.Base(name) })
	switch {
	case listErr != nil:
		return entry, listErr
	case index < 0 && len(unreadable) == 0:
		return entry, fileserver.ErrNoSuchFile
	case index < 0 || entries[index].mode == fs.ModeSymlink:
		return entry, err
	}
	return entries[index], nil
}

// askAbout describes one path. MLST may not follow a symlink, so for one it turns to CWD and SIZE.
func (s *session) askAbout(name string) (listEntry, error) {
	if s.client.IsTimePreciseInList() {
		reply, err := s.ask("MLST", name, ftp.StatusRequestedFileActionOK)
		if err != nil {
			return listEntry{}, err
		}
		for line := range strings.SplitSeq(reply, "\n") {
			if entry, isEntry := parseLine(strings.TrimLeft(line, " ")); isEntry && entry.mode != fs.ModeSymlink {
				return entry, nil
			}
		}
	}
	if s.client.ChangeDir(name) == nil {
		return listEntry{mode: fs.ModeDir}, nil
	}
	size, err := s.size(name)
	return listEntry{size: size}, err
}

func (s *session) size(name string) (int64, error) {
	size, err := s.client.FileSize(name)
	return size, s.explain(err, fs.ErrNotExist, name)
}

// complete asks for what an entry leaves out. A file whose time is refused has none.
func (s *session) complete(name string, entry listEntry) (store.Object, error) {
	if !entry.mode.IsRegular() {
		return store.Object{Mode: entry.mode, ModTime: entry.modified}, nil
	}
	if entry.modified.IsZero() {
		reply, err := s.ask("MDTM", name, ftp.StatusFile) // servers have it without saying so
		if errors.Is(err, remote.ErrConnection) {
			return store.Object{}, err
		}
		if err == nil {
			entry.modified = parseTime(reply)
		}
	}
	var err error
	if entry.size == unknownSize {
		entry.size, err = s.size(name)
	}
	return fileserver.FileObject(entry.size, entry.modified), err
}

// entries lists a folder. It changes into it first, since servers read patterns and options
// in an argument of LIST.
func (s *session) entries(folder string) (entries []listEntry, unreadable []string, err error) {
	if err := s.client.ChangeDir(folder); err != nil {
		if _, lookErr := s.lookUp(folder); lookErr != nil {
			return nil, nil, lookErr
		}
		return nil, nil, s.explain(err, fs.ErrPermission, folder)
	}
	// The client's own entries leave out, in silence, each line that it cannot parse.
	s.listed = &bytes.Buffer{}
	defer func() { s.listed = nil }()
	_, err = s.client.List("")
	if err != nil {
		return nil, nil, fileserver.UnsupportedAsDenied(s.explain(err, fs.ErrPermission, folder))
	}
	entries, unreadable = parseListing(s.listed.String())
	return entries, unreadable, nil
}

func (s *session) List(folder string) (fileserver.Listing, error) {
	entries, unreadable, err := s.entries(s.home.Path(folder))
	found := fileserver.Listing{Unreadable: unreadable}
	for _, entry := range entries {
		object, err := s.complete(path.Join(s.home.Path(folder), entry.name), entry)
		if errors.Is(err, remote.ErrConnection) {
			return fileserver.Listing{}, err
		}
		if err != nil {
			found.Unreadable = append(found.Unreadable, entry.name)
			continue
		}
		object.Key = entry.name
		found.Entries = append(found.Entries, object)
	}
	return found, err
}

func (s *session) Names(folder string) (names []string, err error) {
	entries, _, err := s.entries(s.home.Path(folder))
	for _, entry := range entries {
		names = append(names, entry.name)
	}
	return names, err
}

func (s *session) Resolve(folder string) (string, error) {
	if err := s.client.ChangeDir(s.home.Path(folder)); err != nil {
		return "", s.explain(err, fs.ErrPermission, s.home.Path(folder))
	}
	resolved, err := s.client.CurrentDir()
	return resolved, s.explain(err, nil)
}

func (s *session) Read(key string, offset, _ int64) (io.ReadCloser, error) {
	stream, err := s.client.RetrFrom(s.home.Path(key), uint64(offset))
	if err != nil {
		return nil, s.explain(err, fs.ErrPermission, s.home.Path(key))
	}
	return remote.Explained(stream, stream, func(err error) error { return s.explain(err, nil) }), nil
}

func (s *session) Write(key string, content io.Reader, size int64, options store.PutOptions) error {
	if err := s.client.Stor(s.home.Path(key), content); err != nil {
		return s.explain(err, fs.ErrPermission, s.home.Path(key))
	}
	// To an FTP server a broken upload looks like a finished one.
	if stored, err := s.client.FileSize(s.home.Path(key)); err == nil && stored != size {
		return remote.Mark(nil, "the server kept %d of %d bytes", stored, size)
	}
	if !options.ModTime.IsZero() {
		_ = s.client.SetTime(s.home.Path(key), options.ModTime) // not every server can
	}
	if options.Mode == nil {
		return nil
	}
	return s.narrow(s.home.Path(key), usualFileMode, *options.Mode)
}

// narrow takes from a new file or folder the rights that limit lacks, if the server can.
// FTP has no modes of its own, and no way to ask for a server's default.
func (s *session) narrow(name string, usual, limit fs.FileMode) error {
	if usual&^limit&0o077 == 0 {
		return nil
	}
	_, err := s.ask(fmt.Sprintf("SITE CHMOD %03o", usual&limit), name, ftp.StatusCommandOK)
	return fileserver.OnlyLostConnection(err)
}

func (s *session) Rename(from, to string, _ bool) error {
	return s.explain(s.client.Rename(s.home.Path(from), s.home.Path(to)), nil, s.home.Path(from), s.home.Path(to))
}

func (s *session) Remove(key string) error {
	return s.explain(s.client.Delete(s.home.Path(key)), fs.ErrPermission, s.home.Path(key))
}

func (s *session) MakeFolder(key string, limit fs.FileMode) error {
	if err := s.client.MakeDir(s.home.Path(key)); err != nil {
		return s.explain(err, fileserver.ErrUnexplained, s.home.Path(key))
	}
	return s.narrow(s.home.Path(key), usualFolderMode, limit)
}
