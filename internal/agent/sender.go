package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/local"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/amqp"
	"github.com/piecewise-mft/piecewise/seal"
)

const (
	purgeEvery = 24 * time.Hour
	// Under a low rate, pieces shrink so that they still flow evenly, but not below this.
	smallestPacedPiece = 1 << 10
)

// Sender sends the files of one job.
type Sender struct {
	transmitter
	settings  *config.Sender
	isDaemon  bool
	selection *source.Selection // nil for standard input
	stdin     *standardInput
	router    *router
	cut       sendstate.Cut

	state       *sendstate.State
	job         sendstate.Job
	keeper      *keeper
	began       time.Time
	lastStart   time.Time
	lastProbing time.Time
	lastReceipt time.Time
	// hasLeftFiles says that a file was not ready: it lacks its control file, or is being written.
	hasLeftFiles bool
	// mayFindEarlier says that transfers of other runs can matter to this one.
	mayFindEarlier bool
	// foreignTokens are those of the other jobs whose transfers this one has taken up.
	foreignTokens map[string]bool
	// landedEarly has the transfers whose receipt overtook their last confirm. It is the keeper's.
	landedEarly map[string]bool
	links       pendingLinks
	undelivered undelivered
}

// NewSender checks what the settings alone cannot show. It changes nothing and
// connects nowhere. A daemon waits for what is away; it keeps running only if it
// watches.
func NewSender(ctx context.Context, settings *config.Sender, env Environment, isDaemon bool) (*Sender, error) {
	reporter, err := newReporter(env, "sender", cmp.Or(settings.Label, "send"), settings.Events)
	if err != nil {
		return nil, err
	}
	s := &Sender{settings: settings, isDaemon: isDaemon, cut: sendstate.CutOf(settings.Cut)}
	s.foreignTokens = map[string]bool{}
	s.landedEarly = map[string]bool{}
	s.reporter = reporter
	s.limiter = newLimiter(settings.Rate)
	if paced := settings.Rate / burstsPerSecond; settings.Rate > 0 && paced < iterator.DefaultPieceSize && s.choosesPieceSize() {
		s.cut.Count = max(paced, smallestPacedPiece)
	}
	if settings.KeyFile != "" {
		if s.keys, err = seal.Load(settings.KeyFile); err != nil {
			return nil, err
		}
	}
	if s.router, err = newRouter(settings, queue.Options{Logger: s.waits, Patient: isDaemon, MaxQueued: settings.MaxQueued}); err != nil {
		return nil, err
	}
	// A daemon that watches may well give one name to file after file.
	if len(s.router.renamings) > 0 && (!isDaemon || !settings.Watch) {
		s.router.claims = newClaims()
	}
	s.router.base.SourceHost = settings.SourceHost
	if settings.SourceHost == "" {
		if s.router.base.SourceHost, err = os.Hostname(); err != nil {
			return nil, err
		}
	}
	if settings.Source[0] == config.Stdin {
		s.stdin = &standardInput{stream: env.Stdin, command: settings.FromCommand}
		return s, nil
	}
	return s, s.selectSources(ctx)
}

// choosesPieceSize reports whether the user has left the size of a piece to us.
func (s *Sender) choosesPieceSize() bool {
	return s.settings.Cut.Count == 0 && !s.settings.CutsRecords()
}

func (s *Sender) selectSources(ctx context.Context) (err error) {
	options := source.Options{TargetName: s.settings.TargetName, Avoid: []string{s.settings.KeyFile}, Log: s.Log}
	options.CountRecords = func(r io.Reader) (int64, error) { return iterator.CountRecords(r, s.settings.Cut) }
	if events := s.settings.Events; events != "-" && !amqp.IsURL(events) {
		options.Avoid = append(options.Avoid, events)
	}
	for _, l := range s.router.lanes {
		if !amqp.IsURL(l.identity) {
			options.Avoid = append(options.Avoid, l.identity) // a symlink may lead there
		}
	}
	if s.selection, err = source.New(ctx, source.Settings(s.settings.Selection), options); err != nil {
		return err
	}
	for _, l := range s.router.lanes {
		if around, found := s.selection.Containing(l.identity); found && !amqp.IsURL(l.identity) {
			return fmt.Errorf("the queue %s is inside its own source %s, so its pieces would be sent too: put the queue elsewhere", l.queue, around)
		}
	}
	return nil
}

// Run sends the job's files: once, or as they come if it is a daemon that watches.
func (s *Sender) Run(ctx context.Context) error {
	if s.settings.DryRun {
		return s.run(ctx)
	}
	return s.published(ctx, s.place(), s.run)
}

func (s *Sender) place() place {
	identity := s.settings.TargetName
	if s.selection != nil {
		identity = s.jobKey()
	}
	return place{folder: s.settings.State, identity: identity, isDaemon: s.isDaemon}
}

