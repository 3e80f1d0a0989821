package dest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

// newPlace returns a folder of the local store, used as any other store's is.
func newPlace(t *testing.T) *storeDestination {
	return newStoreDestination(local.New(), filepath.ToSlash(t.TempDir()))
}

// land returns a file's outcome, or why it is postponed.
func land(t *testing.T, options aggregator.Options, name, body string) (outcome aggregator.Outcome, postponed error) {
	t.Helper()
	options.Report = func(o aggregator.Outcome) { outcome = o }
	a, err := aggregator.Open(t.TempDir(), options)
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	p := message.Single(message.Piece{TransferID: "id", TargetName: name, Permissions: "0600"}, []byte(body))
	if err := errors.Join(a.Add(p), a.Land(t.Context())); err != nil {
		t.Fatal(err)
	}
	return outcome, a.Postponed()
}

func TestAnUploadTakesNoNameThatIsInUse(t *testing.T) {
	place := newPlace(t)
	testtool.WriteFile(t, place.key("taken"), "theirs")
	testtool.WriteFile(t, place.key("same"), "ours")
	for name, want := range map[string]string{"new/file": "new/file", "taken": "taken-1", "same": "same"} {
		outcome, _ := land(t, aggregator.Options{Destination: place}, name, "ours")
		if outcome.Name != want || testtool.ReadFile(t, place.key(want)) != "ours" {
			t.Errorf("%s: the outcome is %+v", name, outcome)
		}
	}
	if info, err := os.Stat(place.key("new/file")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the copy is more open than its source: %v, %v", info, err)
	}
}

func TestAnEmptyFolderIsMade(t *testing.T) {
	place := newPlace(t)
	outcome, postponed := land(t, aggregator.Options{Destination: place}, "empty/", "")
	if info, err := os.Stat(place.key("empty")); err != nil || !info.IsDir() {
		t.Errorf("the outcome is %+v (%v, %v)", outcome, postponed, err)
	}
}

// blindDestination takes every name for free, as a plan does that was made before a crash.
type blindDestination struct{ aggregator.Destination }

func (blindDestination) Exists(context.Context, string) (bool, error) { return false, nil }

func TestOurOwnEarlierUploadCountsAsTheLanding(t *testing.T) {
	place := newPlace(t)
	testtool.WriteFile(t, place.key("f"), "ours")
	if outcome, _ := land(t, aggregator.Options{Destination: blindDestination{place}}, "f", "ours"); outcome.Name != "f" {
		t.Errorf("the outcome is %+v", outcome)
	}
}

// unlistedStore is that of an account which may write, and not look.
type unlistedStore struct {
	store.Store
	err error
}

func (s unlistedStore) Stat(context.Context, string) (store.Object, error) {
	return store.Object{}, s.err
}

func TestAStoreThatCannotShowAName(t *testing.T) {
	place := newPlace(t)
	place.store = unlistedStore{local.New(), fs.ErrPermission}
	if _, postponed := land(t, aggregator.Options{Destination: place}, "f", "x"); postponed == nil || !strings.Contains(postponed.Error(), " replace") {
		t.Errorf("it was postponed with %v", postponed)
	}
	if outcome, _ := land(t, aggregator.Options{Destination: place, IfExists: aggregator.Replace}, "f", "x"); outcome.Kind != aggregator.Landed {
		t.Errorf("under Replace, the outcome is %+v", outcome)
	}
	if err := place.Check(t.Context()); err != nil {
		t.Error(err)
	}
	place.store = unlistedStore{local.New(), fs.ErrInvalid}
	if outcome, _ := land(t, aggregator.Options{Destination: place}, "g", "x"); outcome.ReasonCode != string(fault.BadName) {
		t.Errorf("for a name that the store cannot hold, the outcome is %+v", outcome)
	}
}

func TestAPasswordOrAnOptionDoesNotMoveTheState(t *testing.T) {
	plain := StateRoot("postgres://ada:one@db/bank", "state")
	if other := StateRoot("postgres://ada:two@db/bank?sslmode=require", "state"); other != plain || !strings.HasPrefix(plain, "state") {
		t.Errorf("the roots are %s and %s", plain, other)
	}
	if StateRoot("postgres://ada:one@db/shop", "state") == plain || StateRoot("inbox", "state") != "inbox" {
		t.Error("two places share a root, or a folder is not its own")
	}
}
