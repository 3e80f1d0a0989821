//go:build !slim

package stores_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	gohdfs "github.com/colinmarc/hdfs/v2"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/storetest"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// eachProtocol runs a test by hdfs:// and by WebHDFS, each in a folder of its own.
func eachProtocol(t *testing.T, cluster *testserver.Cluster, test func(*testing.T, *testserver.Server)) {
	for name, server := range map[string]*testserver.Server{"Native": cluster.Native, "Web": cluster.Web} {
		root := server.Root
		server.Root = path.Join(root, name)
		t.Run(name, func(t *testing.T) { test(t, server) })
		server.Root = root
	}
}

// TestHDFS has all that make test asks of a cluster, since one is slow to start.
func TestHDFS(t *testing.T) {
	t.Parallel()
	cluster := testserver.HDFS(t)
	eachProtocol(t, cluster, func(t *testing.T, server *testserver.Server) {
		t.Run("Conformance", func(t *testing.T) {
			s := newSite(t, server)
			storetest.Run(t, storetest.Harness{Store: s.store, Root: s.key(""), Server: server})
		})
		runCases(t, server, basic, map[string]func(site){
			"Ingest": ingest, "Update": update,
			"Blocks": wholeBlocks, "Rights": hdfsRights, "Unfinished": unfinishedNames, "TakenName": takenName,
			"Lease":    func(s site) { openLease(s, cluster) },
			"OddNames": func(s site) { oddNames(s, cluster) },
			"Stall":    func(s site) { stalledNodes(s, cluster) },
		})
		if testtool.Soak() {
			runCases(t, server, map[string]func(site){
				"Select": selectFiles, "Control": controlFiles, "ChangedOnly": changedOnly, "Replaced": replacedInMidRead, "SourceOutage": sourceOutage,
				"Resend": resend, "BadName": badName, "Config": config, "Lookalike": lookalike, "Records": records,
				"Watch": watch, "IfExists": ifExists, "TargetOutage": targetOutage, "InTheWay": inTheWay, "OntoItself": ontoItself,
			})
		}
	})
	t.Run("WrongPort", func(t *testing.T) {
		s := newSite(t, cluster.Native)
		s.run(1, "send", "hdfs://"+cluster.Web.Address+"/x", "--to", "queue").Says("write webhdfs://")
		s.run(1, "send", "webhdfs://"+cluster.Native.Address+"/x", "--to", "queue").Says("check the scheme and the port")
	})
	t.Run("HadoopReadsOurs", func(t *testing.T) {
		s := newSite(t, cluster.Native)
		content := random(1, testserver.BlockSize+1)
		s.put(files{"a": content})
		if read, err := cluster.Shell("-cat", s.key("a")).Output(); err != nil || string(read) != content {
			t.Errorf("Hadoop read %d other bytes: %v", len(read), err)
		}
	})
	t.Run("LeaseBehindGateway", func(t *testing.T) { leaseBehindGateway(newSite(t, cluster.Web), cluster) })
	t.Run("LostDataNode", func(t *testing.T) { lostDataNode(t, cluster) })
}

func (s site) open(address string) store.Store {
	s.Helper()
	location, err := locate.Parse(address)
	s.must(err)
	opened, err := location.Open(s.Context())
	s.must(err)
	s.Cleanup(func() { _ = opened.Close() })
	return opened
}

func (s site) stat(name string) store.Object {
	s.Helper()
	object, err := s.store.Stat(s.Context(), s.key(name))
	s.must(err)
	return object
}

// otherProgram is a client of the cluster that is not Piecewise.
func (s site) otherProgram(cluster *testserver.Cluster) *gohdfs.Client {
	client, err := gohdfs.NewClient(gohdfs.ClientOptions{Addresses: []string{cluster.NameNodes[0].Address}, User: "piecewise"})
	s.must(err)
	s.Cleanup(func() { _ = client.Close() })
	return client
}

// onRead is an empty reader that does something when it is reached.
type onRead func()

func (do onRead) Read([]byte) (int, error) {
	do()
	return 0, io.EOF
}

func wholeBlocks(s site) {
	want := files{"one": random(1, testserver.BlockSize), "more": random(2, testserver.BlockSize+1)}
	s.put(want)
	s.wantRemote("", want)
}

