package aggregator_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/message"
)

// memory is a Destination. It calls before ahead of each of its methods.
type memory struct {
	files  map[string]string
	order  []string
	before func(method, name string) error
}

func (m *memory) Exists(_ context.Context, name string) (bool, error) {
	_, exists := m.files[name]
	return exists, m.before("Exists", name)
}

func (m *memory) Deliver(_ context.Context, f *aggregator.File, _ bool) error {
	if err := m.before("Deliver", f.Name); err != nil {
		return err
	}
	file, err := f.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	m.files[f.Name] = string(content)
	m.order = append(m.order, f.Name)
	return err
}

// slowRig has one call that lasts until Meanwhile has done its work.
type slowRig struct {
	*rig
	store *memory
	a     *aggregator.Aggregator
}

// newSlowRig makes a call such as "Deliver f" or "Prepare f" slow, the first time that it is made.
func newSlowRig(t *testing.T, slow string, work func(*slowRig) error) *slowRig {
	r := &slowRig{rig: newRig(t, aggregator.Options{}), store: &memory{files: map[string]string{}}}
	waiting := make(chan chan struct{})
	r.store.before = func(method, name string) error {
		if method+" "+name == slow {
			slow = ""
			done := make(chan struct{})
			waiting <- done
			<-done
		}
		return nil
	}
	r.options.Meanwhile = func(call context.Context) error {
		select {
		case done := <-waiting:
			defer close(done)
			return work(r)
		case <-call.Done():
			return nil
		}
	}
	if strings.HasPrefix(slow, "Prepare") {
		r.options.Prepare = func(_ context.Context, f *aggregator.File) error { return r.store.before("Prepare", f.Name) }
	} else {
		r.options.Destination = r.store
	}
	return r
}

func (r *slowRig) add(pieces ...*message.Piece) error {
	for _, p := range pieces {
		if err := r.a.Add(p); err != nil {
			return err
		}
	}
	return r.a.Sync()
}

func (r *slowRig) land(pieces ...*message.Piece) error {
	r.a = r.open()
	defer r.a.Close()
	r.check(r.add(pieces...))
	return r.a.Land(context.Background())
}

func (r *slowRig) landed() string {
	var names []string
	for _, o := range r.outcomes {
		if o.Kind == aggregator.Landed && !o.Repeat {
			names = append(names, o.Name)
		}
	}
	return strings.Join(names, " ")
}

var threeFiles = slices.Concat(transfer("1", "a", "a"), transfer("2", "b", "b"), transfer("3", "c", "c"))

func TestWhatComesDuringASlowCallLandsInItsOrder(t *testing.T) {
	for _, slow := range []string{"Prepare b", "Exists b", "Deliver b"} {
		t.Run(slow, func(t *testing.T) {
			r := newSlowRig(t, slow, func(r *slowRig) error {
				if r.landed() != "a" || r.a.Land(t.Context()) == nil {
					t.Errorf("%q has landed, or a second Land was allowed", r.landed())
				}
				askingAgain := with(transfer("2", "b", "b"), func(p *message.Piece) { p.ReplyTo = strings.Repeat("a", 32) })
				return r.add(slices.Concat(askingAgain, transfer("4", "d", "d1", "d2"))...)
			})
			r.check(r.land(threeFiles...))
			if r.landed() != "a b c d" || r.outcomes[1].Properties.ReplyTo == "" {
				t.Errorf("the outcomes are %+v", r.outcomes)
			}
		})
	}
}

// While a name is looked up, the plan has that name and does not know yet that it is taken.
func TestACrashDuringASlowLookReplacesNothing(t *testing.T) {
	afterCrash := filepath.Join(t.TempDir(), "out")
	r := newSlowRig(t, "Exists f", func(r *slowRig) error {
		return errors.Join(r.add(transfer("2", "g", "g")...), os.CopyFS(afterCrash, os.DirFS(r.root)))
	})
	r.store.files["f"] = "theirs"
	r.check(r.land(transfer("1", "f", "ours")...))

	r.root = afterCrash
	r.store.files = map[string]string{"f": "theirs"}
	r.check(r.land())
	if files := r.store.files; files["f"] != "theirs" || files["f-1"] != "ours" || files["g"] != "g" {
		t.Errorf("the store holds %v", files)
	}
}

func TestAFailureOfMeanwhileEndsLandAndLosesNothing(t *testing.T) {
	for _, slow := range []string{"Prepare b", "Exists b", "Deliver b"} {
		r := newSlowRig(t, slow, func(*slowRig) error { return fs.ErrNotExist })
		if err := r.land(threeFiles...); !errors.Is(err, fs.ErrNotExist) || r.landed() != "a" {
			t.Errorf("%s: Land gave %v, and %q has landed", slow, err, r.landed())
		}
		r.check(r.land())
		if r.landed() != "a b c" {
			t.Errorf("%s: %q has landed", slow, r.landed())
		}
	}
}

func TestAFileIsNotDismissedWhileItIsLanding(t *testing.T) {
	r := newSlowRig(t, "Prepare f", func(r *slowRig) error {
		return errors.Join(aggregator.Dismiss(r.root, "1"), r.a.TakeRequests(true))
	})
	slowPrepare := r.options.Prepare
	r.options.Prepare = func(context.Context, *aggregator.File) error { return errors.New("not now") }
	r.check(r.land(transfer("1", "f", "x")...))
	a := r.open()
	r.check(errors.Join(a.MarkStalled(time.Now().Add(time.Hour)), a.Close()))

	r.options.Prepare = slowPrepare
	r.check(r.land())
	if r.holds("f", "x"); r.status().RefusedCount != 0 {
		t.Errorf("the status is %+v", r.status())
	}
}

func TestHalfOfTheRoomIsKeptDuringALanding(t *testing.T) {
	var large *message.Piece
	r := newSlowRig(t, "Deliver f", func(r *slowRig) error {
		smallFits, _ := r.a.Fits(transfer("2", "small", "x")[0])
		largeFits, err := r.a.Fits(large)
		if awaiting, _ := r.a.AwaitsRoom(); !smallFits || largeFits || awaiting != 0 {
			t.Errorf("the small file fits: %v, the large one: %v, and %d await room", smallFits, largeFits, awaiting)
		}
		return err
	})
	free, _ := durable.Space(filepath.Dir(r.root))
	large = &message.Piece{TransferID: "3", TargetName: "large", PieceNumber: 1, FileSize: new(free / 4 * 3)}
	r.a = r.open()
	defer r.a.Close()
	r.check(r.add(transfer("1", "f", "x")...))
	r.check(r.a.Land(t.Context()))
	if fits, err := r.a.Fits(large); !fits {
		t.Errorf("the large file does not fit after the landing: %v", err)
	}
}

func TestAPostponedFileIsTriedAgainWhileOthersKeepComing(t *testing.T) {
	var r *slowRig
	sent := 0
	r = newSlowRig(t, "", nil)
	hasFailed := false
	r.store.before = func(method, name string) error {
		if name == "first" && !hasFailed {
			hasFailed = true
			return errors.New("an outage")
		}
		time.Sleep(40 * time.Millisecond)
		return nil
	}
	r.options.Meanwhile = func(context.Context) error {
		if strings.Contains(r.landed(), "first") || sent == 100 {
			return nil
		}
		sent++
		name := strings.Repeat("x", sent)
		return r.add(transfer(name, name, "x")...)
	}
	r.check(r.land(slices.Concat(transfer("1", "first", "x"), transfer("2", "second", "x"))...))
	if sent == 100 || r.store.order[0] != "second" {
		t.Errorf("they landed as %v", r.store.order)
	}
}