func (s *Sender) run(ctx context.Context) (err error) {
	defer s.events.Close()
	if s.selection != nil {
		defer s.selection.Close()
	}
	if s.settings.DryRun {
		return s.dryRun(ctx)
	}
	if s.state, err = sendstate.Open(ctx, s.settings.State, s.waits); err != nil {
		return err
	}
	defer s.state.Close()
	release, err := s.takeJob(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := s.recallEarlierRuns(ctx); err != nil {
		return err
	}
	if err := s.work(ctx); err != nil {
		return err
	}
	return cmp.Or(s.endJob(ctx), s.verdict(s.hasLeftFiles))
}

// recallEarlierRuns reads what they have left, and finishes what a crash has cut short.
func (s *Sender) recallEarlierRuns(ctx context.Context) error {
	err := s.state.Do(ctx, func(tx sendstate.Tx) error {
		isEmpty, err := tx.IsEmpty()
		s.mayFindEarlier = !isEmpty || s.remembers() || s.removes()
		for _, l := range s.router.lanes {
			l.mayHaveAbandoned.Store(!isEmpty)
			if err == nil {
				l.last, err = tx.LastSent(s.orderKey(l))
			}
		}
		return err
	})
	if err == nil && s.settings.NeedsReceipts() {
		err = s.eachTransfer(ctx, sendstate.Tx.Awaiting, func(t *sendstate.Transfer) error {
			s.noteToken(t)
			return nil
		})
	}
	return cmp.Or(err, s.syncDisposals(ctx), s.announceLeftDisposals(ctx))
}

// endJob makes the next run of this command a new one. That waits while receipts are
// to come, or while a daemon is going to try again.
func (s *Sender) endJob(ctx context.Context) error {
	triesAgain := s.isDaemon && (s.failed.Load() || s.hasLeftFiles)
	if s.settings.Watch || triesAgain {
		return nil
	}
	return s.state.Do(ctx, func(tx sendstate.Tx) error {
		awaits, err := tx.IsAwaiting(s.job.Run)
		if err != nil || (awaits && s.settings.NeedsReceipts()) {
			return err
		}
		return tx.EndJob(s.job)
	})
}

// jobKey leaves out what may change between two attempts at one run.
func (s *Sender) jobKey() string {
	parts := []string{s.settings.TargetName, s.settings.TargetHost, fmt.Sprint(s.settings.Include, s.settings.Exclude)}
	for _, location := range s.selection.Sources() {
		parts = append(parts, location.String())
	}
	for _, l := range s.router.lanes {
		parts = append(parts, l.identity)
	}
	return checksum.Key(parts...)
}

func (s *Sender) takeJob(ctx context.Context) (release func(), err error) {
	if s.stdin != nil {
		// A stream cannot be resumed, so each is a job of its own.
		s.job = sendstate.Job{Run: sendstate.NewToken(), Token: sendstate.NewToken()}
		if s.settings.Wait || len(s.router.lanes) > 1 {
			err = s.stdin.keepIn(s.settings.State)
		}
		return s.stdin.close, err
	}
	key := s.jobKey()
	lock := func() (err error) {
		release, err = s.state.Lock(ctx, key)
		return err
	}
	if err = lock(); errors.Is(err, sendstate.ErrBusy) && s.isDaemon {
		err = (&retry.Waiter{Log: s.waits, For: "its turn"}).Until(ctx, lock)
	}
	if err != nil {
		return nil, err
	}
	err = s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
		s.job, err = tx.Job(checksum.Key(key, fmt.Sprint(s.settings.Watch)))
		return err
	})
	if err != nil {
		release()
	}
	return release, err
}

