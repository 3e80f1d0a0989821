package job

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/report/hook"
	"github.com/piecewise-mft/piecewise/internal/send/decide"
	"github.com/piecewise-mft/piecewise/internal/send/pace"
	"github.com/piecewise-mft/piecewise/internal/send/route"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// Options are the settings of a sender. Most are the flag of the send command that has their name.
type Options struct {
	source.Settings
	// Stream is what the source "-" reads, unless FromCommand is given.
	Stream      io.Reader
	FromCommand []string

	Label           string
	To              []string // the queues of the files that no route takes
	Routes          []route.Rule
	Set, Properties []route.Assignment
	TargetName      string
	TargetHost      string
	SourceHost      string // empty for the machine's name

	Cut      iterator.Options
	Compress bool
	Keys     pack.SenderKeys
	Delta    bool
	Bundle   bool
	Parity   float64 // a percentage, or 0

	Rate        int64 // bytes a second, or 0
	RateDuring  []pace.Period
	MaxQueued   int64
	Wait        bool
	WaitTimeout time.Duration // 0 is never
	TrustQueue  bool
	Overdue     time.Duration

	Watch          bool
	InOrder        bool
	Settle, Rescan time.Duration
	ChangedOnly    bool
	DryRun         bool
	Events         string

	// IsDaemon has the sender wait for what is away. It keeps running only if it watches.
	IsDaemon bool
}

// Validate checks what no single option can show, and fills in what follows from the others.
func (o *Options) Validate() error {
	if err := o.settleCommand(); err != nil {
		return err
	}
	hasDefault := len(o.To) > 0 || slices.ContainsFunc(o.Routes, route.Rule.IsDefault)
	mistakes := []error{
		o.Settings.Validate(),
		option.Require("to", hasDefault, "the default queue, a folder, an amqp:// URL or a store's URL"),
		o.Cut.Validate(),
		o.Keys.Validate(),
		option.Blame("target-name", o.TargetName, CheckTargetName(o.TargetName)),
		option.Forbid(o.Rate < 0, "rate", "", "it is below 0: give 0 for no limit"),
		option.Forbid(!isShare(o.Parity), "parity", "", "use a share from 1%% to 100%%, such as 10%%"),
		option.Forbid(o.MaxQueued < 0, "max-queued", "", "it is below 0: give 0 for no limit"),
		option.Forbid(o.TrustQueue && o.After != source.Delete, "trust-queue", "",
			"it says when to delete a source: add %s delete, or drop it", optionname.Of("after")),
	}
	if o.Keys.HasIdentity() {
		mistakes = append(mistakes, option.Blame("checksum", "", seal.CheckAlgorithm(o.Cut.Checksum)))
	}
	if err := errors.Join(mistakes...); err != nil {
		return err
	}
	if o.Watch && o.DryRun { // one pass, over what a watch would send
		o.Watch = false
		o.ChangedOnly = true
	}
	if o.IsStream() {
		return o.validateStream()
	}
	return nil
}

func isShare(percent float64) bool { return percent == 0 || (percent >= 1 && percent <= 100) }

// CheckTargetName takes "." for the receiver's root, and "" for the source's own name.
func CheckTargetName(name string) error {
	if path.Clean(name) == "." {
		return nil
	}
	_, err := targetname.Clean(name)
	return err
}

// settleCommand has a command's output sent as standard input would be.
func (o *Options) settleCommand() error {
	switch {
	case len(o.FromCommand) == 0:
		return nil
	case len(o.Source) > 0 && !slices.Equal(o.Source, []string{option.Stdin}):
		return option.Errorf("from-command", "", "it takes the place of a source: repeat the flag for each of the command's arguments")
	case o.DryRun:
		return option.Errorf("dry-run", "", "it would have to run the command: drop one of the two")
	}
	o.Source = []string{option.Stdin}
	if err := hook.Check(o.FromCommand); err != nil {
		return option.Blame("from-command", "", err)
	}
	return nil
}

func (o *Options) validateStream() error {
	needsFiles := o.Watch || o.ChangedOnly || o.After != source.Keep || o.ControlPattern != ""
	switch {
	case len(o.Source) > 1:
		return option.Errorf("source", option.Stdin, "standard input must be the only source")
	case needsFiles:
		return option.Errorf("source", option.Stdin, "standard input or a command's output cannot be watched, compared, deleted, archived or checked by a control file")
	}
	namesFile := path.Clean(o.TargetName) != "." && !strings.HasSuffix(o.TargetName, "/")
	return option.Require("target-name", namesFile, "the file name that standard input or a command's output lands under")
}

// IsStream reports whether the source is a stream, as opposed to files.
func (o *Options) IsStream() bool { return slices.Contains(o.Source, option.Stdin) }

// NeedsReceipts reports whether a file is safe only once its receiver says so.
func (o *Options) NeedsReceipts() bool { return o.Wait || (o.After == source.Delete && !o.TrustQueue) }

// StaysForReceipts is false for a run that leaves them to the next.
func (o *Options) StaysForReceipts() bool { return o.Wait || (o.IsDaemon && o.NeedsReceipts()) }

// KeepsWatching reports whether the sender runs until it is stopped.
func (o *Options) KeepsWatching() bool { return o.Watch && o.IsDaemon }

// CutsRecords reports whether pieces hold whole records.
func (o *Options) CutsRecords() bool {
	cut := o.Cut
	hasRecordOption := cut.RecordSeparator != "" || cut.RecordLength != 0 || cut.RecordFormat != "" || cut.RepeatHeader != 0
	return hasRecordOption || strings.EqualFold(cut.Unit, message.UnitRecords)
}

// ReceiptTime is how long a receipt may take before it is overdue.
func (o *Options) ReceiptTime() time.Duration {
	if o.Wait && o.WaitTimeout > 0 {
		return min(o.Overdue, o.WaitTimeout)
	}
	return o.Overdue
}

// Under a low rate, pieces shrink so that they still flow evenly, but not below this.
const smallestPacedPiece = 1 << 10

func (o *Options) policy() decide.Policy {
	p := decide.Policy{
		Removes: o.After != source.Keep, NeedsReceipts: o.NeedsReceipts(),
		Wait: o.Wait, Watch: o.Watch, ChangedOnly: o.ChangedOnly, ByTime: o.ChangedBy == source.ByTime,
		Cut: sendstate.CutOf(o.Cut), AnyPieceSize: o.Cut.Count == 0 && !o.CutsRecords(),
	}
	lowest := pace.Rates{Usual: o.Rate, Periods: o.RateDuring}.Lowest()
	if paced := lowest / pace.BurstsPerSecond; p.AnyPieceSize && lowest > 0 && paced < iterator.DefaultPieceSize {
		p.Cut.Count = max(paced, smallestPacedPiece)
	}
	return p
}
