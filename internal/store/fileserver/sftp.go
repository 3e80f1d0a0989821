package fileserver

import (
	"bufio"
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
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const (
	// One large read is many requests in flight, which hides the link's delay.
	sftpReadAhead = 2 << 20
	// An upload keeps up to sftpMostWrites packets in flight, for the same reason.
	sftpPacket     = 32 << 10
	sftpMostWrites = 64
	// slowestSync, in bytes a second, sets how long a server may take to sync a file.
	slowestSync = 4 << 20
)

type sftpSession struct {
	homeFolder
	address remote.Address
	ssh     *ssh.Client
	client  *sftp.Client
	modes   *modeWriter
	ahead   *bufio.Reader
	// warnOfChmod is shared by the sessions of one store.
	warnOfChmod *sync.Once
}

func newSFTPSession(conn *ssh.Client, address remote.Address, warnOfChmod *sync.Once) (session, error) {
	s := &sftpSession{address: address, ssh: conn, warnOfChmod: warnOfChmod}
	if err := s.start(); err != nil {
		s.close()
		return nil, remote.Mark(remote.ErrConnection, "the server let us in but does not offer SFTP: %s", remote.Line(err.Error()))
	}
	return s, nil
}

func (s *sftpSession) start() error {
	channel, err := s.ssh.NewSession()
	if err != nil {
		return err
	}
	requests, requestsErr := channel.StdinPipe()
	replies, repliesErr := channel.StdoutPipe()
	remarks, remarksErr := channel.StderrPipe()
	if err := cmp.Or(requestsErr, repliesErr, remarksErr, channel.RequestSubsystem("sftp")); err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, remarks) }() // left unread, they would stall the channel
	s.modes = &modeWriter{WriteCloser: requests}
	if s.client, err = sftp.NewClientPipe(replies, s.modes); err != nil {
		return err
	}
	home, err := s.client.Getwd()
	s.homeFolder = homeFolder(cmp.Or(home, ".")) // a server that will not name it still takes paths from it
	return lostConnection(explainSFTP(err))
}

func (s *sftpSession) close() { _ = s.ssh.Close() }

func (s *sftpSession) ping() error {
	_, err := s.client.Getwd()
	return lostConnection(explainSFTP(err))
}

func (s *sftpSession) stat(key string) (store.Object, error) {
	info, err := s.client.Stat(s.path(key))
	if err != nil {
		return store.Object{}, unsupportedAsDenied(explainSFTP(err))
	}
	return sftpObject(info), nil
}

func sftpObject(info fs.FileInfo) store.Object {
	object := store.Object{ModTime: info.ModTime()}
	if !info.IsDir() {
		object = fileObject(info.Size(), info.ModTime())
	}
	object.Key = info.Name()
	object.Mode = info.Mode()
	if ids, ok := info.Sys().(*sftp.FileStat); ok {
		object.Owner = strconv.FormatUint(uint64(ids.UID), 10)
		object.Group = strconv.FormatUint(uint64(ids.GID), 10)
	}
	return object
}

func (s *sftpSession) list(folder string) (found listing, err error) {
	infos, err := s.client.ReadDir(s.path(folder))
	for _, info := range infos {
		found.entries = append(found.entries, sftpObject(info))
	}
	return found, explainSFTP(err)
}

func (s *sftpSession) names(folder string) (names []string, err error) {
	infos, err := s.client.ReadDir(s.path(folder))
	for _, info := range infos {
		names = append(names, info.Name())
	}
	return names, explainSFTP(err)
}

func (s *sftpSession) resolve(folder string) (string, error) {
	resolved, err := s.client.RealPath(s.path(folder))
	return resolved, explainSFTP(err)
}

func (s *sftpSession) read(key string, offset, size int64) (io.ReadCloser, error) {
	file, err := s.client.Open(s.path(key))
	if err != nil {
		return nil, explainSFTP(err)
	}
	if s.ahead == nil {
		s.ahead = bufio.NewReaderSize(nil, sftpReadAhead)
	}
	s.ahead.Reset(io.NewSectionReader(file, offset, size-offset))
	return remote.Explained(s.ahead, file, explainSFTP), nil
}