// work returns nil once the run has completed, be it with failures.
func (s *Sender) work(parent context.Context) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	s.keeper = startKeeper(ctx, s, stop)
	if timeout := s.settings.WaitTimeout; s.settings.Wait && timeout > 0 && (!s.settings.Watch || !s.isDaemon) {
		s.stall = &stallTimer{limit: timeout, abort: stop}
	}
	err := s.noteEmptyQueues(ctx)
	if err == nil && s.settings.Watch {
		err = s.watch(ctx)
	} else if err == nil {
		err = s.sendOnce(ctx)
	}
	if err == nil {
		err = s.finish(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	s.keeper.expectClose()
	for _, l := range s.router.lanes {
		if l.publisher != nil {
			_ = l.publisher.Close() // its pieces hear of it
		}
	}
	return cmp.Or(s.keeper.stop(), err)
}

// finish waits until everything that was published is confirmed, or has landed.
func (s *Sender) finish(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	var err error
	switch {
	case s.staysForReceipts():
		err = s.awaitReceipts(ctx)
	case s.settings.NeedsReceipts():
		err = s.collectReceipts(ctx)
	}
	if err != nil {
		return err
	}
	return cmp.Or(s.removeLinks(ctx), s.purgeIfDue(ctx))
}

// staysForReceipts is false for a run that leaves them to the next.
func (s *Sender) staysForReceipts() bool {
	return s.settings.Wait || (s.isDaemon && s.settings.NeedsReceipts())
}

func (s *Sender) flush(ctx context.Context) error {
	for _, l := range s.router.lanes {
		if l.publisher != nil {
			stop := s.stall.start()
			err := l.publisher.Flush(ctx)
			stop()
			if err != nil {
				return err
			}
		}
	}
	return s.keeper.flush(ctx)
}

func (s *Sender) sendOnce(ctx context.Context) error {
	b := &batch{sender: s}
	if s.stdin != nil {
		return cmp.Or(b.add(ctx, s.stdinFile()), b.send(ctx))
	}
	// A file that may be unfinished goes last, so that it holds up no other.
	var unfinished []source.File
	err := s.selection.Walk(ctx, func(f source.File, problem error) error {
		switch {
		case errors.Is(problem, source.ErrNoSource) && s.wasDisposed(ctx, f):
		case problem != nil:
			s.leave(f, problem)
		case s.removes() && s.selection.Writers(f) != durable.NoWriter:
			unfinished = append(unfinished, f)
		default:
			return b.add(ctx, f)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.sendWhenFinished(ctx, b, unfinished)
}

func (s *Sender) sendWhenFinished(ctx context.Context, b *batch, files []source.File) error {
	settling := source.Settling{Listed: time.Now(), Settle: s.settings.Settle}
	if err := b.send(ctx); err != nil {
		return err
	}
	for _, f := range files {
		f, err := s.selection.AwaitFinished(ctx, f, settling)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fs.ErrNotExist): // its writer has renamed it, so the next run finds it
		case err != nil:
			s.leave(f, err)
		default:
			if err := b.add(ctx, f); err != nil {
				return err
			}
		}
	}
	return b.send(ctx)
}

// eachTransfer visits, page by page, the run's transfers that a query picks.
func (s *Sender) eachTransfer(ctx context.Context, query func(sendstate.Tx, string, int64) ([]*sendstate.Transfer, error), visit func(*sendstate.Transfer) error) error {
	for after := int64(0); ; {
		var page []*sendstate.Transfer
		err := s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
			page, err = query(tx, s.job.Run, after)
			return err
		})
		if err != nil || len(page) == 0 {
			return err
		}
		for _, t := range page {
			if err := visit(t); err != nil {
				return err
			}
			after = t.Sequence
		}
	}
}

func (s *Sender) stdinFile() source.File {
	return source.File{Object: store.Object{Key: config.Stdin, Version: s.job.Run}, TargetName: s.settings.TargetName}
}

// name returns how a file is called in messages.
func (s *Sender) name(f source.File) string {
	if s.stdin != nil {
		return s.stdin.name()
	}
	return s.selection.URL(f)
}

func (s *Sender) info(f source.File) expression.FileInfo {
	if s.stdin != nil {
		return expression.FileInfo{Filename: f.TargetName, File: config.Stdin}
	}
	return s.selection.Info(f)
}

// isNotReady picks the reasons for leaving a file that are no failure.
func isNotReady(problem error) bool {
	return errors.Is(problem, source.ErrAwaitsControl) || errors.Is(problem, source.ErrBeingWritten)
}

// leave reports why a file is not sent.
func (s *Sender) leave(f source.File, problem error) {
	name := s.name(f)
	if skipped, is := errors.AsType[*store.SkippedError](problem); is {
		s.warn("skipped %s: %v", name, skipped)
		return
	}
	if isNotReady(problem) {
		s.hasLeftFiles = true
		s.warn("%s is not sent yet: %v", name, problem)
		return
	}
	reason := withoutPath(problem, name)
	if isChanged(problem) {
		reason = "it changed while it was being read: send it again once it is still"
	}
	s.failFile(f, "", fmt.Sprintf("%s was not sent: %s", name, reason))
	if s.keeper != nil {
		s.keeper.announce(s.event(eventRefused, f, reason))
	}
}

func (s *Sender) purgeIfDue(ctx context.Context) error {
	if time.Since(s.job.Purged) < purgeEvery {
		return nil
	}
	if err := s.state.Purge(ctx, func(t *sendstate.Transfer) bool { return s.isGone(ctx, t) }); err != nil || !s.settings.Watch {
		return err
	}
	s.job.Purged = time.Now()
	return s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.SaveJob(s.job) })
}

func (s *Sender) isGone(ctx context.Context, t *sendstate.Transfer) bool {
	_, err := s.lookAtSource(ctx, t)
	return errors.Is(err, fs.ErrNotExist)
}

// lookAtSource describes the source of any job's transfer. It asks only the disk and this job's own stores.
func (s *Sender) lookAtSource(ctx context.Context, t *sendstate.Transfer) (store.Object, error) {
	location, err := locate.Parse(t.Location)
	if t.Location == config.Stdin || err != nil {
		return store.Object{}, fs.ErrNotExist
	}
	if location.IsLocal() {
		return local.New().Stat(ctx, t.File.Key)
	}
	if s.selection != nil {
		if root := slices.IndexFunc(s.selection.Sources(), location.SameStore); root >= 0 {
			return s.selection.Store(source.File{Root: root}).Stat(ctx, t.File.Key)
		}
	}
	return store.Object{}, errors.ErrUnsupported
}
