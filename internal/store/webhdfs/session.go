package webhdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

type session struct {
	*cluster
	ctx       context.Context
	cancel    context.CancelFunc
	transport *http.Transport
	login     *login
	home      fileserver.Home
	// isStale retires a session whose login may be the cause of a failure.
	isStale bool
	// isTwiceByHost remembers the answers of unescapesTwice.
	isTwiceByHost map[string]bool
}

func (s *session) Close() { s.cancel() }

// Ping asks nothing, since each request finds its own connection.
func (s *session) Ping() error {
	if s.isStale {
		return remote.ErrConnection
	}
	return s.ctx.Err()
}

type fileStatus struct {
	PathSuffix, Type, Permission, Owner, Group string
	Length, ModificationTime                   int64
	FileID                                     uint64
}

func (f fileStatus) object() store.Object {
	permission, _ := strconv.ParseUint(f.Permission, 8, 32) // without one, it is 0
	mode := fs.FileMode(permission).Perm()
	switch f.Type {
	case "DIRECTORY":
		mode |= fs.ModeDir
	case "SYMLINK":
		mode |= fs.ModeSymlink
	}
	return hadoop.Status{
		Name: f.PathSuffix, ID: f.FileID, Size: f.Length, ModTime: time.UnixMilli(f.ModificationTime), Mode: mode, Owner: f.Owner, Group: f.Group,
	}.Object()
}

func (s *session) Stat(key string) (store.Object, error) {
	return hadoop.Stat(s.home.Path(key), s.stat)
}

func (s *session) stat(name string) (store.Object, error) {
	var answer struct{ FileStatus *fileStatus }
	if err := s.call(operation{method: http.MethodGet, name: "GETFILESTATUS", path: name}, &answer); err != nil {
		return store.Object{}, err
	}
	if answer.FileStatus == nil {
		return store.Object{}, errNotWebHDFS
	}
	return answer.FileStatus.object(), nil
}

func (s *session) List(folder string) (found fileserver.Listing, err error) {
	var answer struct {
		FileStatuses *struct{ FileStatus []fileStatus }
	}
	if err := s.call(operation{method: http.MethodGet, name: "LISTSTATUS", path: s.home.Path(folder)}, &answer); err != nil {
		return found, err
	}
	if answer.FileStatuses == nil {
		return found, errNotWebHDFS
	}
	for _, status := range answer.FileStatuses.FileStatus {
		found.Entries = append(found.Entries, status.object())
	}
	return found, nil
}

func (s *session) Names(folder string) ([]string, error) { return hadoop.Names(s.List(folder)) }

// Resolve has nothing to do, since Hadoop has turned its symlinks off.
func (s *session) Resolve(folder string) (string, error) { return folder, nil }

// IsClosed uses an operation that name nodes have, and HttpFS servers mostly lack.
func (s *session) IsClosed(key string) (bool, error) {
	var answer struct {
		LocatedBlocks *struct{ IsUnderConstruction bool }
	}
	err := s.call(operation{http.MethodGet, "GET_BLOCK_LOCATIONS", s.home.Path(key), url.Values{"offset": {"0"}, "length": {"1"}}}, &answer)
	switch {
	case errors.Is(err, errBadRequest), err == nil && answer.LocatedBlocks == nil:
		return false, s.lookPastEnd(key)
	case err != nil:
		return false, err
	}
	return !answer.LocatedBlocks.IsUnderConstruction, nil
}

// lookPastEnd returns nil if a file holds more than its size says, which shows that it is open:
// the size leaves out the block that is being written. Otherwise there is no telling.
func (s *session) lookPastEnd(key string) error {
	file, err := s.stat(s.home.Path(key))
	if err != nil {
		return err
	}
	offset := max(file.Size-1, 0) // a read cannot start at the end
	content, err := s.Read(key, offset, file.Size+1)
	if err != nil {
		return err
	}
	defer content.Close()
	count, err := io.Copy(io.Discard, io.LimitReader(content, 2))
	if err == nil && offset+count <= file.Size {
		return errors.ErrUnsupported
	}
	return err
}

func (s *session) Read(key string, offset, size int64) (io.ReadCloser, error) {
	part := url.Values{"offset": {strconv.FormatInt(offset, 10)}, "length": {strconv.FormatInt(size-offset, 10)}}
	response, err := s.ask(operation{http.MethodGet, "OPEN", s.home.Path(key), part})
	if err == nil && response.StatusCode != http.StatusOK { // HttpFS answers by itself
		response, err = s.follow(response, s.home.Path(key), nil)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, unexpected(response)
	}
	return remote.Explained(response.Body, response.Body, explainNetwork), nil
}

// Rename asks for the kind that fails in place of moving a file into a folder of that name.
// HttpFS has only the other, which never replaces.
func (s *session) Rename(from, to string, replace bool) error {
	parameters := url.Values{"destination": {s.home.Path(to)}, "renameoptions": {"NONE"}}
	if replace {
		parameters.Set("renameoptions", "OVERWRITE")
	}
	return s.change(operation{http.MethodPut, "RENAME", s.home.Path(from), parameters})
}

func octal(mode fs.FileMode) string { return strconv.FormatUint(uint64(mode), 8) }

func (s *session) Remove(key string) error {
	return s.change(operation{http.MethodDelete, "DELETE", s.home.Path(key), url.Values{"recursive": {"false"}}})
}

func (s *session) Chmod(key string, mode fs.FileMode) error {
	return s.change(operation{http.MethodPut, "SETPERMISSION", s.home.Path(key), url.Values{"permission": {octal(mode.Perm())}}})
}

func (s *session) MakeFolder(key string, limit fs.FileMode) error {
	return s.change(operation{http.MethodPut, "MKDIRS", s.home.Path(key), url.Values{"permission": {octal(hadoop.FolderMode(limit))}}})
}

// change is call for an operation that answers with nothing, or with true or false.
func (s *session) change(op operation) error {
	answer := struct{ Boolean bool }{Boolean: true}
	if err := s.call(op, &answer); err != nil || answer.Boolean {
		return err
	}
	if _, err := s.stat(op.path); err != nil {
		return err
	}
	return remote.Mark(nil, "the server refused %s, and did not say why", op.name)
}
