package aggregator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/message"
)

// bucket takes files slowly, and several at once.
type bucket struct {
	mu            sync.Mutex
	files         map[string]string
	order         []string
	active, most  int
	refusesOnceAt string
}

func (*bucket) Parallel() int { return 4 }

func (*bucket) Exists(context.Context, string) (bool, error) { return false, errors.ErrUnsupported }

func (b *bucket) Inspect(_ context.Context, name string) (aggregator.Stored, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	content, found := b.files[name]
	if !found {
		return aggregator.Stored{}, fs.ErrNotExist
	}
	return aggregator.Stored{Size: int64(len(content)), Version: content + "."}, nil
}

func (b *bucket) Open(_ context.Context, name string) (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return io.NopCloser(strings.NewReader(b.files[name])), nil
}

func (b *bucket) Deliver(_ context.Context, f *aggregator.File, exclusive bool) error {
	file, err := f.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	b.mu.Lock()
	b.active++
	b.most = max(b.most, b.active)
	b.mu.Unlock()
	if strings.HasSuffix(f.Name, ".dat") {
		time.Sleep(25 * time.Millisecond)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.active--
	if _, isTaken := b.files[f.Name]; isTaken && exclusive {
		return fs.ErrExist
	}
	if f.Name == b.refusesOnceAt {
		b.refusesOnceAt = ""
		return errors.New("it is away")
	}
	b.files[f.Name] = string(content)
	b.order = append(b.order, f.Name)
	return err
}

func TestSmallFilesAreDeliveredTogetherAndMarkersLast(t *testing.T) {
	b := &bucket{files: map[string]string{"3.dat": "somebody else's"}, refusesOnceAt: "5.dat"}
	var a *aggregator.Aggregator
	landed := 0
	a, err := aggregator.Open(t.TempDir(), aggregator.Options{
		Destination: b, Meanwhile: func(context.Context) error { return a.Sync() },
		Report: func(aggregator.Outcome) { landed++ },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	want := map[string]string{"3.dat": "somebody else's"}
	add := func(name, landsAs, content string) {
		want[landsAs] = content
		if err := a.Add(message.Single(message.Piece{TransferID: landsAs, TargetName: name}, []byte(content))); err != nil {
			t.Fatal(err)
		}
	}
	add("3.dat", "3-1.dat", "three")
	for i := 4; i < 44; i++ {
		add(fmt.Sprint(i, ".dat"), fmt.Sprint(i, ".dat"), fmt.Sprint("content ", i))
	}
	add("43.done", "43.done", "ok")
	add("42.dat", "42-1.dat", "a second delivery")
	add("_SUCCESS", "_SUCCESS", "")
	for deadline := time.Now().Add(time.Minute); landed < len(want)-1 && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if err := a.Land(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if fmt.Sprint(b.files) != fmt.Sprint(want) || len(b.order) != landed {
		t.Errorf("%d have landed, and the bucket has %v", landed, b.files)
	}
	isAfter := func(name, other string) bool { return slices.Index(b.order, name) > slices.Index(b.order, other) }
	if b.most != 4 || !isAfter("43.done", "43.dat") || !isAfter("_SUCCESS", "42-1.dat") {
		t.Errorf("at most %d went at once, in the order %v", b.most, b.order)
	}
}
