package relay_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/relay"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/folder"
)

var token = strings.Repeat("a", 32)

// rig is two queue folders, and the options of a relay between them.
type rig struct {
	*testing.T
	options  relay.Options
	from, to queue.Queue
}

func newRig(t *testing.T, from string) *rig {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, from)), 0o777); err != nil {
		t.Fatal(err)
	}
	o := relay.Options{From: filepath.Join(dir, from), To: filepath.Join(dir, "to"), State: filepath.Join(dir, "state"), Once: true}
	return &rig{T: t, options: o, from: folder.New(o.From, queue.Options{}), to: folder.New(o.To, queue.Options{})}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) publish(q queue.Queue, id, replyTo string) {
	p := message.Single(message.Piece{TransferID: id, TargetName: id, ReplyTo: replyTo}, []byte(id))
	r.must(carrier.PublishOnce(r.Context(), q, []*message.Piece{p}))
}

// ids lists the transfers of the pieces in a queue.
func (r *rig) ids(q queue.Queue) string {
	var ids []string
	r.must(q.Peek(r.Context(), func(d queue.Delivery) bool {
		if d.Piece != nil {
			ids = append(ids, d.Piece.TransferID)
		}
		return true
	}))
	return strings.Join(ids, " ")
}

func (r *rig) want(q queue.Queue, ids string) {
	r.Helper()
	if got := r.ids(q); got != ids {
		r.Errorf("%s holds %q, want %q", q, got, ids)
	}
}

func (r *rig) run(ctx context.Context) error {
	agent, err := relay.New(r.options, report.Output{})
	if err != nil {
		return err
	}
	return agent.Run(ctx)
}

func TestPiecesMoveInOrderAndNeedNoState(t *testing.T) {
	r := newRig(t, "from")
	r.publish(r.from, "1", "")
	r.publish(r.from, "2", "")
	r.must(r.run(t.Context()))
	r.want(r.from, "")
	r.want(r.to, "1 2")
	if testtool.Exists(r.options.State) {
		t.Error("it made a state folder")
	}
}

func TestAReceiptGoesBackInALaterRun(t *testing.T) {
	r := newRig(t, "from")
	r.publish(r.from, "1", token)
	r.must(r.run(t.Context()))
	otherToken := strings.Repeat("b", 32)
	r.publish(r.to.Replies(token), "1", "")
	r.publish(r.to.Replies(otherToken), "not ours", "")
	r.must(r.run(t.Context()))
	r.want(r.from.Replies(token), "1")
	r.want(r.to.Replies(token), "")
	r.want(r.to.Replies(otherToken), "not ours")

	// The transfer is forgotten with its receipt.
	r.publish(r.to.Replies(token), "2", "")
	r.must(r.run(t.Context()))
	r.want(r.to.Replies(token), "2")
	entries, err := os.ReadDir(r.options.State)
	r.must(err)
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !strings.HasPrefix(e.Name(), "relay.db") }) {
		t.Errorf("the state folder holds %v", entries)
	}
}

func TestADaemonCarriesBothWays(t *testing.T) {
	r := newRig(t, "from")
	r.options.Once = false
	r.publish(r.to, "0", "")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error)
	r.publish(r.from, "1", token)
	go func() { ended <- r.run(ctx) }()
	testtool.Eventually(t, "the piece has moved", func() bool { return r.ids(r.to) == "0 1" })
	r.publish(r.to.Replies(token), "1", "")
	testtool.Eventually(t, "the receipt is back", func() bool { return r.ids(r.from.Replies(token)) == "1" })
	stop()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("it ended with %v", err)
	}
}

func TestAReplayLeavesReceiptsForTheirSender(t *testing.T) {
	r := newRig(t, "inbox/.piecewise/rejected")
	r.publish(r.to, "0", "")
	r.publish(r.from, "1", token)
	r.publish(r.to.Replies(token), "1", "")
	r.must(r.run(t.Context()))
	r.want(r.to, "0 1")
	r.want(r.to.Replies(token), "1")
}

func TestWhatIsNoPieceStaysAndStopsNoOther(t *testing.T) {
	r := newRig(t, "from")
	r.publish(r.from, "1", "")
	junk := filepath.Join(r.options.From, "0.piece")
	testtool.WriteFile(t, junk, "this is no piece, and never will be one")
	r.must(os.Chtimes(junk, time.Time{}, time.Now().Add(-24*time.Hour)))
	if err := r.run(t.Context()); !errors.Is(err, report.ErrFailed) || !testtool.Exists(junk) {
		t.Errorf("it ended with %v", err)
	}
	r.want(r.to, "1")
}

func TestNothingLeavesTheQueueIfTheStateCannotBeWritten(t *testing.T) {
	r := newRig(t, "from")
	r.publish(r.from, "1", token)
	testtool.WriteFile(t, r.options.State, "a file")
	if err := r.run(t.Context()); err == nil || !strings.Contains(err.Error(), "the relay's state") {
		t.Errorf("it ended with %v", err)
	}
	r.want(r.from, "1")
}

func TestAQueueIsNotRelayedToItself(t *testing.T) {
	r := newRig(t, "to")
	if _, err := relay.New(r.options, report.Output{}); err == nil {
		t.Error("the options were taken")
	}
}
