package piecewise_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/piecewise-mft/piecewise"
	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/seal"
)

func inTempFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("XDG_STATE_HOME", "state")
	testtool.WriteFile(t, "in/a.txt", strings.Repeat("payroll\n", 300_000))
	testtool.WriteFile(t, "in/sub/b.txt", "")
}

// background runs a call until the test ends, and expects it to last that long.
func background(t *testing.T, call func(context.Context) error) {
	ended := make(chan error)
	go func() { ended <- call(t.Context()) }()
	t.Cleanup(func() {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("it ended with %v", err)
		}
	})
}

func receiveInBackground(t *testing.T, options piecewise.ReceiveOptions) {
	background(t, func(ctx context.Context) error {
		_, err := piecewise.Receive(ctx, options)
		return err
	})
}

func TestAPartnersFolderLandsUnderItsNameAndIsDeletedOnSignedReceipts(t *testing.T) {
	inTempFolder(t)
	branch, branchErr := seal.NewIdentity()
	office, officeErr := seal.NewIdentity()
	if err := errors.Join(branchErr, officeErr, os.CopyFS("want", os.DirFS("in"))); err != nil {
		t.Fatal(err)
	}
	receiveInBackground(t, piecewise.ReceiveOptions{
		From: "queue", Into: "out", Identities: []*seal.Identity{office}, Partners: []seal.Partner{{Name: "branch", Key: branch.Public()}},
		Name: "${partner}-${targetName}",
	})
	result, err := piecewise.Send(t.Context(), piecewise.SendOptions{
		Source: []string{"in"}, To: []string{"queue"}, Identity: branch, Recipients: []*seal.PublicKey{office.Public()}, Wait: true, After: piecewise.Delete,
	})
	if err != nil || testtool.Exists("in/a.txt") {
		t.Fatalf("the source is still there, or %v", err)
	}
	testtool.Same(t, "want", "out/branch/branch-in")
	sent := result.Files[0]
	proof, err := seal.ParseProof(sent.Receipt)
	if err != nil || proof.Check([]*seal.PublicKey{branch.Public(), office.Public()}) != nil || proof.Checksum != sent.Checksum {
		t.Errorf("the event is %+v, with the proof %+v, %v", sent, proof, err)
	}
}

func TestASealedFolderCrossesARelayAndIsDeletedOnItsReceipts(t *testing.T) {
	inTempFolder(t)
	key, err := seal.Generate("key")
	if err := errors.Join(err, os.CopyFS("want", os.DirFS("in"))); err != nil {
		t.Fatal(err)
	}
	receiveInBackground(t, piecewise.ReceiveOptions{From: "far", Into: "out", KeyFile: "key"})
	background(t, func(ctx context.Context) error {
		_, err := piecewise.Relay(ctx, piecewise.RelayOptions{From: "near", To: "far"})
		return err
	})
	result, err := piecewise.Send(t.Context(), piecewise.SendOptions{
		Source: []string{"in"}, To: []string{"near"}, Keys: []seal.Key{key}, Compress: true, Wait: true, After: piecewise.Delete,
	})
	if err != nil || len(result.Files) != 2 || result.Files[0].Target != "in/a.txt" || result.Files[0].Size != 2_400_000 {
		t.Fatalf("got %+v, %v", result, err)
	}
	testtool.Same(t, "want", "out/in")
	if testtool.Exists("in/a.txt") {
		t.Error("the source is still there")
	}
}

func TestARefusalReachesTheSenderWithItsCode(t *testing.T) {
	inTempFolder(t)
	receiveInBackground(t, piecewise.ReceiveOptions{From: "queue", Into: "out", Prepare: func(_ context.Context, f *aggregator.File) error {
		if f.Name == "in/a.txt" {
			return aggregator.Refuse(errors.New("it is not wanted"))
		}
		return nil
	}})
	result, err := piecewise.Send(t.Context(), piecewise.SendOptions{Source: []string{"in"}, To: []string{"queue"}, Wait: true, After: piecewise.Delete})
	failed, is := errors.AsType[*piecewise.Error](err)
	if !is || !errors.Is(err, piecewise.ErrFailed) || len(result.Files) != 1 || !testtool.Exists("in/a.txt") {
		t.Fatalf("got %+v, %v", result, err)
	}
	if e := failed.Events[0]; e.Kind != piecewise.FileRefused || e.ReasonCode != piecewise.ReasonRefused || !strings.Contains(err.Error(), "it is not wanted") {
		t.Errorf("the failure is %+v", e)
	}
}

