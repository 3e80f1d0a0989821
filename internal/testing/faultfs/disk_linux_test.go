package faultfs_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// shell runs a script in volume a, and returns all that it printed.
func shell(t *testing.T, disk *faultfs.Disk, script string) string {
	t.Helper()
	command := exec.Command("sh", "-c", `export LC_ALL=C; cd "$0" || exit; `+script+"; true", disk.Path("a"))
	return testtool.StartCommand(t, command).Expect(0).Output()
}

func regularFiles(s *faultfs.Snapshot) map[string]string {
	files := s.Files()
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "/") })
	return files
}

func TestPowerLossKeepsOnlyWhatWasSynced(t *testing.T) {
	type files = map[string]string
	disk := faultfs.New(t, "a", "spared")
	start := disk.Snapshot().With(files{"a/d/old": "old"})
	for script, want := range map[string]files{
		"printf x >f":                               {"a/d/old": "old"},
		"printf x >f; sync f":                       {"a/d/old": "old"},
		"printf x >f; sync .":                       {"a/d/old": "old", "a/f": ""},
		"printf x >f; sync f .; printf y >>f":       {"a/d/old": "old", "a/f": "x"},
		"mkdir e; printf x >e/f; sync e/f e":        {"a/d/old": "old"},
		"printf x >f; mv f d/old; sync d":           {"a/d/old": ""},
		"printf x >f; sync f; mv f d/old; sync d .": {"a/d/old": "x"},
		"mv d/old f":                                {"a/d/old": "old"},
		"mv d/old f; sync d":                        {"a/d/old": "old"},
		"mv d/old f; sync .":                        {"a/f": "old"},
		"ln -s d l; sync .; rm l/old; sync l":       {"a/l": "d"},
		"ln d/old f; sync .":                        {"a/d/old": "old", "a/f": "old"},
		"truncate -s 1 d/old; sync d/old":           {"a/d/old": "o"},
		"rm d/old":                                  {"a/d/old": "old"},
		"rm -r d; sync .":                           {},
		"printf x >../spared/f":                     {"a/d/old": "old", "spared/f": "x"},
	} {
		disk.Restore(start)
		if output := shell(t, disk, script); output != "" {
			t.Fatalf("%s: %s", script, output)
		}
		if got := regularFiles(disk.Snapshot().After(faultfs.Outage{Spared: []string{"spared"}})); !maps.Equal(got, want) {
			t.Errorf("%s left %q, want %q", script, got, want)
		}
	}
}

func TestPowerLossCanKeepNamesWithoutData(t *testing.T) {
	disk := faultfs.New(t, "a")
	shell(t, disk, "printf x >f; mv f g")
	if got := regularFiles(disk.Snapshot().After(faultfs.Outage{KeepsNames: true})); !maps.Equal(got, map[string]string{"a/g": ""}) {
		t.Fatal(got)
	}
}

func TestAttributesAreSavedWithTheirFile(t *testing.T) {
	disk := faultfs.New(t, "a")
	shell(t, disk, "for name in f g; do touch -d @100 $name; chmod 400 $name; done; sync f .")
	for name, isSaved := range map[string]bool{"a/f": true, "a/g": false} {
		mode, modified := disk.Snapshot().After(faultfs.Outage{}).Stat(name)
		if (mode == 0o400) != isSaved || (modified.Unix() == 100) != isSaved {
			t.Errorf("%s has the mode %v and the time %v", name, mode, modified)
		}
	}
}

func TestChangeTimeIsSavedWithItsRename(t *testing.T) {
	disk := faultfs.New(t, "a")
	before := shell(t, disk, ": >f; sync f .; stat -c %z f")
	after := shell(t, disk, "mv f g; stat -c %z g")
	renamed := disk.Snapshot()
	for _, round := range []struct {
		keepsNames bool
		want       string
	}{{false, before}, {true, after}} {
		disk.Restore(renamed.After(faultfs.Outage{KeepsNames: round.keepsNames}))
		if got := shell(t, disk, "stat -c %z *"); got != round.want || before == after {
			t.Errorf("the time was %s, then %s, and is %s", before, after, got)
		}
	}
}

