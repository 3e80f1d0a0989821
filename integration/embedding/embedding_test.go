// Package embedding_test builds programs in a module of their own, as users do.
package embedding_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// build returns the binary of each program.
func build(t *testing.T, programs ...string) (binaries []string) {
	t.Helper()
	const module = "github.com/piecewise-mft/piecewise"
	dir := t.TempDir()
	// It requires what we do, so that nothing needs to be looked up.
	ours := testtool.ReadFile(t, filepath.Join(testtool.Checkout(), "go.mod"))
	theirs := strings.Replace(ours, "module "+module, "module example.com/user", 1)
	theirs += fmt.Sprintf("\nrequire %s v0.0.0\nreplace %s => %q\n", module, module, testtool.Checkout())
	testtool.WriteFile(t, filepath.Join(dir, "go.mod"), theirs)
	testtool.WriteFile(t, filepath.Join(dir, "go.sum"), testtool.ReadFile(t, filepath.Join(testtool.Checkout(), "go.sum")))
	for i, program := range programs {
		name := fmt.Sprint("program", i)
		testtool.WriteFile(t, filepath.Join(dir, name, "main.go"), program)
		binaries = append(binaries, filepath.Join(dir, "bin", name))
	}
	command := exec.Command("go", "build", "-o", "bin/", "./...")
	command.Dir = dir
	testtool.StartCommand(t, command).Expect(0)
	return binaries
}

func start(t *testing.T, dir, binary, queue string) *testtool.Process {
	command := exec.Command(binary, queue)
	command.Dir = dir
	command.Env = append(os.Environ(), "XDG_STATE_HOME="+dir)
	return testtool.StartCommand(t, command)
}

// throughBothQueues gives each a folder with the file payroll.dat, and expects that in inbox afterwards.
func throughBothQueues(t *testing.T, transfer func(t *testing.T, dir, queue string)) {
	for name, address := range map[string]func(testing.TB) string{"folder": func(testing.TB) string { return "queue" }, "RabbitMQ": testbroker.Queue} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			testtool.WriteFile(t, filepath.Join(dir, "payroll.dat"), append(testtool.RandomBytes(1, 2<<20), make([]byte, 1<<20)...))
			transfer(t, dir, address(t))
			testtool.Same(t, filepath.Join(dir, "payroll.dat"), filepath.Join(dir, "inbox", "payroll.dat"))
		})
	}
}

func TestTheManualsProgramsSendAndReceive(t *testing.T) {
	t.Parallel()
	page := testtool.ReadFile(t, filepath.Join(testtool.Checkout(), "docs", "embedding.md"))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1)
	binaries := build(t, blocks[0][1], blocks[1][1])
	throughBothQueues(t, func(t *testing.T, dir, queue string) {
		testtool.Run(t, dir, 0, "keygen", "transfer.key")
		receiver := start(t, dir, binaries[1], queue)
		start(t, dir, binaries[0], queue).Expect(0).Says("it landed as payroll.dat")
		receiver.Says("landed inbox/payroll.dat")
		if err := receiver.Cmd.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		receiver.Expect(0)
	})
}

// The program was written for the first release, and never changes.
func TestAProgramForTheFirstReleaseStillWorks(t *testing.T) {
	t.Parallel()
	binary := build(t, testtool.ReadFile(t, filepath.Join("testdata", "first", "main.go")))[0]
	throughBothQueues(t, func(t *testing.T, dir, queue string) {
		start(t, dir, binary, queue).Expect(0).Says("refused the key rate", "landed payroll.dat", "status has 1 file")
	})
}

func TestPublicPackagesImportNothingHeavy(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-deps", ".", "./message", "./iterator", "./aggregator", "./queue/...", "./seal", "./config")
	list.Dir = testtool.Checkout()
	imports := testtool.StartCommand(t, list).Expect(0).Stdout()
	heavy := regexp.MustCompile(`(?i).*(gocloud|aws|azure|cloud\.google|sftp|jlaffaye|parquet|avro|goja|cobra|mpb|pgx|prometheus).*`)
	if found := heavy.FindAllString(imports, -1); found != nil {
		t.Errorf("they import %v", found)
	}
}
