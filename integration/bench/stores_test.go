//go:build !slim

package bench_test

import (
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// remoteStore is a server that both Piecewise and rclone reach.
type remoteStore struct {
	*arena
	name   string
	server *testserver.Server
	// remote is rclone's name for the server's Root, and files is where the server keeps that.
	remote, files string
}

func (a *arena) minIO() remoteStore {
	testserver.Isolate()
	server := testserver.S3(a)
	remote := fmt.Sprintf(":s3,provider=Minio,env_auth=true,endpoint='http://%s':%s", server.Address, testserver.Bucket)
	return remoteStore{a, "MinIO", server, remote, filepath.Join(server.Dir, "data", testserver.Bucket)}
}

// openSSH offers no shell, so rclone checks no checksum there.
func (a *arena) openSSH() remoteStore {
	testserver.Isolate()
	server := testserver.SFTP(a)
	host, port, err := net.SplitHostPort(server.Address)
	a.must(err)
	remote := fmt.Sprintf(":sftp,host=%s,port=%s,user=piecewise,shell_type=none,key_file='%s':%s", host, port, filepath.Join(server.Dir, "key"), server.Root)
	return remoteStore{a, "SFTP", server, remote, server.Files}
}

// url and peerPath name a folder on the server that belongs to one run.
func (s remoteStore) url(dir string) string      { return s.server.URL(filepath.Base(dir)) }
func (s remoteStore) peerPath(dir string) string { return s.remote + "/" + filepath.Base(dir) }

// rclone copies a file or a folder into a folder, with its defaults.
func (s remoteStore) rclone(dir, from, into string) {
	program := filepath.Join(testtool.Tool(s, "rclone"), "bin", "rclone")
	s.shell(dir, `"$1" --config /dev/null --cache-dir cache copyto "$2" "$3"`, program, from, into+"/"+path.Base(from))
}

// checkAndEmpty compares the copy in out/, and frees the run's space on the server.
func (s remoteStore) checkAndEmpty(source string) func(string) {
	return func(dir string) {
		s.sameAs(source)(dir)
		if !s.keep {
			s.must(os.RemoveAll(filepath.Join(s.files, filepath.Base(dir))))
		}
	}
}

// asQueue sends a source with the store as the queue, and then receives it.
func (s remoteStore) asQueue(name, source string, sendFlags ...string) contestant {
	return contestant{name: name, check: s.checkAndEmpty(source), run: func(dir string) {
		s.piecewise(dir, append([]string{"send", source, "--to", s.url(dir)}, sendFlags...)...)
		s.piecewise(dir, "receive", "--from", s.url(dir), "--into", "out", "--once")
	}}
}

// upAndDown has rclone copy a source to the store, and then back.
func (s remoteStore) upAndDown(name, source string) contestant {
	return contestant{name: name, check: s.checkAndEmpty(source), run: func(dir string) {
		s.rclone(dir, source, s.peerPath(dir))
		s.rclone(dir, s.peerPath(dir)+"/"+filepath.Base(source), "out")
	}}
}

// raceAsQueue times a source through the store as the queue, beside rclone.
func (s remoteStore) raceAsQueue(count int, job, source string, target float64, sendFlags ...string) {
	t := s.race(count, s.asQueue("piecewise", source, sendFlags...), s.upAndDown("rclone", source))
	job += " through " + s.name + " as the queue"
	s.publish([]ratio{{job, "rclone, up and then down", t["piecewise"], t["rclone"], target}}, fact{"Memory, " + job, s.takePeaks(), "128 MiB"})
}

func BenchmarkMinIOAsQueue(b *testing.B) {
	a := newArena(b)
	a.minIO().raceAsQueue(min(rounds(), 3), "1 GiB", a.input("random", testtool.Random(1), gibibyte), 0.8)
}

func BenchmarkSFTPAsQueue(b *testing.B) {
	a := newArena(b)
	a.openSSH().raceAsQueue(min(rounds(), 3), "1 GiB", a.input("random", testtool.Random(1), gibibyte), 0.8)
}

func BenchmarkTenfoldMinIOAsQueue(b *testing.B) {
	a := newArena(b)
	s := a.minIO()
	small := a.input("small", testtool.Random(1), gibibyte/5)
	large := a.input("large", testtool.Random(1), 2*gibibyte)
	a.tenfold("2 GiB through MinIO as the queue", s.asQueue("0.2 GiB", small), s.asQueue("2 GiB", large), "128 MiB")
}

// uploading sends a source to the store. Its pieces go through a folder.
func (s remoteStore) uploading(name, source string) contestant {
	return contestant{
		name: name,
		run: func(dir string) {
			s.piecewise(dir, "send", source, "--to", "queue")
			s.piecewise(dir, "receive", "--from", "queue", "--into", s.url(dir), "--once", "--state", "staging")
		},
		check: func(dir string) {
			s.rclone(dir, s.peerPath(dir)+"/"+filepath.Base(source), "out")
			s.checkAndEmpty(source)(dir)
		},
	}
}

// downloading puts a source in the store, and returns what fetches it through a folder.
func (s remoteStore) downloading(name, source string) contestant {
	s.rclone(s.dir, source, s.peerPath("source"))
	return contestant{name: name, check: s.sameAs(source), run: func(dir string) {
		s.piecewise(dir, "send", s.server.URL("source/"+filepath.Base(source)), "--to", "queue")
		s.piecewise(dir, "receive", "--from", "queue", "--into", "out", "--once")
	}}
}

// raceAsTargetAndSource times each direction between this host and the store.
func (s remoteStore) raceAsTargetAndSource(job, source string) {
	to := s.uploading("piecewise to", source)
	from := s.downloading("piecewise from", source)
	t := s.race(min(rounds(), 3),
		to, contestant{name: "rclone to", check: to.check, run: func(dir string) { s.rclone(dir, source, s.peerPath(dir)) }},
		from, contestant{name: "rclone from", check: from.check, run: func(dir string) {
			s.rclone(dir, s.peerPath("source")+"/"+filepath.Base(source), "out")
		}},
	)
	s.publish([]ratio{
		{job + " to " + s.name, "rclone", t["piecewise to"], t["rclone to"], 0.9},
		{job + " from " + s.name, "rclone", t["piecewise from"], t["rclone from"], 0.9},
	}, fact{"Memory, " + job + " to and from " + s.name, s.takePeaks(), "128 MiB"})
}

func BenchmarkMinIOLargeFile(b *testing.B) {
	a := newArena(b)
	a.minIO().raceAsTargetAndSource("1 GiB", a.input("random", testtool.Random(1), gibibyte))
}

func BenchmarkSFTPLargeFile(b *testing.B) {
	a := newArena(b)
	a.openSSH().raceAsTargetAndSource("1 GiB", a.input("random", testtool.Random(1), gibibyte))
}

func BenchmarkMinIOSmallFiles(b *testing.B) {
	a := newArena(b)
	a.keep = true
	a.minIO().raceAsTargetAndSource("2,000 files of 4 KiB", a.smallFiles(2000))
}

func BenchmarkSFTPSmallFiles(b *testing.B) {
	a := newArena(b)
	a.keep = true
	a.openSSH().raceAsTargetAndSource("2,000 files of 4 KiB", a.smallFiles(2000))
}

func (s remoteStore) tenfoldAsTargetAndSource() {
	sources := map[int]string{500: s.smallFiles(500), 5000: s.smallFiles(5000)}
	s.tenfoldFiles("5,000 files to "+s.name, 5000, func(name string, count int) contestant { return s.uploading(name, sources[count]) })
	s.tenfoldFiles("5,000 files from "+s.name, 5000, func(name string, count int) contestant { return s.downloading(name, sources[count]) })
}

func BenchmarkTenfoldMinIOSmallFiles(b *testing.B) { newArena(b).minIO().tenfoldAsTargetAndSource() }
func BenchmarkTenfoldSFTPSmallFiles(b *testing.B)  { newArena(b).openSSH().tenfoldAsTargetAndSource() }
