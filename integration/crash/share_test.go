//go:build linux

package crash_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestEverythingOnAShare(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"plain": nil, "permissions": {"--permissions", "0640"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.put(within(inbox, dispatched))
			r.put(files{root + "/a": "old"})
			r.disk.ActAsShare()
			receiver := r.receive(append(flags, keepBoth...)...)
			r.send("--count", "1KiB", "--wait", "--archive", "@"+sourceDisk+"/done").Expect(0)
			receiver.Stop()
			all, want := r.files(), files{"a": "old", "a-1": dispatched["a"], "sub/b": dispatched["sub/b"]}
			must(t, cmp.Or(sameFiles("the target", under(all, root), want), sameFiles("the archive", under(all, sourceDisk+"/done"), dispatched)))
			if warned := strings.Contains(receiver.Stderr(), "without the permissions"); warned != (flags != nil) {
				t.Fatalf("a warning is due exactly if permissions were asked for:\n%s", receiver.Stderr())
			}
		})
	}
}

func TestQueuesMountVanishes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	local := func(name string) string { return filepath.Join(r.dir, name) }
	lands := func(name string) {
		testtool.Eventually(t, name+" lands", func() bool { return testtool.Exists(local("out/"+name)) && !testtool.Exists(local("in/"+name)) })
	}
	testtool.WriteFile(t, local("in/before"), "1")
	sender := r.start("send", "in", "--to", "@"+queueDisk, "--target-name", ".", "--state", "state",
		"--watch", "--settle", "50ms", "--wait", "--after", "delete")
	receiver := r.start("receive", "--from", "@"+queueDisk, "--into", "out")
	lands("before")

	r.disk.Unmount()
	beneath := r.disk.Path(queueDisk)
	must(t, os.Mkdir(beneath, 0o777))
	testtool.WriteFile(t, local("in/during"), "2")
	sender.Says("waiting", "vanished")
	receiver.Says("waiting", "vanished")
	r.disk.Mount()
	lands("during")

	sender.Stop()
	receiver.Stop()
	r.disk.Unmount()
	if entries, err := os.ReadDir(beneath); err != nil || len(entries) > 0 {
		t.Fatalf("beneath the mount lie %v (%v)", entries, err)
	}
}
