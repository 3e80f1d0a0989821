package config

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/pace"
	"github.com/piecewise-mft/piecewise/internal/send/route"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/iterator"
)

// Stdin is the source that stands for standard input.
const Stdin = option.Stdin

// Sender holds the settings of the send command, and of an entry under senders.
type Sender struct {
	Selection
	Label      string
	To         []string // the queues of the files that no route takes
	Routes     []Route
	TargetName string
	TargetHost string
	SourceHost string // empty for the machine's name
	// FromCommand is a program and its arguments, whose output takes the place of standard input.
	FromCommand []string

	Cut      iterator.Options
	Compress bool
	Delta    bool
	Bundle   bool
	Parity   float64 // a percentage, or 0
	KeyFile  string
	// Identity is the file of a private key, and Recipients are files of public keys.
	Identity   string
	Recipients []string
	// Set changes fields of fileInfo, and Properties adds properties to the pieces.
	Set, Properties []Assignment

	Rate        int64 // bytes a second, or 0
	RateDuring  []RatePeriod
	InOrder     bool
	MaxQueued   int64
	Wait        bool
	WaitTimeout time.Duration
	// TrustQueue lets a confirm, in place of a receipt, delete a source.
	TrustQueue bool
	Overdue    time.Duration

	Watch          bool
	Settle, Rescan time.Duration
	ChangedOnly    bool
	DryRun         bool
	Events         string

	countText string
}

// RatePeriod is a part of the day with a rate of its own.
type RatePeriod = pace.Period

// Route gives the files for which When holds their own queues, or a priority.
type Route struct {
	When     string   // empty for every file
	To       []string // empty for the sender's own
	Priority int
}

// Assignment gives a name the value of a template.
type Assignment struct{ Name, Template string }

// Settings implements Group.
func (s *Sender) Settings() []Setting {
	return slices.Concat(
		about("Where to",
			list("to", &s.To, queueAddress, "the `QUEUE`: a folder, an amqp:// URL or a store's URL (repeatable: each gets every file)").asPath(),
			Setting{Key: "routes", Form: Section, Help: "a list of when, to and priority; the first that holds applies", section: s.readRoutes},
			single("target-name", &s.TargetName, targetName, "", "land under this `NAME`; . is the root, and a final / a folder in it"),
			single("target-host", &s.TargetHost, trimmed, "", "only the receiver on this `HOST` may land the files"),
			single("source-host", &s.SourceHost, trimmed, "", "this sender's `NAME`, which must stay the same from run to run (default: the machine's)"),
		),
		about("Which files", s.pickingSettings()...),
		about("Which files",
			list("from-command", &s.FromCommand, verbatim, "send this program's output, if it exits 0; repeat the flag for each `ARGUMENT`").asCommand(),
			toggle("changed-only", &s.ChangedOnly, "", "leave files that were sent before and have not changed"),
		),
		about("Which files", s.checkingSettings()...),
		about("Watching",
			toggle("watch", &s.Watch, "", "keep running, and send files as they appear or change"),
			single("settle", &s.Settle, duration, spell(option.DefaultSettle), "with --watch, or to dispose of a file on a share or a server, it must be still for this `TIME`"),
			single("rescan", &s.Rescan, positiveDuration, spell(option.DefaultRescan), "with --watch, the least `TIME` between full listings"),
			toggle("in-order", &s.InOrder, "", "with --watch, let no small file overtake a large one"),
		),
		about("Receipts",
			toggle("wait", &s.Wait, "", "wait until the receiver has verified and landed each file, and repair gaps"),
			single("wait-timeout", &s.WaitTimeout, duration, spell(option.DefaultWaitTimeout), "give up this `TIME` after the last piece that the queue took; 0 is never"),
			overdueSetting(&s.Overdue, "a receipt that has not come after this `TIME` is a problem"),
		),
		about("Deleting and archiving", s.afterSettings()...),
		about("Deleting and archiving",
			toggle("trust-queue", &s.TrustQueue, "", "with --after delete, delete once the queue has a file, and ask for no receipt"),
		),
		about("Cutting", s.cutSettings()...),
		about("On the way",
			single("compress", &s.Compress, compression, "", "compress each piece that shrinks, with `zstd`"),
			toggle("delta", &s.Delta, "", "send only what has changed since the version that was last sent"),
			toggle("bundle", &s.Bundle, "", "pack the pieces of small files into one message or piece file"),
			single("parity", &s.Parity, percentage, "", "add pieces from which a receiver rebuilds this `SHARE` of lost ones, such as 10%"),
			keyFileSetting(&s.KeyFile),
			identitySetting(&s.Identity),
			recipientSetting(&s.Recipients),
			single("rate", &s.Rate, expression.ParseRate, "", "send at most this many `BYTES` a second, such as 10MB"),
			list("rate-during", &s.RateDuring, pace.ParsePeriod, "another rate for a `PERIOD`, such as 'mon-fri 08:00-18:00=2MB' (repeatable)"),
			single("max-queued", &s.MaxQueued, expression.ParseSize, "", "pause while the queue holds this `SIZE`, such as 1GiB"),
			pairs("set", &s.Set, route.CheckField, "set a fileInfo field: `FIELD=TEMPLATE` (repeatable)"),
			pairs("property", &s.Properties, route.CheckProperty, "add a property to every piece: `NAME=TEMPLATE` (repeatable)"),
		),
		about(running,
			toggle("dry-run", &s.DryRun, "", "show each file's fileInfo, route, target name and piece count; send nothing"),
			eventsSetting(&s.Events),
			stateSetting(&s.State),
			labelSetting(&s.Label),
		),
	)
}

