package config

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/report/hook"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// Stdin is the source that stands for standard input.
const Stdin = "-"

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
	KeyFile  string
	// Set changes fields of fileInfo, and Properties adds properties to the pieces.
	Set, Properties []Assignment

	Rate        int64 // bytes a second, or 0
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

// Route sends the files for which When holds to its own queues.
type Route struct {
	When string // empty for every file
	To   []string
}

// Assignment gives a name the value of a template.
type Assignment struct{ Name, Template string }

// Settings implements Group.
func (s *Sender) Settings() []Setting {
	return slices.Concat([]Setting{
		list("to", &s.To, queueAddress, "the `QUEUE`: a folder or an amqp:// URL (repeatable: each gets every file)").asPath(),
		{Key: "routes", Form: Section, Help: "a list of when and to; the first that holds picks the queue", section: s.readRoutes},
		single("target-name", &s.TargetName, targetName, "", "land under this `NAME`; . is the root, and a final / a folder in it"),
		single("target-host", &s.TargetHost, trimmed, "", "only the receiver on this `HOST` may land the files"),
		single("source-host", &s.SourceHost, trimmed, "", "this sender's `NAME`, which must stay the same from run to run (default: the machine's)"),
		list("from-command", &s.FromCommand, verbatim, "send this program's output, if it exits 0; repeat the flag for each `ARGUMENT`").asCommand(),
	}, s.cutSettings(), []Setting{
		single("compress", &s.Compress, compression, "", "compress each piece that shrinks, with `zstd`"),
		keyFileSetting(&s.KeyFile),
		toggle("wait", &s.Wait, "", "wait until the receiver has verified and landed each file, and repair gaps"),
		single("wait-timeout", &s.WaitTimeout, duration, "10m", "give up this `TIME` after the last piece that the queue took; 0 is never"),
		toggle("trust-queue", &s.TrustQueue, "", "with --after delete, delete once the queue has a file, and ask for no receipt"),
		overdueSetting(&s.Overdue, "a receipt that has not come after this `TIME` is a problem"),
		single("rate", &s.Rate, expression.ParseRate, "", "send at most this many `BYTES` a second, such as 10MB"),
		single("max-queued", &s.MaxQueued, expression.ParseSize, "", "pause while the queue holds this `SIZE`, such as 1GiB"),
		toggle("watch", &s.Watch, "", "keep running, and send files as they appear or change"),
		single("settle", &s.Settle, duration, "2s", "with --watch, or to dispose of a file on a share or a server, it must be still for this `TIME`"),
		single("rescan", &s.Rescan, positiveDuration, "5s", "with --watch, the least `TIME` between full listings"),
		toggle("changed-only", &s.ChangedOnly, "", "leave files that were sent before and have not changed"),
	}, s.Selection.Settings(), []Setting{
		pairs("set", &s.Set, settableField, "set a fileInfo field: `FIELD=TEMPLATE` (repeatable)"),
		pairs("property", &s.Properties, foreignProperty, "add a property to every piece: `NAME=TEMPLATE` (repeatable)"),
		eventsSetting(&s.Events),
		toggle("dry-run", &s.DryRun, "", "show each file's fileInfo, route, target name and piece count; send nothing"),
		labelSetting(&s.Label),
	})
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
		single("encoding", &s.Cut.Encoding, sourceEncoding, "", "the source's encoding, by `NAME`, such as cp1252 or IBM-037"),
		toggle("binary", &s.Cut.Binary, "", "lengths count bytes, and the separator is raw bytes"),
		single("repeat-header", &s.Cut.RepeatHeader, number, "", "start every piece with the file's first `N` records"),
		single("checksum", &s.Cut.Checksum, algorithm, "SHA256", "the `ALGORITHM`: MD5, SHA1, SHA256, SHA512, MURMUR3_32, MURMUR3_128 or XXH64"),
	}
}

// Validate implements Group.
func (s *Sender) Validate() error {
	if err := s.settleCommand(); err != nil {
		return err
	}
	hasDefault := len(s.To) > 0 || slices.ContainsFunc(s.Routes, func(r Route) bool { return r.When == "" })
	err := first(s.Selection.Validate(), required("to", hasDefault, "the default queue, a folder or an amqp:// URL"), s.Cut.Validate())
	switch {
	case err != nil:
		return err
	case s.CutsRecords() && strings.ContainsAny(s.countText, "bB"):
		return invalid("count", s.countText, "pieces are cut by records here: give a number of records, or leave it out")
	case s.TrustQueue && s.After != Delete:
		return invalid("trust-queue", "", "it says when to delete a source: add --after delete, or drop it")
	case s.Watch && s.DryRun:
		s.Watch = false
		s.ChangedOnly = true // one pass, over what a watch would send
	}
	if !slices.Contains(s.Source, Stdin) {
		return nil
	}
	switch {
	case len(s.Source) > 1:
		return invalid("source", Stdin, "standard input must be the only source")
	case s.Watch || s.ChangedOnly || s.After != Keep || s.ControlPattern != "":
		return invalid("source", Stdin, "standard input or a command's output cannot be watched, compared, deleted, archived or checked by a control file")
	}
	return required("target-name", path.Clean(s.TargetName) != "." && !strings.HasSuffix(s.TargetName, "/"), "the file name that standard input or a command's output lands under")
}