func hdfsRights(s site) {
	s.write(files{"a": "A"})
	s.run(0, "send", "a", "--to", "queue")
	s.run(1, "receive", "--from", "queue", "--into", s.server.URL("../../forbidden"), "--once").Says("ermission denied")

	options := store.PutOptions{Mode: new(fs.FileMode(0o600)), FolderModes: []fs.FileMode{0o777, 0o750}}
	s.must(s.store.Put(s.Context(), s.key("open/closed/a"), strings.NewReader("A"), 1, options))
	for name, want := range map[string]fs.FileMode{"open": 0o755, "open/closed": 0o750, "open/closed/a": 0o600} {
		if got := s.stat(name).Mode.Perm(); got != want {
			s.Errorf("%s has the mode %v, want %v", name, got, want)
		}
	}
}

// takenName has stores that share nothing race for names, so that only the name node can decide.
func takenName(s site) {
	s.put(files{"first": ""})
	rival := s.open(strings.Replace(s.url(""), "127.0.0.1", "localhost", 1))
	s.must(rival.Put(s.Context(), s.key("first"), strings.NewReader(""), 0, store.PutOptions{})) // a first upload sweeps up others
	for name := range strings.SplitSeq("abcdefghijklmnop", "") {
		results := make(chan error)
		var uploads sync.WaitGroup
		uploads.Add(2)
		for _, in := range []store.Store{s.store, rival} {
			arrive := sync.OnceFunc(uploads.Done)
			meet := onRead(func() { arrive(); uploads.Wait() })
			go func() {
				err := in.Put(s.Context(), s.key(name), meet, 0, store.PutOptions{Exclusive: true})
				arrive()
				results <- err
			}()
		}
		first, second := <-results, <-results
		if (first == nil) == (second == nil) || !errors.Is(errors.Join(first, second), fs.ErrExist) {
			s.Fatalf("the two writers of %s got %v and %v", name, first, second)
		}
	}
}

// oddNames are held against another client, since a server that misreads a name may do so consistently.
func oddNames(s site, cluster *testserver.Cluster) {
	want := files{"at=10%3A30/a+b": "1", "at=10%3A30/a b": "2", "%2E%2E%2F/x;y": "3", "a+b/100%": "4", "a?op=DELETE&b#c/é": "5"}
	s.put(want)
	s.wantRemote("", want)
	other := s.otherProgram(cluster)
	for name, content := range want {
		if got, err := other.ReadFile(s.key(name)); string(got) != content {
			s.Errorf("%s holds %q (%v)", name, got, err)
		}
	}
	for _, name := range []string{"10:30", ".snapshot/a"} {
		if err := s.store.Put(s.Context(), s.key(name), strings.NewReader(""), 0, store.PutOptions{}); !errors.Is(err, fs.ErrInvalid) {
			s.Errorf("%s gave %v", name, err)
		}
	}
}

func unfinishedNames(s site) {
	unfinished := files{"a._COPYING_": "1", "_temporary/0/part-0": "2", ".distcp.tmp.attempt_1": "3", ".hive-staging_hive_1/b": "4"}
	for name, content := range unfinished {
		s.put(files{"in/" + name: content})
	}
	s.put(files{"in/done": "5"})
	s.run(0, "send", s.url("in"), "--to", "queue", "--after", "delete", "--trust-queue")
	s.wantLanded(files{"in/done": "5"})
	s.wantRemote("in", unfinished)
}

// openLease has a writer that pauses. The file's size and time then stand still.
func openLease(s site, cluster *testserver.Cluster) {
	s.put(files{"in/a": "first "})
	listed := s.stat("in/a")
	writer, err := s.otherProgram(cluster).Append(s.key("in/a"))
	s.must(err)
	_, err = io.WriteString(writer, "second")
	s.must(errors.Join(err, writer.Sync()))

	_, openErr := s.store.Open(s.Context(), listed, 0)
	if removeErr := s.store.Remove(s.Context(), listed); !errors.Is(openErr, store.ErrLeased) || !errors.Is(removeErr, store.ErrLeased) {
		s.Fatalf("Open gave %v, and Remove %v", openErr, removeErr)
	}
	s.run(3, "send", s.url("in"), "--to", "queue").Says("still being written")
	watch := []string{"send", s.url("in"), "--watch", "--settle", "10ms", "--rescan", "50ms"}
	keeper := s.start(append(watch, "--to", "queue", "--state", "keeper")...).Says("still being written")
	remover := s.start("send", s.url("in"), "--to", "other", "--settle", "10ms", "--after", "delete", "--trust-queue").Says("still being written")
	if len(s.pieces()) > 0 || !s.has("in/a") {
		s.Fatal("an open file was sent or deleted")
	}
	remover.Kill()

	testtool.Eventually(s, "the file is closed", func() bool { return writer.Close() == nil })
	s.awaitPiece()
	keeper.Stop()
	s.wantLanded(files{"in/a": "first second"})
}

