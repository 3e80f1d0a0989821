package piecewise

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/receive/step"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/route"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/seal"
)

// After says what becomes of a source once it is safe.
type After string

// The values of After.
const (
	Keep After = "keep"
	// Delete waits for the file's receipt: with Wait or Watch in the same call, and otherwise in the next.
	Delete After = "delete"
	// Archive moves the file to SendOptions.Archive.
	Archive After = "archive"
)

// Route applies to the files for which a condition holds, such as "fileInfo.size < 2 * MB".
type Route struct {
	When string
	// To has their queues, if those are not the sender's own.
	To []string
	// Priority has them sent before files with a lower one.
	Priority int
}

// SendOptions need a To, and either a Source or a Reader.
type SendOptions struct {
	// Source has files and folders. A file lands under its base name, and a folder under its own name.
	Source []string
	// Reader is sent as one file, which needs a TargetName. It lands only if the reader ends with io.EOF.
	// It cannot be resumed, so each call needs a new one. If it is an io.Closer, a call that ends
	// before its end closes it, since a Read may still be under way.
	Reader io.Reader
	// Include and Exclude pick files by their path under a source folder.
	Include, Exclude []*regexp.Regexp
	// Shallow stays out of sub-folders.
	Shallow        bool
	FollowSymlinks bool
	// ChangedOnly leaves the files that were sent before and have not changed.
	ChangedOnly bool
	// Files whose base name matches ControlPattern wait for the control file ControlName, such as "$1.ctl".
	ControlPattern, ControlName string

	// To has the queues. Each gets every file that none of the Routes takes.
	To     []string
	Routes []Route
	// TargetName is the name to land under. "." is the receiver's folder, and a final "/" a folder in it.
	TargetName string
	// TargetHost, if set, is the only receiver that may land the files.
	TargetHost string
	// SourceHost must stay the same from call to call. The default is the machine's name.
	SourceHost string
	// Set has templates for fields of fileInfo, such as "filename", and Properties for further
	// properties of the pieces. Each is applied in the order of its names.
	Set, Properties map[string]string

	// Cut says how files become pieces. Its Template and Warn are not used.
	Cut      iterator.Options
	Compress bool
	// Delta sends only what has changed since the version that was last sent.
	Delta bool
	// Bundle packs the pieces of small files into one message or piece file.
	Bundle bool
	// Parity is the percentage of lost pieces that a receiver can rebuild, such as 10.
	Parity float64
	// The first of Keys and those in KeyFile seals the pieces.
	Keys    []seal.Key
	KeyFile string
	// Identity signs the pieces, which are then sealed to the Recipients in place of a shared key.
	Identity   *seal.Identity
	Recipients []*seal.PublicKey
	// Rate is the most bytes a second, and MaxQueued the most bytes in a queue. 0 is no limit.
	Rate, MaxQueued int64

	// Wait waits until the receiver has verified and landed each file, and repairs gaps.
	Wait bool
	// WaitTimeout counts from the last piece that the queue took. The default is 10 minutes, and below 0 is never.
	WaitTimeout time.Duration
	// Overdue is how long a receipt may take before that is a problem. The default is a minute.
	Overdue time.Duration
	After   After
	Archive string
	// TrustQueue lets Delete act once the queue has a file, and asks for no receipt.
	TrustQueue bool

	// Watch keeps running, and sends files as they appear or change.
	Watch bool
	// InOrder lets no small file overtake a large one while watching.
	InOrder bool
	// Settle is how long a watched file must be still. The default is 2 seconds, and below 0 is none.
	Settle time.Duration
	// Rescan is the least time between full listings. The default is 5 seconds.
	Rescan time.Duration

	// State is the folder that remembers what was sent. The default is the command's.
	State string
	// Events is a file or a queue that gets the events as JSON, each at least once.
	Events string
	// OnEvent is called for each event, one at a time. The work waits for it, and a crash can skip it.
	OnEvent func(Event)
	// Logger gets a line for each event, and the diagnostics. Nil discards them.
	Logger *slog.Logger
}