// settleCommand has a command's output sent as standard input would be.
func (s *Sender) settleCommand() error {
	switch {
	case len(s.FromCommand) == 0:
		return nil
	case len(s.Source) > 0 && !slices.Equal(s.Source, []string{Stdin}):
		return invalid("from-command", "", "it takes the place of a source: repeat the flag for each of the command's arguments")
	case s.DryRun:
		return invalid("dry-run", "", "it would have to run the command: drop one of the two")
	}
	s.Source = []string{Stdin}
	if err := hook.Check(s.FromCommand); err != nil {
		return &Error{Key: "from-command", Err: err}
	}
	return nil
}

// NeedsReceipts reports whether a file is safe only once its receiver says so.
func (s *Sender) NeedsReceipts() bool { return s.Wait || (s.After == Delete && !s.TrustQueue) }

// CutsRecords reports whether pieces hold whole records.
func (s *Sender) CutsRecords() bool {
	cut := s.Cut
	return strings.EqualFold(cut.Unit, message.UnitRecords) || cut.RecordSeparator != "" || cut.RecordLength != 0 || cut.RepeatHeader != 0
}

func (s *Sender) readRoutes(d document, node *yaml.Node) error {
	return d.eachEntry("routes", node, func(entry *yaml.Node) error {
		if last := len(s.Routes) - 1; last >= 0 && s.Routes[last].When == "" {
			return d.at(entry, errors.New("this route is never reached: the one before it has no when"))
		}
		s.Routes = append(s.Routes, Route{})
		return d.read(entry, &s.Routes[len(s.Routes)-1])
	})
}

// Settings implements Group.
func (r *Route) Settings() []Setting {
	return []Setting{
		single("when", &r.When, checked(expression.CompileCondition), "", "a condition, such as fileInfo.size < 2 * MB"),
		list("to", &r.To, queueAddress, "the queues").asPath(),
	}
}

// Validate implements Group.
func (r *Route) Validate() error { return required("to", len(r.To) > 0, "the route's queue") }

func targetName(value string) (string, error) {
	if placeholder.MatchString(value) {
		return "", errors.New("it is no template: to build names, use --set filename=TEMPLATE here or --name TEMPLATE on the receiver")
	}
	if path.Clean(value) == "." {
		return value, nil
	}
	return checked(targetname.Clean)(value)
}

func sourceEncoding(value string) (string, error) {
	value = strings.TrimSpace(value)
	return value, iterator.Options{Encoding: value}.Validate()
}

func compression(value string) (bool, error) {
	name, err := oneOf("zstd", "none")(value)
	return name == "zstd", err
}

func pairs(key string, field *[]Assignment, checkName func(string) error, help string) Setting {
	setting := list(key, field, func(value string) (Assignment, error) {
		name, text, found := strings.Cut(value, "=")
		name = strings.TrimSpace(name)
		if !found || name == "" {
			return Assignment{}, errors.New("write it as NAME=VALUE")
		}
		_, err := template(text)
		return Assignment{Name: name, Template: text}, first(checkName(name), err)
	}, help)
	setting.isPairs = true
	return setting
}

func settableField(name string) error {
	if !expression.Settable(name) {
		return errors.New("the fields that can be set are filename, file, lastModifiedTime, permissions, owner and group")
	}
	return nil
}

func foreignProperty(name string) error {
	// RabbitMQ routes by CC and BCC, and reads names that start with x-.
	if message.IsReserved(name) || name == "CC" || name == "BCC" || strings.HasPrefix(name, "x-") || len(name) > 128 {
		return fmt.Errorf("the name %.140s is reserved, or longer than 128 bytes: choose another", name)
	}
	return nil
}

var keyFile = checked(func(path string) ([]seal.Key, error) { return seal.Load(path) })

func keyFileSetting(field *string) Setting {
	return single("key-file", field, keyFile, "", "seal the pieces with the first key in this `FILE`").asPath()
}

func eventsSetting(field *string) Setting {
	return single("events", field, eventTarget, "", "append events as JSON lines to this `FILE`, or send them to a queue (a URL, or a path that ends in /)").asPath()
}

func labelSetting(field *string) Setting {
	return single("label", field, trimmed, "", "the agent's `NAME` in logs and metrics")
}

func overdueSetting(field *time.Duration, help string) Setting {
	return single("overdue", field, positiveDuration, "1m", help)
}