func (s *Sender) cutSettings() []Setting {
	count := func(value string) (int64, error) {
		s.countText = value
		return expression.ParseSize(value)
	}
	return []Setting{
		single("unit", &s.Cut.Unit, oneOf("bytes", "records"), "", "cut by `bytes|records` (default bytes, or records with a record option)"),
		single("count", &s.Cut.Count, count, "", "`N` units a piece, such as 4MiB or 1000 (default: what fits 1 MiB)"),
		single("record-separator", &s.Cut.RecordSeparator, verbatim, "", "records end with this `TEXT`, such as '\\r\\n' (default '\\n')"),
		single("record-length", &s.Cut.RecordLength, number, "", "records are `N` characters long"),
		single("record-format", &s.Cut.RecordFormat, oneOf("fixed", "variable", "blocked"), "", "cut a mainframe file whose records are `fixed|variable|blocked`"),
		recordDescriptorSetting(&s.Cut.RecordDescriptor),
		single("encoding", &s.Cut.Encoding, sourceEncoding, "", "the source's encoding, by `NAME`, such as cp1252 or IBM-037"),
		toggle("binary", &s.Cut.Binary, "", "lengths count bytes, and the separator is raw bytes"),
		single("repeat-header", &s.Cut.RepeatHeader, number, "", "start every piece with the file's first `N` records"),
		single("checksum", &s.Cut.Checksum, algorithm, "SHA256", "the `ALGORITHM`: MD5, SHA1, SHA256, SHA512, BLAKE3, MURMUR3_32, MURMUR3_128 or XXH64"),
	}
}

// Validate implements Group.
func (s *Sender) Validate() error {
	o := s.Options()
	err := o.Validate()
	s.Selection = Selection(o.Settings)
	s.Watch = o.Watch
	s.ChangedOnly = o.ChangedOnly
	if err == nil && o.CutsRecords() && strings.ContainsAny(s.countText, "bB") {
		return option.Errorf("count", s.countText, "pieces are cut by records here: give a number of records, or leave it out")
	}
	return err
}

