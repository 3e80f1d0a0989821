package fileserver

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
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const (
	usualFileMode   = 0o644
	usualFolderMode = 0o755
)

// ftpSession takes keys in the methods of session, and the server's own paths in the others.
type ftpSession struct {
	homeFolder
	client *ftp.ServerConn
	// control is the client's own connection, for the commands that it will not send.
	control *textproto.Conn
	// listed, unless nil, gets a copy of what the next transfer brings.
	listed *bytes.Buffer
	// Every connection of the session is closed when lifetime ends.
	lifetime context.Context
	cut      func()
}

func (s *ftpSession) close() { s.cut() }

func (s *ftpSession) ping() error {
	if err := s.lifetime.Err(); err != nil {
		return err
	}
	return lostConnection(s.explain(s.client.NoOp(), nil))
}

// ask sends a command about a path, and returns the words of the expected reply.
func (s *ftpSession) ask(command, name string, expected int) (string, error) {
	if strings.ContainsAny(name, "\r\n") {
		return "", errLineBreak
	}
	var reply string
	err := s.control.PrintfLine("%s %s", command, name)
	if err == nil {
		_, reply, err = s.control.ReadResponse(expected)
	}
	return reply, s.explain(err, fs.ErrNotExist, name)
}

func (s *ftpSession) stat(key string) (store.Object, error) {
	entry, err := s.lookUp(s.path(key))
	if err != nil {
		return store.Object{}, err
	}
	return s.complete(s.path(key), entry)
}

func (s *ftpSession) lookUp(name string) (ftpEntry, error) {
	entry, err := s.askAbout(name)
	isClear := err == nil || isMissingOrHidden(err) || errors.Is(err, remote.ErrConnection)
	if isClear || name == path.Dir(name) {
		return entry, err
	}
	// The server lacks the command, or its answer may as well mean "busy" as "missing".
	entries, unreadable, listErr := s.entries(path.Dir(name))
	index := slices.IndexFunc(entries, func(entry ftpEntry) bool { return entry.name == path.Base(name) })
	switch {
	case listErr != nil:
		return entry, listErr
	case index < 0 && len(unreadable) == 0:
		return entry, errNoSuchFile
	case index < 0 || entries[index].mode == fs.ModeSymlink:
		return entry, err
	}
	return entries[index], nil
}

// askAbout follows symlinks, as CWD and SIZE do, and MLST may not.
func (s *ftpSession) askAbout(name string) (ftpEntry, error) {
	if s.client.IsTimePreciseInList() {
		reply, err := s.ask("MLST", name, ftp.StatusRequestedFileActionOK)
		if err != nil {
			return ftpEntry{}, err
		}
		for line := range strings.SplitSeq(reply, "\n") {
			if entry, isEntry := parseLine(strings.TrimLeft(line, " ")); isEntry && entry.mode != fs.ModeSymlink {
				return entry, nil
			}
		}
	}
	if s.client.ChangeDir(name) == nil {
		return ftpEntry{mode: fs.ModeDir}, nil
	}
	size, err := s.size(name)
	return ftpEntry{size: size}, err
}

func (s *ftpSession) size(name string) (int64, error) {
	size, err := s.client.FileSize(name)
	return size, s.explain(err, fs.ErrNotExist, name)
}

// complete asks for what an entry leaves out. A file whose time is refused has none.
func (s *ftpSession) complete(name string, entry ftpEntry) (store.Object, error) {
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
	return fileObject(entry.size, entry.modified), err
}

// entries lists from inside the folder, since servers read patterns and options in an argument of LIST.
func (s *ftpSession) entries(folder string) (entries []ftpEntry, unreadable []string, err error) {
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
		return nil, nil, unsupportedAsDenied(s.explain(err, fs.ErrPermission, folder))
	}
	entries, unreadable = parseListing(s.listed.String())
	return entries, unreadable, nil
}

func (s *ftpSession) list(folder string) (listing, error) {
	entries, unreadable, err := s.entries(s.path(folder))
	found := listing{unreadable: unreadable}
	for _, entry := range entries {
		object, err := s.complete(path.Join(s.path(folder), entry.name), entry)
		if errors.Is(err, remote.ErrConnection) {
			return listing{}, err
		}
		if err != nil {
			found.unreadable = append(found.unreadable, entry.name)
			continue
		}
		object.Key = entry.name
		found.entries = append(found.entries, object)
	}
	return found, err
}

func (s *ftpSession) names(folder string) (names []string, err error) {
	entries, _, err := s.entries(s.path(folder))
	for _, entry := range entries {
		names = append(names, entry.name)
	}
	return names, err
}

func (s *ftpSession) resolve(folder string) (string, error) {
	if err := s.client.ChangeDir(s.path(folder)); err != nil {
		return "", s.explain(err, fs.ErrPermission, s.path(folder))
	}
	resolved, err := s.client.CurrentDir()
	return resolved, s.explain(err, nil)
}

func (s *ftpSession) read(key string, offset, _ int64) (io.ReadCloser, error) {
	stream, err := s.client.RetrFrom(s.path(key), uint64(offset))
	if err != nil {
		return nil, s.explain(err, fs.ErrPermission, s.path(key))
	}
	return remote.Explained(stream, stream, func(err error) error { return s.explain(err, nil) }), nil
}

func (s *ftpSession) write(key string, content io.Reader, size int64, options store.PutOptions) error {
	if err := s.client.Stor(s.path(key), content); err != nil {
		return s.explain(err, fs.ErrPermission, s.path(key))
	}
	// To an FTP server a broken upload looks like a finished one.
	if stored, err := s.client.FileSize(s.path(key)); err == nil && stored != size {
		return remote.Mark(nil, "the server kept %d of %d bytes", stored, size)
	}
	if !options.ModTime.IsZero() {
		_ = s.client.SetTime(s.path(key), options.ModTime) // not every server can
	}
	if options.Mode == nil {
		return nil
	}
	return s.narrow(s.path(key), usualFileMode, *options.Mode)
}

// narrow closes what is new to those whom limit shuts out, if the server can.
// FTP has no modes of its own, and no way to ask for a server's default.
func (s *ftpSession) narrow(name string, usual, limit fs.FileMode) error {
	if usual&^limit&0o077 == 0 {
		return nil
	}
	_, err := s.ask(fmt.Sprintf("SITE CHMOD %03o", usual&limit), name, ftp.StatusCommandOK)
	return lostConnection(err)
}

func (s *ftpSession) rename(from, to string, _ bool) error {
	return s.explain(s.client.Rename(s.path(from), s.path(to)), nil, s.path(from), s.path(to))
}

func (s *ftpSession) remove(key string) error {
	return s.explain(s.client.Delete(s.path(key)), fs.ErrPermission, s.path(key))
}

func (s *ftpSession) makeFolder(key string, limit fs.FileMode) error {
	if err := s.client.MakeDir(s.path(key)); err != nil {
		return s.explain(err, errUnexplained, s.path(key))
	}
	return s.narrow(s.path(key), usualFolderMode, limit)
}
