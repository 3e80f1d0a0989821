package sftp

import (
	"net"
	"os"
	"testing"

	"github.com/pkg/sftp"
)

// The library's own server, on which many gateways are built, ignores the mode of a new folder.
func TestFolderModeThatTheServerIgnoresIsSetAfterwards(t *testing.T) {
	ours, theirs := net.Pipe()
	defer ours.Close()
	server, err := sftp.NewServer(theirs)
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve() }() // it ends with the pipe
	s := &session{modes: &modeWriter{WriteCloser: ours}}
	if s.client, err = sftp.NewClientPipe(ours, s.modes); err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir() + "/private"
	if err := s.MakeFolder(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(folder); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("got %v (%v)", info, err)
	}
}
