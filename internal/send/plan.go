package send

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/decide"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/route"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/message"
)

// planner turns files into the transfers that they need. It gathers the facts, and
// leaves each decision to the job's Policy.
type planner struct {
	*job.Job
	claims *route.Claims // nil if names need no watching
	// looksBack says that transfers of other runs can matter to this one.
	looksBack bool
	lastStart time.Time
}

// task is a transfer, new or known, and what this run does for it.
type task struct {
	*sendstate.Transfer
	action decide.Action
	// abandons has the ids of the transfers that a new one tells the receiver to drop.
	abandons []string
	// earlier is the last of a new transfer's series, or nil.
	earlier  *sendstate.Transfer
	hasGrown bool
	priority int
}

func newPlanner(j *job.Job) *planner {
	p := &planner{Job: j}
	// A daemon that watches may well give one name to file after file.
	if j.Renames() && !j.Options.KeepsWatching() {
		p.claims = route.NewClaims()
	}
	return p
}

// start reads what earlier runs have left.
func (p *planner) start(ctx context.Context) error {
	return p.State.Do(ctx, func(tx sendstate.Tx) error {
		isEmpty, err := tx.IsEmpty()
		if err != nil {
			return err
		}
		p.looksBack = !p.Options.IsStream() && (!isEmpty || p.Policy.Remembers() || p.Policy.Removes)
		for _, q := range p.Queues {
			q.MayHaveAbandoned.Store(!isEmpty)
			if q.Last, err = tx.LastSent(p.OrderKey(q)); err != nil {
				return err
			}
		}
		return nil
	})
}

// plan returns the tasks for a file, in all its queues.
func (p *planner) plan(ctx context.Context, f source.File) (tasks []task, err error) {
	if f, err = p.Input.Describe(ctx, f); err != nil {
		return nil, err
	}
	routing, err := p.Route(f)
	if err != nil {
		return nil, err
	}
	isChecked := false
	for i, q := range routing.Queues {
		last, action, err := p.decide(ctx, f, routing.Series[i])
		if err != nil {
			return nil, err
		}
		isNew := action == decide.Send
		wentInThisPass := !isNew && last.Run == p.Stored.Run && !p.Options.Watch
		if isNew || wentInThisPass {
			if err := p.claims.Claim(f, routing.Template.TargetName, q.Identity); err != nil {
				return nil, err
			}
		}
		if !isChecked && (isNew || p.Policy.NeedsControlCheck(last, f)) {
			if err := p.Input.Check(ctx, &f); err != nil {
				return nil, err
			}
			isChecked = true
		}

		switch action {
		case decide.Skip:
			if last.Stage == sendstate.Cancelled {
				p.reportCancelled(last)
			}
		case decide.Send:
			if p.Policy.Adopts(last) {
				tasks = append(tasks, p.adopt(last, f))
			}
			next, err := p.planRouted(ctx, f, routing, i, last)
			if err != nil {
				return nil, err
			}
			tasks = append(tasks, next)
		default:
			p.takeUp(last, f, routing.Series)
			tasks = append(tasks, task{Transfer: last, action: action, priority: routing.Priority})
		}
	}
	return tasks, nil
}

// reportCancelled says why a file stays where it is. A run that ends by itself has not sent all, then.
func (p *planner) reportCancelled(t *sendstate.Transfer) {
	event := p.TransferEvent(report.FileWaiting, t, fault.Errorf(fault.Cancelled, "its transfer was cancelled"))
	say := p.Defer
	if p.Options.IsDaemon {
		say = p.Remark
	}
	say(event, "%s is not sent to %s, since that was cancelled: move it away, or run piecewise retry %s", p.Input.URL(t.File), event.Queue, t.ID)
}

// decide returns the last transfer of a file's series, and what is left to do. That is never Compare.
func (p *planner) decide(ctx context.Context, f source.File, series string) (last *sendstate.Transfer, action decide.Action, err error) {
	if p.looksBack {
		last, err = p.Latest(ctx, series)
	}
	if last == nil || err != nil {
		return nil, decide.Send, err
	}
	now := decide.File{File: f, VersionIsProof: p.Files.VersionIsProof(f), WasMerelyTouched: p.Files.WasMerelyTouched(f, last.File.Object, f.Object)}
	action = p.Policy.Decide(last, now)
	if action != decide.Compare {
		return last, action, nil
	}
	now.Checksum, err = p.Files.ChecksumLike(ctx, f, last)
	return last, p.Policy.Decide(last, now), err
}

// planRouted makes the task that sends a file to one of its queues, as a delta if it can.
func (p *planner) planRouted(ctx context.Context, f source.File, routing job.Routing, queueIndex int, last *sendstate.Transfer) (task, error) {
	q := routing.Queues[queueIndex]
	next, err := p.planNew(ctx, f, routing.Template, q, last)
	if err != nil {
		return task{}, err
	}
	next.Series = routing.Series[queueIndex]
	next.AllSeries = routing.Series
	next.priority = routing.Priority
	return next, p.planDelta(ctx, next.Transfer, q)
}