func (s *sftpSession) write(key string, content io.Reader, size int64, options store.PutOptions) error {
	file, err := s.create(s.path(key), options.Mode)
	if err != nil {
		return explainSFTP(err)
	}
	// The server's umask may have taken away from the mode, and a file that was there has kept its own.
	if options.Mode != nil {
		if err := file.Chmod(options.Mode.Perm()); err != nil {
			s.warnOfChmod.Do(func() {
				slog.Warn("the server would not set a file's permissions", "folder", s.address.URL(path.Dir(key)), "error", explainSFTP(err))
			})
		}
	}
	if _, err = file.ReadFromWithConcurrency(content, int(min(size/sftpPacket+1, sftpMostWrites))); err == nil {
		err = s.sync(file, size)
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil && !options.ModTime.IsZero() {
		_ = s.client.Chtimes(s.path(key), time.Now(), options.ModTime) // servers in front of object stores refuse
	}
	return explainSFTP(err)
}

// create opens an empty file that is at no time more open than mode.
func (s *sftpSession) create(name string, mode *fs.FileMode) (file *sftp.File, err error) {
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

func (s *sftpSession) sync(file *sftp.File, size int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(size/slowestSync)*time.Second)
	defer cancel()
	go s.keepAlive(ctx)
	err := file.Sync()
	if isForbidden(explainSFTP(err)) {
		return nil
	}
	return err
}

// keepAlive keeps a server that is busy with its disk from counting as stalled.
func (s *sftpSession) keepAlive(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.address.Timeout / 3):
			_, _, _ = s.ssh.SendRequest("keepalive@openssh.com", true, nil) // any reply will do
		}
	}
}

// rename turns to the other of OpenSSH's two requests if the fitting one is forbidden.
func (s *sftpSession) rename(from, to string, replace bool) error {
	plain := func() error { return explainSFTP(s.client.Rename(s.path(from), s.path(to))) }
	posix := func() error { return explainSFTP(s.client.PosixRename(s.path(from), s.path(to))) }
	if _, offered := s.client.HasExtension("posix-rename@openssh.com"); !offered {
		return plain()
	}
	requests := []func() error{plain, posix}
	if replace {
		slices.Reverse(requests)
	}
	if err := requests[0](); !isForbidden(err) {
		return err
	}
	return requests[1]()
}

func (s *sftpSession) remove(key string) error { return explainSFTP(s.client.Remove(s.path(key))) }

func (s *sftpSession) makeFolder(key string, limit fs.FileMode) error {
	name := s.path(key)
	err := s.modes.create(name, limit, func() error { return s.client.Mkdir(name) })
	if err != nil || limit == fs.ModePerm {
		return explainSFTP(err)
	}
	// Some servers ignore the mode of a new folder, but heed a chmod.
	if made, err := s.client.Stat(name); err == nil && made.Mode().Perm()&^limit != 0 {
		_ = s.client.Chmod(name, made.Mode()&(limit|fs.ModeSetgid)) // a server that heeds neither has no modes
	}
	return nil
}

func explainSFTP(err error) error {
	status, refused := errors.AsType[*sftp.StatusError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return errNoSuchFile
	case errors.Is(err, fs.ErrPermission):
		return errDenied
	case refused && status.FxCode() == sftp.ErrSSHFxFailure:
		return remote.Mark(nil, "the server refused, as it does when its disk is full: %s", remote.Line(status.Error()))
	case refused && status.FxCode() == sftp.ErrSSHFxOpUnsupported:
		return remote.Mark(errors.ErrUnsupported, "%s", remote.Line(status.Error()))
	case refused:
		return remote.Unclassified(status)
	}
	if fault := remote.NetworkFault(err); fault != nil {
		return fault
	}
	return remote.Mark(remote.ErrConnection, "the connection broke or stalled: %s", remote.Line(err.Error()))
}
