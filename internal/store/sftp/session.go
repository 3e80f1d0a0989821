package sftp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const (
	// One large read is many requests in flight, which hides the link's delay.
	readAhead = 2 << 20
	// An upload keeps this much in flight, for the same reason.
	writeAhead = 2 << 20
	// slowestSync, in bytes a second, sets how long a server may take to sync a file.
	slowestSync = 4 << 20
)

// session is a fileserver.Session.
type session struct {
	home    fileserver.Home
	address remote.Address
	ssh     *ssh.Client
	client  *sftp.Client
	modes   *modeWriter
	ahead   *bufio.Reader
	// packetSize is the most that one request reads or writes.
	packetSize int
	// warnOfChmod is shared by the sessions of one store.
	warnOfChmod *sync.Once
}

func newSession(conn *ssh.Client, address remote.Address, warnOfChmod *sync.Once) (fileserver.Session, error) {
	s := &session{address: address, ssh: conn, warnOfChmod: warnOfChmod}
	if err := s.start(); err != nil {
		s.Close()
		return nil, remote.Mark(remote.ErrConnection, "the server let us in but does not offer SFTP: %s", remote.Line(err.Error()))
	}
	return s, nil
}

func (s *session) start() error {
	channel, err := s.ssh.NewSession()
	if err != nil {
		return err
	}
	requests, requestsErr := channel.StdinPipe()
	replies, repliesErr := channel.StdoutPipe()
	stderr, stderrErr := channel.StderrPipe()
	if err := cmp.Or(requestsErr, repliesErr, stderrErr); err != nil {
		return err
	}
	if err := channel.RequestSubsystem("sftp"); err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }() // left unread, it would stall the channel
	greeting, err := greet(requests, replies)
	if err != nil {
		return err
	}
	s.packetSize = greeting.packetSize
	s.modes = &modeWriter{WriteCloser: &greetedWriter{WriteCloser: requests}}
	s.client, err = sftp.NewClientPipe(io.MultiReader(bytes.NewReader(greeting.version), replies), s.modes, sftp.MaxPacketUnchecked(s.packetSize))
	if err != nil {
		return err
	}
	home, err := s.client.Getwd()
	s.home = fileserver.Home(cmp.Or(home, ".")) // a server that will not name it still takes paths from it
	return fileserver.OnlyLostConnection(explain(err))
}

func (s *session) Close() { _ = s.ssh.Close() }

func (s *session) Ping() error {
	_, err := s.client.Getwd()
	return fileserver.OnlyLostConnection(explain(err))
}

func (s *session) Stat(key string) (store.Object, error) {
	info, err := s.client.Stat(s.home.Path(key))
	if err != nil {
		return store.Object{}, fileserver.UnsupportedAsDenied(explain(err))
	}
	return describe(info), nil
}

func describe(info fs.FileInfo) store.Object {
	object := store.Object{ModTime: info.ModTime()}
	if !info.IsDir() {
		object = fileserver.FileObject(info.Size(), info.ModTime())
	}
	object.Key = info.Name()
	object.Mode = info.Mode()
	if ids, ok := info.Sys().(*sftp.FileStat); ok {
		object.Owner = strconv.FormatUint(uint64(ids.UID), 10)
		object.Group = strconv.FormatUint(uint64(ids.GID), 10)
	}
	return object
}

func (s *session) List(folder string) (found fileserver.Listing, err error) {
	infos, err := s.client.ReadDir(s.home.Path(folder))
	for _, info := range infos {
		found.Entries = append(found.Entries, describe(info))
	}
	return found, explain(err)
}

func (s *session) Names(folder string) (names []string, err error) {
	infos, err := s.client.ReadDir(s.home.Path(folder))
	for _, info := range infos {
		names = append(names, info.Name())
	}
	return names, explain(err)
}

func (s *session) Resolve(folder string) (string, error) {
	resolved, err := s.client.RealPath(s.home.Path(folder))
	return resolved, explain(err)
}

func (s *session) Read(key string, offset, size int64) (io.ReadCloser, error) {
	file, err := s.client.Open(s.home.Path(key))
	if err != nil {
		return nil, explain(err)
	}
	content := &aheadReader{session: s, section: io.NewSectionReader(file, offset, size-offset)}
	return remote.Explained(content, file, explain), nil
}

// aheadReader reads through its session's buffer, unless the first read asks for everything.
type aheadReader struct {
	session *session
	section *io.SectionReader
	chosen  io.Reader
}