func (o SendOptions) forJob() job.Options {
	options := job.Options{
		Settings: source.Settings{
			Source: o.Source, Include: o.Include, Exclude: o.Exclude, Recursive: !o.Shallow, FollowSymlinks: o.FollowSymlinks,
			After: string(o.After), Archive: o.Archive, ControlPattern: o.ControlPattern, ControlName: o.ControlName, State: o.State,
		},
		Stream: o.Reader, Label: "send", To: o.To, Set: assignments(o.Set), Properties: assignments(o.Properties),
		TargetName: o.TargetName, TargetHost: o.TargetHost, SourceHost: o.SourceHost,
		Cut: o.Cut, Compress: o.Compress, Delta: o.Delta, Bundle: o.Bundle, Parity: o.Parity, Rate: o.Rate, MaxQueued: o.MaxQueued,
		Keys: pack.SenderKeys{Shared: o.Keys, SharedFile: o.KeyFile, Identity: o.Identity, Recipients: o.Recipients},
		Wait: o.Wait, WaitTimeout: orDefault(o.WaitTimeout, option.DefaultWaitTimeout), Overdue: orDefault(o.Overdue, option.DefaultOverdue),
		TrustQueue: o.TrustQueue, ChangedOnly: o.ChangedOnly, Events: o.Events,
		Watch: o.Watch, InOrder: o.InOrder, IsDaemon: o.Watch, Settle: orDefault(o.Settle, option.DefaultSettle), Rescan: orDefault(o.Rescan, option.DefaultRescan),
	}
	if o.Reader != nil {
		options.Source = append(slices.Clip(o.Source), option.Stdin)
	}
	for _, r := range o.Routes {
		options.Routes = append(options.Routes, route.Rule(r))
	}
	return options
}

func assignments(templates map[string]string) (all []route.Assignment) {
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		all = append(all, route.Assignment{Name: name, Template: templates[name]})
	}
	return all
}

// orDefault takes 0 for the default, and less for 0.
func orDefault(given, fallback time.Duration) time.Duration { return max(cmp.Or(given, fallback), 0) }

// ReceiveOptions need a From and an Into.
type ReceiveOptions struct {
	// From is the queue, and Into the folder that files land in. Into/.piecewise holds the state.
	From, Into string
	// Once ends the call when the queue is empty.
	Once bool
	// Host is this receiver's name, for pieces that name their host. The default is the machine's.
	Host string
	// With any key, only sealed pieces are taken. Keys and KeyFile have the shared ones.
	Keys    []seal.Key
	KeyFile string
	// Identities open what the Partners have sealed. A partner's files land in the folder of its name.
	Identities []*seal.Identity
	Partners   []seal.Partner

	// IfExists is the policy for a name that is taken. The default is [aggregator.Update].
	IfExists aggregator.Policy
	// Name is a template for the name to land under, such as "${fileInfo.filename}.json".
	Name string
	// Permissions, such as "0444", Owner and Group are given to the files. Each may be "source".
	Permissions, Owner, Group string
	// TargetEncoding and TargetNewline, "lf", "crlf" or EBCDIC's "nl", convert text.
	TargetEncoding, TargetNewline string
	// Prepare sees each verified file before it lands, and may rename or rewrite it. An error from
	// [aggregator.Refuse] sets the file aside, and any other has it tried again.
	Prepare func(context.Context, *aggregator.File) error

	// A transfer that gets no piece has stalled after Overdue, a minute by default, and is set aside
	// after Expire, 7 days. Finished transfers are remembered for Retain, 30 days.
	Overdue, Expire, Retain time.Duration

	// Events is a file or a queue that gets the events as JSON, each at least once.
	Events string
	// OnEvent is called for each event, one at a time. The work waits for it, and a crash can skip it.
	OnEvent func(Event)
	// Logger gets a line for each event, and the diagnostics. Nil discards them.
	Logger *slog.Logger
}

func (o ReceiveOptions) forReceiver() receive.Options {
	options := receive.Options{
		Label: "receive", From: o.From, Into: o.Into, Host: o.Host, IfExists: o.IfExists, Events: o.Events,
		Keys:    pack.ReceiverKeys{Shared: o.Keys, Identities: o.Identities, Partners: o.Partners},
		Overdue: orDefault(o.Overdue, option.DefaultOverdue), Expire: cmp.Or(o.Expire, option.DefaultExpire), Retain: cmp.Or(o.Retain, option.DefaultRetain),
		Steps: step.Options{
			TargetEncoding: o.TargetEncoding, TargetNewline: o.TargetNewline, Name: o.Name, Script: o.Prepare,
			Permissions: o.Permissions, Owner: o.Owner, Group: o.Group,
		},
	}
	if o.KeyFile != "" {
		options.Keys.SharedFiles = []string{o.KeyFile}
	}
	if o.Once {
		options.Finish = receive.AtOnce()
	}
	return options
}

// RelayOptions need a From and a To.
type RelayOptions struct {
	// From is the queue to empty, and To the queue to fill.
	From, To string
	// Once ends the call when From is empty.
	Once bool
	// State is the folder that remembers which receipts are to go back. The default is the command's.
	State string
	// OnEvent is called for each event, one at a time.
	OnEvent func(Event)
	// Logger gets a line for each event, and the diagnostics. Nil discards them.
	Logger *slog.Logger
}
