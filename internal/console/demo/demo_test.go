package demo

import (
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/config"
)

func TestTheConfigIsValidAndEachSenderGetsAFile(t *testing.T) {
	folder := t.TempDir()
	path, err := Prepare(folder)
	if err != nil {
		t.Fatal(err)
	}
	file, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := (&feeder{folder: folder}).step(0); err != nil {
		t.Fatal(err)
	}
	for _, sender := range file.Senders {
		if files, _ := filepath.Glob(filepath.Join(sender.Source[0], "*")); len(files) == 0 {
			t.Errorf("%s has nothing to send", sender.Label)
		}
	}
}
