package hdfs

import (
	"context"
	"io/fs"
	"sync"

	"github.com/colinmarc/hdfs/v2"
	"github.com/jcmturner/gokrb5/v8/client"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

type session struct {
	options  hdfs.ClientOptions
	network  *network
	client   *hdfs.Client
	nameNode nameNode
	defaults hdfs.ServerDefaults
	home     fileserver.Home
	kerberos *client.Client // if set, Close logs it out
	closing  sync.Once
}

// newSession connects, and fails unless a name node answers as the active one.
func newSession(ctx context.Context, timeouts remote.Options, options hdfs.ClientOptions) (s *session, err error) {
	s = &session{options: options, network: newNetwork(timeouts)}
	defer context.AfterFunc(ctx, s.network.close)()
	options.NamenodeDialFunc = s.network.dialNameNode
	options.DatanodeDialFunc = s.network.dialDataNode
	if s.client, err = hdfs.NewClient(options); err != nil {
		s.network.close()
		return nil, s.explain(err)
	}
	s.home = hadoop.HomeOf(s.client.User())
	s.defaults, err = s.client.ServerDefaults()
	err = s.explain(err)
	if err == nil {
		s.nameNode, err = nameNodeOf(s.client)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) Close() {
	s.closing.Do(func() {
		s.network.close()
		go func() { // the client waits for a call that is under way
			_ = s.client.Close() // its connection is cut already
			logOut(s.kerberos)
		}()
	})
}

func (s *session) Ping() error {
	if err := s.network.ctx.Err(); err != nil {
		return err
	}
	_, err := s.stat("/")
	return fileserver.OnlyLostConnection(err)
}

func (s *session) Stat(key string) (store.Object, error) {
	return hadoop.Stat(s.home.Path(key), s.stat)
}

func (s *session) stat(name string) (store.Object, error) {
	info, err := s.client.Stat(name)
	if err != nil {
		return store.Object{}, s.explain(err)
	}
	return describe(info), nil
}

func statusOf(info fs.FileInfo) *hdfs.FileStatus { return info.Sys().(*hdfs.FileStatus) }

func describe(info fs.FileInfo) store.Object {
	status := statusOf(info)
	return hadoop.Status{
		Name: info.Name(), ID: status.GetFileId(), Size: info.Size(), ModTime: info.ModTime(),
		Mode: info.Mode() & (fs.ModeType | fs.ModePerm), Owner: status.GetOwner(), Group: status.GetGroup(),
	}.Object()
}

func (s *session) List(folder string) (found fileserver.Listing, err error) {
	infos, err := s.client.ReadDir(s.home.Path(folder))
	for _, info := range infos {
		found.Entries = append(found.Entries, describe(info))
	}
	return found, s.explain(err)
}

func (s *session) Names(folder string) ([]string, error) { return hadoop.Names(s.List(folder)) }

// Resolve has nothing to do, since Hadoop has turned its symlinks off.
func (s *session) Resolve(folder string) (string, error) { return folder, nil }

func (s *session) IsClosed(key string) (bool, error) {
	isClosed, err := s.nameNode.isFileClosed(s.home.Path(key))
	return isClosed, s.explain(err)
}

func (s *session) Rename(from, to string, replace bool) error {
	return s.explain(s.nameNode.rename(s.home.Path(from), s.home.Path(to), replace))
}

func (s *session) Remove(key string) error { return s.explain(s.client.Remove(s.home.Path(key))) }

func (s *session) Chmod(key string, mode fs.FileMode) error {
	return s.explain(s.client.Chmod(s.home.Path(key), mode.Perm()))
}

func (s *session) MakeFolder(key string, limit fs.FileMode) error {
	return s.explain(s.client.Mkdir(s.home.Path(key), hadoop.FolderMode(limit)))
}