// leaseBehindGateway has a server that, like HttpFS, does not say which files are open.
func leaseBehindGateway(s site, cluster *testserver.Cluster) {
	nameNode := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.server.Address})
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("op") == "GET_BLOCK_LOCATIONS" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		nameNode.ServeHTTP(w, r)
	}))
	defer gateway.Close()
	behind := s.open(strings.Replace(s.url(""), s.server.Address, gateway.Listener.Addr().String(), 1))
	for name, start := range (files{"empty": "", "begun": "first "}) {
		s.put(files{name: start})
		writer, err := s.otherProgram(cluster).Append(s.key(name))
		s.must(err)
		_, err = io.WriteString(writer, "second")
		s.must(errors.Join(err, writer.Sync()))
		if err := behind.Remove(s.Context(), s.stat(name)); !errors.Is(err, store.ErrLeased) {
			s.Fatalf("removing the open file %s gave %v", name, err)
		}
		testtool.Eventually(s, "the file is closed", func() bool { return writer.Close() == nil })
		if got, err := readAll(s, behind, s.stat(name)); string(got) != start+"second" {
			s.Errorf("%s holds %q (%v)", name, got, err)
		}
		s.must(behind.Remove(s.Context(), s.stat(name)))
	}
	s.put(files{"closed": ""})
	s.must(behind.Remove(s.Context(), s.stat("closed")))
}

// stalledNodes freezes each node in turn, which must end in an error and leave no file.
func stalledNodes(s site, cluster *testserver.Cluster) {
	s.put(files{"a": "A"})
	listed := s.stat("a")
	impatient := s.open(s.url("", "timeout=200ms"))
	for _, node := range []*testserver.Server{cluster.DataNode, cluster.NameNodes[0]} {
		thaw := node.Freeze()
		_, readErr := readAll(s, impatient, listed)
		putErr := impatient.Put(s.Context(), s.key("b"), strings.NewReader("B"), 1, store.PutOptions{})
		thaw()
		for _, err := range []error{readErr, putErr} {
			if err == nil || !strings.Contains(err.Error(), "stopped answering") {
				s.Errorf("a stall gave %v", err)
			}
		}
		s.wantRemote("", files{"a": "A"})
	}
}

func readAll(s site, in store.Store, object store.Object) ([]byte, error) {
	reader, err := in.Open(s.Context(), object, 0)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

// lostDataNode kills the data node under a read and an upload of each protocol.
func lostDataNode(t *testing.T, cluster *testserver.Cluster) {
	content := testtool.RandomBytes(3, 4*testserver.BlockSize)
	sites := []site{newSite(t, cluster.Native), newSite(t, cluster.Web)}
	sites[0].put(files{"a": string(content)})
	var readers []io.Reader
	isHalfway, isKilled, results := make(chan bool), make(chan struct{}), make(chan error)
	for index, s := range sites {
		reader, err := s.store.Open(t.Context(), s.stat("a"), 0)
		s.must(err)
		defer reader.Close()
		_, err = io.CopyN(io.Discard, reader, 1000)
		s.must(err)
		readers = append(readers, reader)

		pause := onRead(func() { isHalfway <- true; <-isKilled })
		upload := io.MultiReader(bytes.NewReader(content[:1<<20]), pause, bytes.NewReader(content[1<<20:]))
		go func() {
			results <- s.store.Put(t.Context(), s.key(strings.Repeat("b", index+1)), upload, int64(len(content)), store.PutOptions{})
		}()
		<-isHalfway
	}
	cluster.DataNode.Stop()
	close(isKilled)
	for range sites {
		if err := <-results; err == nil || !strings.Contains(err.Error(), "a data node failed") {
			t.Errorf("an upload gave %v", err)
		}
	}
	back := time.AfterFunc(100*time.Millisecond, cluster.DataNode.Start)
	defer back.Stop()
	for _, reader := range readers {
		if rest, err := io.ReadAll(reader); err != nil || !bytes.Equal(rest, content[1000:]) {
			t.Errorf("a read gave %d bytes and %v", len(rest), err)
		}
	}
	sites[0].wantRemote("", files{"a": string(content)})
}