func TestAReaderLandsOnlyIfItEndsWell(t *testing.T) {
	inTempFolder(t)
	broken := io.MultiReader(strings.NewReader("first half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	options := piecewise.SendOptions{Reader: broken, TargetName: "broken", To: []string{"queue"}, Cut: iterator.Options{Count: 4}}
	if _, err := piecewise.Send(t.Context(), options); !errors.Is(err, piecewise.ErrFailed) {
		t.Errorf("a broken reader gives %v", err)
	}
	if _, err := piecewise.Receive(t.Context(), piecewise.ReceiveOptions{From: "queue", Into: "out", Once: true}); !errors.Is(err, piecewise.ErrIncomplete) {
		t.Errorf("its receiver gives %v", err)
	}
	if testtool.Exists("out/broken") {
		t.Error("half of it has landed")
	}
}

func TestAWaitThatTimesOutGoesOnInTheNextCall(t *testing.T) {
	inTempFolder(t)
	options := piecewise.SendOptions{Source: []string{"in/sub/b.txt"}, To: []string{"queue"}, Wait: true, WaitTimeout: 500 * time.Millisecond}
	if _, err := piecewise.Send(t.Context(), options); !errors.Is(err, piecewise.ErrTimeout) {
		t.Fatalf("got %v", err)
	}
	received, err := piecewise.Receive(t.Context(), piecewise.ReceiveOptions{From: "queue", Into: "out", Once: true})
	if err != nil || len(received.Files) != 1 {
		t.Fatalf("got %+v, %v", received, err)
	}
	options.WaitTimeout = 0
	if sent, err := piecewise.Send(t.Context(), options); err != nil || sent.Files[0].TransferID != received.Files[0].TransferID {
		t.Errorf("got %+v, %v", sent, err)
	}
}

func TestAWatcherSendsFilesAsTheyCome(t *testing.T) {
	inTempFolder(t)
	sent := make(chan string, 10)
	background(t, func(ctx context.Context) error {
		_, err := piecewise.Send(ctx, piecewise.SendOptions{
			Source: []string{"in"}, Include: []*regexp.Regexp{regexp.MustCompile(`\.csv$`)}, To: []string{"queue"}, Watch: true, Settle: -1,
			OnEvent: func(e piecewise.Event) { sent <- e.TargetName },
		})
		return err
	})
	testtool.WriteFile(t, "late.csv", "data")
	if err := os.Rename("late.csv", "in/late.csv"); err != nil || <-sent != "in/late.csv" {
		t.Errorf("another file was sent, or %v", err)
	}
}

func TestWrongOptionsNameTheirFieldAndBeginNothing(t *testing.T) {
	inTempFolder(t)
	in, queue := []string{"in"}, []string{"queue"}
	for want, options := range map[string]piecewise.SendOptions{
		"Source":     {To: queue},
		"To":         {Source: in, To: []string{"amqp://app:hunter2@broker/?qeue=files"}},
		"TrustQueue": {Source: in, To: queue, TrustQueue: true},
		"After":      {Source: in, To: queue, After: "Delete"},
		"KeyFile":    {Source: in, To: queue, KeyFile: "missing"},
		"TargetName": {Reader: strings.NewReader(""), To: queue},
		"Routes":     {Source: in, To: queue, Routes: []piecewise.Route{{When: "size <", To: queue}}},
		"Properties": {Source: in, To: queue, Properties: map[string]string{"Checksum": "0"}},
		"":           {Source: []string{"sftp://app:hunter2@host/in"}, To: queue},
	} {
		_, err := piecewise.Send(t.Context(), options)
		if rejected, is := errors.AsType[*piecewise.OptionError](err); !is || rejected.Option != want || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want an error about %q, got %v", want, err)
		}
	}
	if left, _ := filepath.Glob("*"); len(left) != 1 {
		t.Errorf("there are %q", left)
	}
}
