package source_test

import (
	"errors"
	"io"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func withControlFiles(after string) source.Settings {
	settings := from("in")
	settings.After = after
	settings.ControlPattern = `(.*)\.(csv|txt)`
	settings.ControlName = "$1.ctl"
	return settings
}

func TestControlFileWithoutDataIsReported(t *testing.T) {
	workIn(t, files{"in/a.csv": "", "in/a.ctl": "", "in/b.ctl": ""})
	if got := walk(t, selectFiles(t, withControlFiles(source.Keep))); got != "in/a.csv skipped:in/b.ctl" {
		t.Errorf("got %q", got)
	}
}

func TestCheckAgainstAControlFile(t *testing.T) {
	workIn(t, files{"in/a.csv": "1\n2\n"})
	selection := selectFiles(t, withControlFiles(source.Keep))
	f := look(t, selection, "in/a.csv")
	if err := selection.Check(t.Context(), &f); !errors.Is(err, source.ErrAwaitsControl) {
		t.Errorf("without a control file: %v", err)
	}
	for _, wrong := range []string{"count=3", "no keys"} {
		testtool.WriteFile(t, "in/a.ctl", wrong)
		err := selection.Check(t.Context(), &f)
		refused, isRefused := errors.AsType[*source.RefusedError](err)
		if !isRefused || refused.ControlVersion != f.Control.Version || fault.CodeOf(err) != fault.ControlMismatch {
			t.Errorf("%q gave %v", wrong, err)
		}
	}
	testtool.WriteFile(t, "in/a.ctl", "count=2")
	must(t, selection.Check(t.Context(), &f))

	testtool.WriteFile(t, "in/a.csv", "changed")
	if err := selection.Check(t.Context(), &f); !errors.Is(err, store.ErrChanged) || fault.Is(err) {
		t.Errorf("a file that has changed gave %v", err)
	}
}

func TestOpenChecksTheStoresChecksum(t *testing.T) {
	workIn(t, files{"in/a": "abc"})
	settings := from("in")
	settings.VerifySource = true
	selection := selectFiles(t, settings)
	for digest, want := range map[string]fault.Code{"900150983cd24fb0d6963f7d28e17f72": "", "00": fault.ChecksumMismatch} {
		f := look(t, selection, "in/a")
		f.Digest = digest
		f.DigestAlgorithm = checksum.MD5
		content, err := selection.Open(t.Context(), f)
		must(t, err)
		_, err = io.ReadAll(content)
		must(t, content.Close())
		if fault.CodeOf(err) != want || (err == nil) != (want == "") {
			t.Errorf("the digest %s gave %v", digest, err)
		}
	}
}
