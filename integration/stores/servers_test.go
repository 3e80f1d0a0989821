//go:build !slim

package stores_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// These tests are of servers that are stricter, poorer or odder than the usual ones.

func TestFTPThatAnswers450ForAMissingPath(t *testing.T) {
	t.Parallel()
	testserver.WithRcloneFTP(t, func(server *testserver.Server) {
		runCases(t, server, map[string]func(site){"RoundTrip": roundTrip, "KeepsTheFirst": keepsTheFirst, "Rewrite": sameSizeRewrite})
	})
}

var withoutMLSD = []string{"MLST", "MLSD"}

func TestFTPListingWithABlankInAGroup(t *testing.T) {
	t.Parallel()
	for _, server := range []*testserver.Server{
		testserver.FTPWith(t, testserver.FTPOptions{Without: withoutMLSD}),
		testserver.FTPS(t, "explicit", "text_userdb_names=YES"),
	} {
		s := newSite(t, server)
		for _, name := range []string{"/in/a b.csv", "/in/sub/c.csv"} {
			testtool.WriteFile(t, server.Files+"/"+s.folder+name, "A")
		}
		s.run(0, "send", s.url("in"), "--to", "queue")
		s.wantLanded(files{"in/a b.csv": "A", "in/sub/c.csv": "A"})
	}
}

func TestFTPListingThatCannotBeReadIsAnError(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.FTPWith(t, testserver.FTPOptions{Without: withoutMLSD, Script: `
from pyftpdlib.filesystems import AbstractedFS as FS
usual = FS.format_list
FS.format_list = lambda *args: (b"ODD.DAT;1  1/3  29-FEB-2024\r\n" if b"odd" in line else line for line in usual(*args))
`}))
	s.put(files{"in/a": "A", "in/sub/odd": "B", "in/z": "Z"})
	s.run(1, "send", s.url("in"), "--to", "queue").Says("in/sub", "ODD.DAT;1")
	s.run(1, "send", s.url("in/sub"), "--to", "queue").Says("in/sub", "ODD.DAT;1")
	s.wantLanded(files{"in/a": "A", "in/z": "Z"})
}

func TestFTPWithoutTimes(t *testing.T) {
	t.Parallel()
	server := testserver.FTPWith(t, testserver.FTPOptions{Without: []string{"MLST", "MLSD", "MDTM"}})
	runCases(t, server, map[string]func(site){"Rewrite": sameSizeRewrite})
}

func sameSizeRewrite(s site) {
	s.put(files{"in/pay": "1000"})
	sender := s.start("send", s.url("in"), "--to", "queue", "--watch", "--settle", "10ms", "--rescan", "100ms")
	s.awaitPiece()
	s.wantLanded(files{"in/pay": "1000"})
	s.put(files{"in/pay": "2000"})
	s.awaitPiece()
	sender.Stop()
	s.wantLanded(files{"in/pay": "2000"})
}

func TestSFTPWithOneKeyExchange(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"group-exchange-sha256", "group16-sha512"} {
		s := newSite(t, testserver.SFTPWith(t, "KexAlgorithms diffie-hellman-"+name))
		s.deliver(0, "A", "--if-exists", "fail")
		s.wantRemote("out", files{"a.txt": "A"})
	}
}

func keepsTheFirst(s site) {
	s.deliver(0, "first", "--if-exists", "fail")
	s.deliver(1, "second", "--if-exists", "fail")
	s.wantRemote("out", files{"a.txt": "first"})
}

// refusedConditions lands and archives through a server that answers If-None-Match with NotImplemented.
func refusedConditions(s site) {
	strict := s.server.RefusingConditions(http.StatusNotImplemented)
	for code, content := range []string{"first", "second"} {
		s.write(files{"a.txt": content})
		s.run(0, "send", "a.txt", "--to", "queue", "--after", "archive", "--archive", s.url("done", strict))
		s.run(code, "receive", "--from", "queue", "--into", s.url("out", strict), "--once", "--if-exists", "fail")
	}
	s.wantRemote("", files{"out/a.txt": "first", "done/a.txt": "first", "done/a-1.txt": "second"})
}

func uploadInParts(s site) {
	content := random(6, 9<<20)
	s.deliver(0, content, "--if-exists", "fail")
	s.wantRemote("out", files{"a.txt": content})
}

func TestS3ThatIgnoresConditions(t *testing.T) {
	t.Parallel()
	runCases(t, testserver.RcloneS3(t), map[string]func(site){"KeepsTheFirst": keepsTheFirst, "Archive": archive, "QueueRivals": queueRivals, "InParts": uploadInParts})
}

// wantOnlyReplaceLands delivers through an account that may not look. Two files go, one large enough for an upload in parts.
func wantOnlyReplaceLands(s site, env ...string) files {
	content := files{"tree/small": "A", "tree/sub/large": random(1, 9<<20)}
	s.write(content)
	s.run(0, "send", "tree", "--to", "queue")
	receive := func(policy string) *testtool.Process {
		command := testtool.Command(s, s.dir, "receive", "--from", "queue", "--into", s.url(""), "--once", "--if-exists", policy)
		command.Env = append(command.Env, env...)
		return testtool.StartCommand(s, command)
	}
	receive("fail").Expect(1).Says("--if-exists replace")
	receive("replace").Expect(0)
	return content
}

func writeOnlyBucket(s site) {
	s.wantRemote("", wantOnlyReplaceLands(s, "AWS_ACCESS_KEY_ID="+s.server.Restrict("s3:PutObject")))
}

func TestDropBoxes(t *testing.T) {
	t.Parallel()
	for _, server := range []*testserver.Server{
		testserver.SFTP(t, "-P", "stat,lstat,fstat,opendir,read"),
		testserver.FTPWith(t, testserver.FTPOptions{Rights: "mw"}),
	} {
		s := newSite(t, server)
		wantOnlyReplaceLands(s)
		testtool.Same(t, s.local("tree"), server.Files+"/"+s.folder+"/tree")
	}
}

func TestServersThatForbidRenaming(t *testing.T) {
	t.Parallel()
	for _, server := range []*testserver.Server{
		testserver.SFTP(t, "-P", "rename,posix-rename,remove"),
		testserver.FTPWith(t, testserver.FTPOptions{Rights: "elrmw"}),
	} {
		s := newSite(t, server)
		s.deliver(1, "first", "--if-exists", "fail").Says("forbids renaming", "--if-exists replace")
		for _, content := range []string{"second", "third"} {
			s.deliver(0, content, "--if-exists", "replace")
			s.wantRemote("out", files{"a.txt": content})
		}
		left, err := os.ReadDir(server.Files + "/" + s.folder + "/out")
		if err != nil || len(left) != 1 {
			t.Errorf("the folder holds %v (%v)", left, err)
		}
	}
}