func TestSyncfsRequestSavesOneVolume(t *testing.T) {
	disk := faultfs.New(t, "a", "b")
	request := fmt.Sprintf(`perl -e 'open(F, "<", ".") and ioctl(F, %d, 0) or die $!'`, faultfs.SyncfsRequest)
	output := shell(t, disk, "mkdir d; printf x >d/f; printf x >../b/f; "+request+"; printf y >>d/f")
	if got := regularFiles(disk.Snapshot().After(faultfs.Outage{})); !maps.Equal(got, map[string]string{"a/d/f": "x"}) {
		t.Fatal(got, output)
	}
}

func TestSeededPowerLossKeepsAPart(t *testing.T) {
	disk := faultfs.New(t, "a")
	shell(t, disk, "printf xy >f; sync .; mv f g")
	seen := map[string]bool{}
	for seed := range uint64(200) {
		outage := faultfs.Outage{Seed: seed}
		files := regularFiles(disk.Snapshot().After(outage))
		if len(files) != 1 || !maps.Equal(files, regularFiles(disk.Snapshot().After(outage))) {
			t.Fatalf("seed %d left %q, or something else the second time", seed, files)
		}
		for name, content := range files {
			seen[name+"="+content] = true
		}
	}
	want := map[string]bool{"a/f=": true, "a/f=xy": true, "a/f=\x00\x00": true, "a/g=": true, "a/g=xy": true, "a/g=\x00\x00": true}
	if !maps.Equal(seen, want) {
		t.Fatalf("saw %v", seen)
	}
}

func TestAnyStepCanBeRestored(t *testing.T) {
	disk := faultfs.New(t, "a")
	steps := disk.Record(func() { shell(t, disk, "printf x >f; sync .; printf y >>f; rm f") })
	var names []string
	for _, step := range steps {
		names = append(names, step.Step)
	}
	if got := strings.Join(names, ", "); got != "create f, write f, fsync a, write f, remove f" {
		t.Fatal(got)
	}
	for _, round := range []struct {
		disk *faultfs.Snapshot
		want string
	}{{steps[1], "xz"}, {steps[3], "xyz"}, {steps[3].After(faultfs.Outage{}), "z"}, {steps[3].Without("a/f"), "z"}} {
		disk.Restore(round.disk)
		if got := shell(t, disk, "printf z >>f; cat f"); got != round.want {
			t.Errorf("after %s the file holds %q, want %q", round.disk.Step, got, round.want)
		}
	}
}

func TestQuotaBindsOneVolume(t *testing.T) {
	disk := faultfs.New(t, "a", "b")
	disk.SetQuota("a", 12<<10)
	output := shell(t, disk, "head -c 20000 /dev/zero >f; mkdir d; head -c 20000 /dev/zero >../b/f")
	if files := disk.Snapshot().Files(); strings.Count(output, "No space left") != 2 || len(files["a/f"]) != 8<<10 || len(files["b/f"]) != 20000 {
		t.Fatalf("wrote %d and %d bytes:\n%s", len(files["a/f"]), len(files["b/f"]), output)
	}
	disk.LiftQuota("a")
	if output := shell(t, disk, "mkdir d"); output != "" || disk.Snapshot().Usage("a") != 16<<10 {
		t.Fatalf("%d bytes are used:\n%s", disk.Snapshot().Usage("a"), output)
	}
}

func TestShareRefusesWhatSharesDo(t *testing.T) {
	disk := faultfs.New(t, "a")
	disk.ActAsShare()
	for script, want := range map[string]string{"chmod 600 f": "not permitted", "ln f g": "Invalid argument", "sync .": "Invalid argument"} {
		if output := shell(t, disk, ": >f; "+script); !strings.Contains(output, want) {
			t.Errorf("%s said %q", script, output)
		}
	}
}

func TestLocksExclude(t *testing.T) {
	if output := shell(t, faultfs.New(t, "a"), "flock f flock -n f true || echo held"); output != "held\n" {
		t.Fatal(output)
	}
}

func TestUnmountLeavesAnEmptyFolder(t *testing.T) {
	disk := faultfs.New(t, "a")
	shell(t, disk, "printf x >f")
	disk.Unmount()
	if entries, err := os.ReadDir(disk.Path(".")); err != nil || len(entries) > 0 {
		t.Fatal(entries, err)
	}
	disk.Mount()
	if got := shell(t, disk, "cat f"); got != "x" {
		t.Fatal(got)
	}
}