func (r *aheadReader) Read(buffer []byte) (int, error) {
	if r.chosen == nil {
		r.chosen = r.section
		if int64(len(buffer)) < r.section.Size() {
			r.chosen = r.session.buffer(r.section)
		}
	}
	return r.chosen.Read(buffer)
}

func (s *session) buffer(content io.Reader) io.Reader {
	if s.ahead == nil {
		s.ahead = bufio.NewReaderSize(nil, readAhead)
	}
	s.ahead.Reset(content)
	return s.ahead
}

func (s *session) Write(key string, content io.Reader, size int64, options store.PutOptions) error {
	file, err := s.create(s.home.Path(key), options.Mode)
	if err != nil {
		return explain(err)
	}
	// The server's umask may have taken away from the mode, and a file that was there has kept its own.
	if options.Mode != nil {
		if err := explain(file.Chmod(options.Mode.Perm())); err != nil && !errors.Is(err, remote.ErrConnection) {
			s.warnOfChmod.Do(func() {
				slog.Warn("the server would not set a file's permissions", "folder", s.address.URL(path.Dir(key)), "error", err)
			})
		}
	}
	_, err = file.ReadFromWithConcurrency(content, int(min(size, writeAhead))/s.packetSize+1)
	if err == nil {
		err = s.sync(file, size)
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil && !options.ModTime.IsZero() {
		_ = s.client.Chtimes(s.home.Path(key), time.Now(), options.ModTime) // servers in front of object stores refuse
	}
	return explain(err)
}

// create opens an empty file that is at no time more open than mode.
func (s *session) create(name string, mode *fs.FileMode) (file *sftp.File, err error) {
	open := func() (err error) {
		file, err = s.client.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		return err
	}
	if mode == nil {
		err = open()
		return file, err
	}
	err = s.modes.create(name, *mode, open)
	return file, err
}

func (s *session) sync(file *sftp.File, size int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(size/slowestSync)*time.Second)
	defer cancel()
	go s.keepAlive(ctx)
	err := file.Sync()
	if fileserver.IsForbidden(explain(err)) {
		return nil
	}
	return err
}

// SyncFolder opens the folder as if it were a file, which OpenSSH allows.
func (s *session) SyncFolder(key string) error {
	if _, canSync := s.client.HasExtension("fsync@openssh.com"); !canSync {
		return nil
	}
	folder, err := s.client.Open(s.home.Path(key))
	if err != nil {
		return explain(err)
	}
	defer folder.Close()
	return explain(folder.Sync())
}

func (s *session) Chmod(key string, mode fs.FileMode) error {
	return explain(s.client.Chmod(s.home.Path(key), mode))
}

// keepAlive keeps a server that is busy with its disk from counting as stalled.
func (s *session) keepAlive(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.address.Timeout / 3):
			_, _, _ = s.ssh.SendRequest("keepalive@openssh.com", true, nil) // any reply will do
		}
	}
}

// Rename picks one of OpenSSH's two requests: the POSIX one replaces, and the plain one
// does not. If the fitting one is forbidden, it tries the other.
func (s *session) Rename(from, to string, replace bool) error {
	plain := func() error { return explain(s.client.Rename(s.home.Path(from), s.home.Path(to))) }
	posix := func() error { return explain(s.client.PosixRename(s.home.Path(from), s.home.Path(to))) }
	if _, offered := s.client.HasExtension("posix-rename@openssh.com"); !offered {
		return plain()
	}
	requests := []func() error{plain, posix}
	if replace {
		slices.Reverse(requests)
	}
	if err := requests[0](); !fileserver.IsForbidden(err) {
		return err
	}
	return requests[1]()
}

func (s *session) Remove(key string) error { return explain(s.client.Remove(s.home.Path(key))) }

func (s *session) MakeFolder(key string, limit fs.FileMode) error {
	name := s.home.Path(key)
	err := s.modes.create(name, limit, func() error { return s.client.Mkdir(name) })
	if err != nil || limit == fs.ModePerm {
		return explain(err)
	}
	// Some servers ignore the mode of a new folder, but heed a chmod.
	if made, err := s.client.Stat(name); err == nil && made.Mode().Perm()&^limit != 0 {
		_ = s.client.Chmod(name, made.Mode()&(limit|fs.ModeSetgid)) // a server that heeds neither has no modes
	}
	return nil
}
