//go:build linux

package media_test

import (
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestResendWritesNothingBeneathAMountPoint(t *testing.T) {
	g := newGap(t, testtool.Ext4, "queue")
	g.write("in/lost", 1, 100)
	g.load(g.blankDisk())
	g.write("in/lost", 2, 100)
	second := g.blankDisk()
	g.load(second)
	g.unload(second, 3)
	testtool.WriteFile(g, g.path("status.json"), testtool.Run(g, g.dir, 0, "status", "--into", "out", "--json").Stdout())
	testtool.Run(g, g.dir, 1, "resend", "status.json", "--to", filepath.Join(g.here, g.folder)).Says("no disk is mounted")
}
