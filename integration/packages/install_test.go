// Package packages tests what scripts/dist builds, as it is once installed.
package packages

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const unitPath = "/usr/lib/systemd/system/piecewise.service"

// host is a private root that dpkg installs into.
type host struct {
	root, deb string
}

func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	return testtool.StartCommand(t, command).Expect(0).Output()
}

func wantAll(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("no %s in:\n%s", pattern, text)
		}
	}
}

// dist returns the folder that scripts/dist has filled.
func dist(t *testing.T, binary, formats string) string {
	t.Helper()
	out := t.TempDir()
	run(t, exec.Command(filepath.Join(testtool.Checkout(), "scripts", "dist"), "--binary", binary, "--formats", formats, "--version", "v1.2.3", "--out", out))
	return out
}

func install(t *testing.T) host {
	t.Helper()
	binary, err := testtool.BuildBinary()
	if err != nil {
		t.Fatal(err)
	}
	h := host{t.TempDir(), filepath.Join(dist(t, binary, "deb"), "piecewise_1.2.3_"+runtime.GOARCH+".deb")}
	for name, content := range map[string]string{
		"etc/passwd":          "root:x:0:0::/root:/bin/sh\n",
		"etc/group":           "root:x:0:\n",
		"var/lib/dpkg/status": "Package: passwd\nStatus: install ok installed\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: the host's\n",
	} {
		testtool.WriteFile(t, h.path(name), content)
	}
	h.dpkg(t, "--install", h.deb)
	return h
}

func (h host) path(name string) string { return filepath.Join(h.root, name) }

func (h host) dpkg(t *testing.T, args ...string) {
	t.Helper()
	command := exec.Command("fakeroot", append([]string{"dpkg", "--root", h.root, "--log", h.path("dpkg.log"), "--force-script-chrootless"}, args...)...)
	command.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	run(t, command)
}

// rebase points the absolute paths in a text into the private root.
func (h host) rebase(text string) string {
	return regexp.MustCompile(`/(usr|etc|var)/`).ReplaceAllStringFunc(text, func(top string) string { return h.root + top })
}

// startService runs the unit's commands, in its folder and with its environment.
func (h host) startService(t *testing.T) *testtool.Process {
	t.Helper()
	unit := h.rebase(testtool.ReadFile(t, h.path(unitPath)))
	setting := func(key string) string {
		return regexp.MustCompile(`(?m)^` + key + `=(.*)`).FindStringSubmatch(unit)[1]
	}
	command := func(key string) *exec.Cmd {
		argv := strings.Fields(setting(key))
		command := exec.Command(argv[0], argv[1:]...)
		command.Dir, command.Env = setting("WorkingDirectory"), []string{setting("Environment")}
		return command
	}
	run(t, command("ExecStartPre"))
	return testtool.StartCommand(t, command("ExecStart"))
}

// await waits for files, and shows the service's output if it ends first.
func await(t *testing.T, service *testtool.Process, paths ...string) {
	t.Helper()
	for _, path := range paths {
		testtool.Eventually(t, path+" exists", func() bool {
			select {
			case <-service.Ended():
				t.Fatalf("the service ended:\n%s", service.Output())
			default:
			}
			return testtool.Exists(path)
		})
	}
}

// The steps share one installation, since packaging is the slow part.
func TestPackages(t *testing.T) {
	h := install(t)
	t.Run("contents", h.testContents)
	t.Run("other formats", h.testOtherFormats)
	t.Run("unit", h.testUnit)
	t.Run("example config", h.testExampleConfig)
	t.Run("unattended", h.testUnattended)
	t.Run("upgrade and removal", h.testUpgradeAndRemoval)
}

