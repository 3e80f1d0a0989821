//go:build !slim

package stores_test

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/store/storetest"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func onlyInSoak(t *testing.T) {
	if !testtool.Soak() {
		t.Skip("it starts a cluster of its own, so make soak runs it")
	}
}

func TestHDFSWithKerberos(t *testing.T) {
	onlyInSoak(t)
	cluster := testserver.SecureHDFS(t, "authentication", "")
	eachProtocol(t, cluster, func(t *testing.T, server *testserver.Server) {
		t.Run("Conformance", func(t *testing.T) { conformsWithoutOutages(t, server) })
		runCases(t, server, basic, map[string]func(site){"Ingest": ingest, "NoTicket": func(s site) { noTicket(s, cluster) }})
	})
}

// TestHDFSWithProtection leaves out WebHDFS, which has TLS for that.
func TestHDFSWithProtection(t *testing.T) {
	onlyInSoak(t)
	for name, setting := range map[string]struct{ protection, cipherSuite string }{
		"Signed": {"integrity", ""}, "Encrypted": {"privacy", ""}, "AES": {"privacy", "AES/CTR/NoPadding"},
	} {
		t.Run(name, func(t *testing.T) {
			conformsWithoutOutages(t, testserver.SecureHDFS(t, setting.protection, setting.cipherSuite).Native)
		})
	}
}

func conformsWithoutOutages(t *testing.T, server *testserver.Server) {
	s := newSite(t, server)
	storetest.Run(t, storetest.Harness{Store: s.store, Root: s.key("")})
}

func noTicket(s site, cluster *testserver.Cluster) {
	s.put(files{"a": "A"})
	send := func(wantCode int, options ...string) *testtool.Process {
		sender := s.run(wantCode, "send", s.url("a", options...), "--to", "queue")
		s.Log(sender.Stderr())
		return sender
	}
	send(1, "keytab=", "krb5_conf=").Says("wants a Kerberos ticket", "?keytab=FILE")
	send(1, "keytab="+filepath.Join(cluster.Keys.Dir, "stale.keytab")).Says("Kerberos gave no ticket for piecewise@")
	send(1, "service=absent").Says("Kerberos gave no ticket for absent/")
	cluster.Keys.Stop()
	send(1).Says("cannot reach the Kerberos server")
	cluster.Keys.Start()
	send(0)
}

// TestHDFSFailOver kills the active name node under running agents, and in the middle of an upload.
func TestHDFSFailOver(t *testing.T) {
	onlyInSoak(t)
	cluster := testserver.HDFSWithStandby(t)
	active := 1
	failOver := func() {
		cluster.NameNodes[active].Stop()
		cluster.Activate(1 - active)
		cluster.NameNodes[active].Start()
		active = 1 - active
	}
	eachProtocol(t, cluster, func(t *testing.T, server *testserver.Server) {
		s := newSite(t, server)
		s.put(files{"in/0": "0"})
		standby := strings.Replace(s.url("in"), server.Address, strings.Split(server.Address, ",")[1-active], 1)
		s.run(1, "send", standby, "--to", "queue").Says("standby", "name all of them")

		receiver := s.start("receive", "--from", "queue", "--into", s.url("out"), "--state", "staging")
		sender := s.start("send", s.url("in"), "--to", "queue", "--watch", "--settle", "10ms", "--rescan", "100ms", "--after", "delete")
		want := files{"in/0": "0"}
		testtool.Eventually(s, "the first file has moved", func() bool { return !s.has("in/0") })
		for round := 1; round <= 2; round++ {
			name, content := fmt.Sprint("in/", round), random(byte(round), 2*testserver.BlockSize)
			upload := io.MultiReader(strings.NewReader(content[:1<<20]), onRead(failOver), strings.NewReader(content[1<<20:]))
			// A call that the dying name node had taken fails the upload, which a receiver then starts again.
			testtool.Eventually(s, name+" is uploaded", func() bool {
				err := s.store.Put(s.Context(), s.key(name), upload, int64(len(content)), store.PutOptions{})
				if !errors.Is(err, remote.ErrConnection) {
					s.must(err)
				}
				upload = strings.NewReader(content)
				return err == nil
			})
			testtool.Eventually(s, name+" has moved", func() bool { return !s.has(name) })
			want[name] = content
		}
		s.wantRemote("out", want)
		for _, agent := range []*testtool.Process{sender, receiver} {
			if code := agent.Stop(); code != 0 {
				t.Errorf("%s exited %d", agent.Cmd.Args[1], code)
			}
			t.Log(agent.Output())
		}
	})
}