// Options returns the settings as the command's sender takes them.
func (s *Sender) Options() job.Options {
	o := job.Options{
		Settings: source.Settings(s.Selection), FromCommand: s.FromCommand, Label: s.Label,
		To: s.To, TargetName: s.TargetName, TargetHost: s.TargetHost, SourceHost: s.SourceHost,
		Cut: s.Cut, Compress: s.Compress, Keys: s.keys(), Rate: s.Rate, RateDuring: s.RateDuring, MaxQueued: s.MaxQueued,
		Delta: s.Delta, Bundle: s.Bundle, Parity: s.Parity,
		Wait: s.Wait, WaitTimeout: s.WaitTimeout, TrustQueue: s.TrustQueue, Overdue: s.Overdue,
		Watch: s.Watch, InOrder: s.InOrder, Settle: s.Settle, Rescan: s.Rescan, ChangedOnly: s.ChangedOnly, DryRun: s.DryRun, Events: s.Events,
	}
	for _, r := range s.Routes {
		o.Routes = append(o.Routes, route.Rule(r))
	}
	for _, a := range s.Set {
		o.Set = append(o.Set, route.Assignment(a))
	}
	for _, a := range s.Properties {
		o.Properties = append(o.Properties, route.Assignment(a))
	}
	return o
}

func (s *Sender) readRoutes(d document, node *yaml.Node) error {
	return d.eachEntry("routes", node, func(entry *yaml.Node) error {
		if last := len(s.Routes) - 1; last >= 0 && s.Routes[last].When == "" {
			return d.at(entry, errors.New("this route is never reached: the one before it has no when"))
		}
		var r Route
		if err := d.read(entry, &r); err != nil {
			return err
		}
		s.Routes = append(s.Routes, r)
		return nil
	})
}

// Settings implements Group.
func (r *Route) Settings() []Setting {
	return []Setting{
		single("when", &r.When, checked(expression.CompileCondition), "", "a condition, such as fileInfo.size < 2 * MB"),
		list("to", &r.To, queueAddress, "the queues (default: the sender's)").asPath(),
		single("priority", &r.Priority, priority, "", "files with a higher one go first (default 0)"),
	}
}

// Validate implements Group.
func (r *Route) Validate() error {
	return option.Require("to", len(r.To) > 0 || r.Priority != 0, "the route's queue, or a priority")
}

func priority(value string) (int, error) {
	parsed, err := strconv.ParseInt(strings.TrimSpace(value), 10, 8)
	if err != nil || parsed < -100 || parsed > 100 {
		return 0, errors.New("use a whole number from -100 to 100: the higher goes first")
	}
	return int(parsed), nil
}

func targetName(value string) (string, error) {
	if placeholder.MatchString(value) {
		return "", errors.New("it is no template: to build names, use --set filename=TEMPLATE here or --name TEMPLATE on the receiver")
	}
	return value, job.CheckTargetName(value)
}

func sourceEncoding(value string) (string, error) {
	value = strings.TrimSpace(value)
	return value, iterator.Options{Encoding: value}.Validate()
}

func compression(value string) (bool, error) {
	name, err := oneOf("zstd", "none")(value)
	return name == "zstd", err
}

// percentage needs its sign, since 0.1 could mean either share.
func percentage(value string) (float64, error) {
	digits, hasSign := strings.CutSuffix(strings.TrimSpace(value), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || (!hasSign && percent != 0) {
		return 0, errors.New("use a share with its sign, such as 10%")
	}
	return percent, nil
}

func pairs(key string, field *[]Assignment, checkName func(string) error, help string) Setting {
	setting := list(key, field, func(value string) (Assignment, error) {
		name, text, found := strings.Cut(value, "=")
		name = strings.TrimSpace(name)
		if !found || name == "" {
			return Assignment{}, errors.New("write it as NAME=VALUE")
		}
		_, err := template(text)
		return Assignment{Name: name, Template: text}, cmp.Or(checkName(name), err)
	}, help)
	setting.isPairs = true
	return setting
}

func eventsSetting(field *string) Setting {
	return single("events", field, eventTarget, "", "append events as JSON lines to this `FILE`, or send them to a queue (a URL, or a path that ends in /)").asPath()
}

func labelSetting(field *string) Setting {
	return single("label", field, trimmed, "", "the agent's `NAME` in logs and metrics")
}

func overdueSetting(field *time.Duration, help string) Setting {
	return single("overdue", field, positiveDuration, spell(option.DefaultOverdue), help)
}