func (h host) testContents(t *testing.T) {
	wantAll(t, run(t, exec.Command("dpkg-deb", "--contents", h.deb)),
		`^-rwxr-xr-x root/root .* \./usr/bin/piecewise$`,
		`^drwxr-x--- root/piecewise .* \./etc/piecewise/$`,
		`^drwx------ piecewise/piecewise .* \./var/lib/piecewise/$`,
		`^drwxrws--- piecewise/piecewise .* \./var/spool/piecewise/outbox/$`,
		`/man1/piecewise\.1\.gz$`, `/vendor-completions/_piecewise$`, `/piecewise\.fish$`, `/docs/install\.md$`)
	wantAll(t, testtool.ReadFile(t, h.path("etc/passwd")), `^piecewise:.*:/var/lib/piecewise:/usr/sbin/nologin$`)
	wantAll(t, run(t, exec.Command("zcat", h.path("usr/share/man/man1/piecewise-send.1.gz"))), `^\.TH "?PIECEWISE-SEND`, `control\\?-pattern`)
	wantAll(t, run(t, exec.Command("bash", "-c", `source "$0" && complete -p piecewise`, h.path("usr/share/bash-completion/completions/piecewise"))), `^complete .* piecewise$`)
}

// A launcher stands in for the binary, which takes many seconds to compress.
func (h host) testOtherFormats(t *testing.T) {
	launcher := filepath.Join(t.TempDir(), "piecewise")
	if err := os.WriteFile(launcher, []byte("#!/bin/sh\nexec '"+h.path("usr/bin/piecewise")+"' \"$@\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	check := exec.Command("sh", "-c", "sha256sum --check SHA256SUMS && tar -tzf *.tar.gz")
	check.Dir = dist(t, launcher, "tar,rpm")
	wantAll(t, run(t, check), `\.rpm: OK`, `\.tar\.gz: OK`, `^piecewise_1\.2\.3_linux_\w+/piecewise$`, `/completions/piecewise\.ps1$`)
}

func (h host) testUnit(t *testing.T) {
	// The host's own systemd supplies the targets that the unit names.
	unit := filepath.Join(t.TempDir(), "piecewise.service")
	testtool.WriteFile(t, unit, h.rebase(testtool.ReadFile(t, h.path(unitPath))))
	if complaints := run(t, exec.Command("systemd-analyze", "verify", "--man=no", unit)); strings.Contains(complaints, "piecewise") {
		t.Error(complaints)
	}
	run(t, exec.Command("systemd-analyze", "security", "--offline=true", "--threshold=20", "--no-pager", unit))
}

func (h host) testExampleConfig(t *testing.T) {
	config, spool := h.path("etc/piecewise/piecewise.yaml"), h.path("var/spool/piecewise")
	testtool.WriteFile(t, config, h.rebase(testtool.ReadFile(t, config)))
	testtool.WriteFile(t, filepath.Join(spool, "outbox", "hello.txt"), "hello")
	service := h.startService(t)
	await(t, service, filepath.Join(spool, "inbox", "hello.txt"), filepath.Join(spool, "archive", "hello.txt"))
	testtool.Same(t, filepath.Join(spool, "archive"), filepath.Join(spool, "inbox"))
	if code := service.Stop(); code != 0 {
		t.Errorf("SIGTERM gave exit code %d, which systemd counts as a failure", code)
	}
	if state, err := os.ReadDir(h.path("var/lib/piecewise")); err != nil || len(state) == 0 {
		t.Errorf("the state is not in the unit's StateDirectory (%v)", err)
	}
	// An operator's shell lacks the unit's environment.
	status := exec.Command(h.path("usr/bin/piecewise"), "status", config)
	status.Env = []string{"HOME=" + t.TempDir()}
	wantAll(t, run(t, status), `^Sent: 1$`, `^Landed: 1$`)
}

func (h host) testUpgradeAndRemoval(t *testing.T) {
	config, waiting := h.path("etc/piecewise/piecewise.yaml"), h.path("var/spool/piecewise/outbox/waiting")
	const edited = "# edited\n"
	testtool.WriteFile(t, config, edited)
	testtool.WriteFile(t, waiting, "not sent yet")
	h.dpkg(t, "--install", h.deb)
	if got := testtool.ReadFile(t, config); got != edited {
		t.Errorf("the config is now %q", got)
	}
	h.dpkg(t, "--purge", "piecewise")
	if testtool.Exists(h.path("usr/bin/piecewise")) || !testtool.Exists(waiting) {
		t.Error("a purge must take the binary and leave the spool")
	}
}
