package targetname_test

import (
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
)

func TestNamesThatMayLand(t *testing.T) {
	longest := strings.Repeat("x", targetname.MaxPartLength)
	for name, want := range map[string]string{
		"./a//b/": "a/b", "a..b": "a..b", ".piecewise-notes": ".piecewise-notes", "caf\xe9": "caf\xe9", longest: longest,
	} {
		if got, err := targetname.Clean(name); err != nil || got != want {
			t.Errorf("%q gave %q and %v", name, got, err)
		}
	}
}

func TestNamesThatAreRefused(t *testing.T) {
	for says, names := range map[string][]string{
		"too long":      {strings.Repeat("x", targetname.MaxPartLength+1), strings.Repeat("x/", targetname.MaxLength/2) + "x"},
		"NUL":           {"a\x00b"},
		"absolute path": {"/etc/passwd"},
		`holds ".."`:    {"../a", "a/../b"},
		"names no file": {"", "./"},
		"own state":     {".piecewise/ledger", "a/.PIECEWISE", ".piecewise. /a", ".piecewise:stream", "PIECEW~1/a"},
	} {
		for _, name := range names {
			if _, err := targetname.Clean(name); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("%.40q gave %v, want %q", name, err, says)
			}
		}
	}
}