// planNew makes a transfer that tells its receiver how it stands to those before it.
func (p *planner) planNew(ctx context.Context, f source.File, template message.Piece, q *job.Queue, last *sendstate.Transfer) (task, error) {
	abandoned, err := p.takeAbandoned(ctx, q)
	if err != nil {
		return task{}, err
	}
	if p.Policy.Abandons(last, f) {
		abandoned = slices.Insert(abandoned, 0, last)
	}
	facts := p.Input.Provenance(ctx, f, last)
	next := task{action: decide.Send, earlier: last, hasGrown: facts.Grown}
	var earlier []string
	for _, t := range abandoned {
		next.abandons = append(next.abandons, t.ID)
		// Those that it abandoned in turn are named again, since none of its pieces may have gone.
		earlier = append(earlier, strings.Fields(provenance.Of(t.Template).Abandons)...)
	}
	ids := slices.Concat(next.abandons, earlier)
	facts.Abandons = strings.Join(ids[:min(len(ids), provenance.MaxAbandons)], " ")
	facts.AddTo(&template)
	next.Transfer = p.newTransfer(f, template, q)
	return next, checkTemplate(next.Template)
}

// takeAbandoned returns some transfers that a queue's receiver has yet to be told to drop.
func (p *planner) takeAbandoned(ctx context.Context, q *job.Queue) ([]*sendstate.Transfer, error) {
	if !q.MayHaveAbandoned.Swap(false) {
		return nil, nil
	}
	abandoned, err := sendstate.Get(ctx, p.State, sendstate.Tx.Abandoned)
	abandoned = slices.DeleteFunc(abandoned, func(t *sendstate.Transfer) bool {
		isSameWay := t.Queue == q.Identity && t.KeyID == p.Policy.KeyID
		isSameHosts := t.Template.SourceHost == p.Options.SourceHost && t.Template.TargetHostSystem == p.Options.TargetHost
		return !isSameWay || !isSameHosts
	})
	return abandoned[:min(len(abandoned), provenance.MaxAbandons-1)], err
}

// checkTemplate refuses properties that the user's expressions have made too large.
func checkTemplate(template *message.Piece) error {
	if len(template.Extra) == 0 && len(template.FileInfo) < 1024 {
		return nil
	}
	trial := *template
	trial.PieceNumber = 1
	trial.Checksum = string(make([]byte, 2048)) // room for the rest
	return fault.Mark(fault.ExpressionFailed, trial.Validate())
}

func (p *planner) newTransfer(f source.File, template message.Piece, q *job.Queue) *sendstate.Transfer {
	// The start time makes the id, so it must never repeat.
	p.lastStart = p.lastStart.Add(time.Nanosecond)
	if now := time.Now().Round(0); now.After(p.lastStart) {
		p.lastStart = now
	}
	template.StartTime = p.lastStart
	template.ReplyTo = p.replyTo(f)
	template.TransferID = p.Keys.NewTransferID(&template)
	t := &sendstate.Transfer{ID: template.TransferID, Run: p.Stored.Run, Stage: sendstate.Sending}
	t.Record = sendstate.Record{
		File: f, Location: p.Input.Location(f), Queue: q.Identity,
		Cut: p.Policy.Cut, Template: &template, Compress: p.Options.Compress, KeyID: p.Policy.KeyID, Recipients: p.Policy.Recipients,
	}
	p.noteDisposal(&t.Record)
	return t
}

// adopt makes this run wait for the receipt of another job's transfer of an older version.
func (p *planner) adopt(t *sendstate.Transfer, f source.File) task {
	t.Run = p.Stored.Run
	t.File.Root = f.Root
	return task{Transfer: t, action: decide.Await}
}

// takeUp makes a known transfer this run's, for the file as it is now.
func (p *planner) takeUp(t *sendstate.Transfer, f source.File, allSeries []string) {
	if p.Policy.TrustsTimes() {
		f.Object = t.File.Object // nothing says that the version there now is what was sent
	}
	f.Control = cmp.Or(f.Control, t.File.Control)
	t.File = f
	t.Run = p.Stored.Run
	t.AllSeries = allSeries
	if t.Stage != sendstate.Awaiting {
		t.Template.ReplyTo = p.replyTo(f)
	}
	if p.Options.StaysForReceipts() {
		t.Probes = 0
	}
	p.noteDisposal(&t.Record)
}

// noteDisposal records what resend and a later run need to know of a source's removal.
func (p *planner) noteDisposal(record *sendstate.Record) {
	if p.Policy.Removes {
		record.Archive = p.Files.Archive()
		record.Events = p.EventsKey()
	}
}

func (p *planner) replyTo(f source.File) string {
	if p.Policy.AwaitsReceiptFor(f) {
		return p.Stored.Token
	}
	return ""
}
