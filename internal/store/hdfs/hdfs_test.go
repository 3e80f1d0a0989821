package hdfs

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

// recorder keeps the last call, as text without blanks.
type recorder struct{ call string }

func (r *recorder) Execute(method string, request, _ proto.Message) error {
	r.call = method + "/" + strings.ReplaceAll(fmt.Sprint(request), " ", "")
	return proto.CheckInitialized(request)
}

// The messages are found by name, so the compiler does not check them against a new client.
func TestCallsFitTheClientsMessages(t *testing.T) {
	var calls recorder
	n := nameNode{&calls}
	check := func(err error, want string) {
		t.Helper()
		if err != nil || calls.call != want {
			t.Errorf("got %s and %v, want %s", calls.call, err, want)
		}
	}
	check(n.rename("/a", "/b", false), `rename2/src:"/a"dst:"/b"overwriteDest:false`)
	check(n.setModTime("/a", 7), `setTimes/src:"/a"mtime:7atime:18446744073709551615`)
	_, err := n.isFileClosed("/a")
	check(err, `isFileClosed/src:"/a"`)
}

func TestAHangUpIsNotTheEndOfABlock(t *testing.T) {
	ours, theirs := net.Pipe()
	_ = theirs.Close()
	var noted error
	conn := &connection{Conn: ours, onFailure: func(err error) { noted = err }}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.ErrUnexpectedEOF) || !errors.Is(noted, err) {
		t.Errorf("got %v, and noted %v", err, noted)
	}
}
