package fileserver_test

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// syncingSession takes every upload, and answers each sync of a folder with its refusal.
type syncingSession struct {
	fileserver.Session
	refusal error
}

func (*syncingSession) Write(string, io.Reader, int64, store.PutOptions) error { return nil }
func (*syncingSession) Rename(string, string, bool) error                      { return nil }
func (*syncingSession) Ping() error                                            { return nil }
func (s *syncingSession) SyncFolder(string) error                              { return s.refusal }

func TestAFailedSyncFailsAddUnlessTheServerSyncsNoFolders(t *testing.T) {
	refusal := errors.New("the server refused")
	session := &syncingSession{refusal: refusal}
	dial := func(context.Context) (fileserver.Session, error) { return session, nil }
	files := fileserver.New(remote.Address{Scheme: remote.SFTP, Host: "host"}, fileserver.Protocol{Dial: dial}).(store.Spooler)
	must(t, files.Add(t.Context(), "/q/1.piece", nil, 0o600))
	session.refusal = nil
	must(t, files.Add(t.Context(), "/q/2.piece", nil, 0o600))
	session.refusal = refusal
	wantLine(t, files.Add(t.Context(), "/q/3.piece", nil, 0o600), refusal.Error())
}
