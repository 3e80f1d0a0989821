// Package testjob sets up a sender's job in a temporary folder, for the tests of its stages.
package testjob

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// Rig is a started job that sends the folder "in" to the queue folder "queue".
type Rig struct {
	*job.Job
	t *testing.T

	mu     sync.Mutex
	events []report.Event
}

// New changes the working directory to the job's folder. change adjusts the options.
func New(t *testing.T, change func(*job.Options)) *Rig {
	t.Helper()
	t.Chdir(t.TempDir())
	r := &Rig{t: t}
	r.Must(os.Mkdir("in", 0o700))
	options := job.Options{
		Settings: source.Settings{Source: []string{"in"}, State: "state"},
		To:       []string{"queue"}, Cut: iterator.Options{Count: 4}, Overdue: time.Minute,
	}
	change(&options)
	var err error
	r.Job, err = job.New(t.Context(), options, report.Output{OnEvent: func(e report.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}})
	r.Must(err)
	t.Cleanup(r.Close)
	t.Cleanup(r.CloseQueues)
	r.Must(r.Start(t.Context()))
	return r
}

// Must ends the test after an error.
func (r *Rig) Must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Begin writes a source, and records a transfer of it to each queue. It publishes nothing.
func (r *Rig) Begin(name, content string) (transfers []*sendstate.Transfer) {
	r.t.Helper()
	path, err := filepath.Abs(filepath.Join("in", name))
	r.Must(err)
	testtool.WriteFile(r.t, path, content)
	f, _, err := r.Files.Look(r.t.Context(), 0, filepath.ToSlash(path))
	r.Must(err)
	routing, err := r.Route(f)
	r.Must(err)
	for i, q := range routing.Queues {
		template := routing.Template
		template.TransferID = rand.Text()
		template.StartTime = time.Now()
		template.ReplyTo = r.Stored.Token
		t := &sendstate.Transfer{ID: template.TransferID, Series: routing.Series[i], Run: r.Stored.Run, Stage: sendstate.Sending}
		t.Record = sendstate.Record{
			File: f, Location: r.Input.Location(f), Queue: q.Identity, AllSeries: routing.Series, Cut: r.Policy.Cut,
			Template: &template, Compress: r.Options.Compress, KeyID: r.Policy.KeyID, Archive: r.Files.Archive(), Events: r.EventsKey(),
		}
		r.Must(r.State.Do(r.t.Context(), func(tx sendstate.Tx) error { return tx.Insert(t) }))
		transfers = append(transfers, t)
	}
	return transfers
}

// Advance records that the queue has confirmed all of a transfer, and moves it to a stage.
func (r *Rig) Advance(t *sendstate.Transfer, stage sendstate.Stage) *sendstate.Transfer {
	r.t.Helper()
	var err error
	t.Checksum, err = r.Files.ChecksumLike(r.t.Context(), t.File, t)
	r.Must(err)
	t.Total = (t.File.Size + t.Cut.Count - 1) / t.Cut.Count
	t.Confirmed = t.Total
	t.Stage = stage
	t.Due = time.Now().Add(r.Options.Overdue)
	_, err = sendstate.Get(r.t.Context(), r.State, func(tx sendstate.Tx) (bool, error) { return tx.Advance(t) })
	r.Must(err)
	return t
}

// Reread returns a transfer as the state has it now.
func (r *Rig) Reread(t *sendstate.Transfer) *sendstate.Transfer {
	r.t.Helper()
	stored, err := sendstate.Get(r.t.Context(), r.State, func(tx sendstate.Tx) (*sendstate.Transfer, error) { return tx.ByID(t.ID) })
	r.Must(err)
	return stored
}

// Queued returns the pieces that wait in the first queue.
func (r *Rig) Queued() (pieces []*message.Piece) {
	r.t.Helper()
	r.Must(r.OpenQueues(r.t.Context()))
	r.Must(r.FlushQueues(r.t.Context()))
	r.Must(r.Queues[0].Peek(r.t.Context(), func(delivery queue.Delivery) bool {
		pieces = append(pieces, carrier.Copy(delivery).Piece)
		return true
	}))
	return pieces
}

// ExpectQueued fails the test unless the first queue holds pieces with these bodies.
func (r *Rig) ExpectQueued(bodies ...string) {
	r.t.Helper()
	var got []string
	for _, piece := range r.Queued() {
		got = append(got, string(piece.Body))
	}
	if !slices.Equal(got, bodies) {
		r.t.Errorf("the queue holds %q, want %q", got, bodies)
	}
}

// ExpectEvents fails the test unless these were reported since the last call. Each is a kind,
// followed by a blank and a reason code if it has one.
func (r *Rig) ExpectEvents(want ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	var got []string
	for _, e := range r.events {
		got = append(got, strings.TrimSpace(string(e.Kind)+" "+string(e.ReasonCode)))
	}
	r.events = nil
	if !slices.Equal(got, want) {
		r.t.Errorf("the events are %q, want %q", got, want)
	}
}
