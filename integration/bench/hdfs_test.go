package bench_test

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/hdfs"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// throughHDFS sends a file into HDFS and from there to the disk again, each time through a folder queue.
func (a *arena) throughHDFS(name, source string, cluster *testserver.Cluster) contestant {
	return contestant{name: name, check: a.checkAndEmpty(source, cluster), run: func(dir string) {
		a.piecewise(dir, "send", source, "--to", "there")
		a.piecewise(dir, "receive", "--from", "there", "--into", cluster.Native.URL(""), "--once", "--state", "staging")
		a.piecewise(dir, "send", cluster.Native.URL(filepath.Base(source)), "--to", "back")
		a.piecewise(dir, "receive", "--from", "back", "--into", "out", "--once")
	}}
}

// driverAlone does FsShell's job with Piecewise's driver, and so with no queue, staging or SHA-256.
func (a *arena) driverAlone(name, source string, cluster *testserver.Cluster) contestant {
	return contestant{name: name, check: a.checkAndEmpty(source, cluster), run: func(dir string) {
		address, key, err := remote.Parse(cluster.Native.URL(filepath.Base(source)))
		a.must(err)
		driver, err := hdfs.New(a.Context(), address)
		a.must(err)
		defer driver.Close()
		file, err := os.Open(source)
		a.must(err)
		defer file.Close()
		a.must(driver.Put(a.Context(), key, file, gibibyte, store.PutOptions{}))

		object, err := driver.Stat(a.Context(), key)
		a.must(err)
		content, err := driver.Open(a.Context(), object, 0)
		a.must(err)
		defer content.Close()
		a.must(os.Mkdir(filepath.Join(dir, "out"), 0o777))
		a.input(filepath.Join(filepath.Base(dir), "out", filepath.Base(source)), content, gibibyte)
	}}
}

func (a *arena) checkAndEmpty(source string, cluster *testserver.Cluster) func(string) {
	return func(dir string) {
		a.sameAs(source)(dir)
		a.execute(dir, cluster.Shell("-rm", path.Join(cluster.Native.Root, filepath.Base(source))))
	}
}

func (a *arena) execute(dir string, command *exec.Cmd) {
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		a.Fatalf("%v\n%s", err, output)
	}
}

// fsShell is Hadoop's own client. It syncs nothing.
func (a *arena) fsShell(name, source string, cluster *testserver.Cluster) contestant {
	return contestant{name: name, check: a.checkAndEmpty(source, cluster), run: func(dir string) {
		a.execute(dir, cluster.Shell("-put", source, cluster.Native.Root))
		a.shell(dir, "mkdir out")
		a.execute(dir, cluster.Shell("-get", path.Join(cluster.Native.Root, filepath.Base(source)), "out"))
	}}
}

func BenchmarkHDFS(b *testing.B) {
	a := newArena(b)
	cluster := testserver.HDFSForBenchmarks(b)
	source := a.input("random", testtool.Random(1), gibibyte)
	t := a.race(rounds(), a.throughHDFS("piecewise", source, cluster), a.driverAlone("driver", source, cluster), a.fsShell("FsShell", source, cluster))
	const job = "1 GiB to HDFS and back"
	a.publish([]ratio{
		{job, "Hadoop's FsShell -put and -get", t["piecewise"], t["FsShell"], 0.8},
		{job + ", the driver alone", "Hadoop's FsShell -put and -get", t["driver"], t["FsShell"], 0},
	}, fact{"Memory, " + job, a.takePeaks(), "128 MiB"})
}

func BenchmarkTenfoldHDFS(b *testing.B) {
	a := newArena(b)
	cluster := testserver.HDFSForBenchmarks(b)
	small, large := a.input("small", testtool.Random(1), 3*gibibyte/10), a.input("large", testtool.Random(1), 3*gibibyte)
	a.tenfold("3 GiB to HDFS and back", a.throughHDFS("0.3 GiB", small, cluster), a.throughHDFS("3 GiB", large, cluster), "128 MiB")
}
