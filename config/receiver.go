package config

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/receive/step"
	"github.com/piecewise-mft/piecewise/internal/text/textconv"
)

// FromSource stands for the permissions, owner or group of the source.
const FromSource = step.FromSource

// Receiver holds the settings of the receive command, and of an entry under receivers.
type Receiver struct {
	Label    string
	From     string
	Into     string
	State    string // used where Into is no local folder
	Host     string
	IfExists aggregator.Policy
	KeyFiles []string
	// Identities are files of private keys.
	Identities []string
	Partners   []Partner

	Overdue, Expire, Retain time.Duration

	Name         string // a template
	Permissions  string // FromSource, or a template that gives a mode
	Owner, Group string

	TargetEncoding, TargetNewline string
	ToParquet                     bool
	Script                        string
	ScriptTimeout                 time.Duration
	Table                         *Table // nil unless files land as rows

	Events           string
	EventChecksum    string
	OnArrival        []string
	OnArrivalTimeout time.Duration
	Expect           []*Expect
}

// Settings implements Group.
func (r *Receiver) Settings() []Setting {
	return slices.Concat(
		about("From and into",
			single("from", &r.From, queueAddress, "", "the `QUEUE`: a folder, an amqp:// URL or a store's URL").asPath(),
			single("into", &r.Into, outputFolder, "", "the `DIR` or store URL that files land in").asPath(),
			single("host", &r.Host, trimmed, "", "this receiver's `NAME`, for pieces that name their host (default: the machine's)"),
			list("key-file", &r.KeyFiles, keyFile, "take only pieces sealed with a key in this `FILE` (repeatable)").asPath(),
			list("identity", &r.Identities, identityFile, "open what partners seal to the private key in this `FILE`, and sign receipts (repeatable)").asPath(),
			partnerSetting(&r.Partners),
			tableSection(&r.Table),
		),
		about("Names and access",
			single("if-exists", &r.IfExists, policy, "update", "the `POLICY` for a name that is taken: update, replace, fail, skip, rename or append"),
			single("name", &r.Name, template, "", "land under this `TEMPLATE`, such as '${fileInfo.filename}.json'"),
			single("permissions", &r.Permissions, permissions, "", "the files' `MODE`: 0444, -r--r--r--, source, or a template"),
			single("owner", &r.Owner, trimmed, "", "the files' owner: a `USER`, or source"),
			single("group", &r.Group, trimmed, "", "the files' `GROUP`, or source"),
		),
		about("Converting",
			single("target-encoding", &r.TargetEncoding, targetEncoding, "", "convert text to the encoding of this `NAME`"),
			single("target-newline", &r.TargetNewline, oneOf("lf", "crlf", "nl"), "", "end the lines and records of text with `lf|crlf|nl`, where nl is EBCDIC's"),
			single("convert", &r.ToParquet, conversion, "", "turn Avro container files into `parquet`"),
			single("script", &r.Script, checked(os.Stat), "", "run the JavaScript in this `FILE` on each verified file").asPath(),
			single("script-timeout", &r.ScriptTimeout, positiveDuration, spell(option.DefaultTimeout), "the `TIME` that the script has for one file"),
		),
		about("After a landing",
			eventsSetting(&r.Events),
			single("event-checksum", &r.EventChecksum, algorithm, "", "events give the checksum by this `ALGORITHM`, not the sender's"),
			list("on-arrival", &r.OnArrival, verbatim, "run this program for each landed file; repeat the flag for each `ARGUMENT`").asCommand(),
			single("on-arrival-timeout", &r.OnArrivalTimeout, positiveDuration, spell(option.DefaultTimeout), "the `TIME` that the program has for one file"),
		),
		about(running,
			overdueSetting(&r.Overdue, "a transfer that gets no piece for this `TIME` has stalled"),
			single("expire", &r.Expire, positiveDuration, spell(option.DefaultExpire), "set a transfer aside once it has been idle for this `TIME`"),
			single("retain", &r.Retain, positiveDuration, spell(option.DefaultRetain), "remember finished transfers for this `TIME`"),
			expectSection(&r.Expect),
			stateFolder(&r.State, "where files land at a URL, keep the state in this `DIR`"),
			labelSetting(&r.Label),
		),
	)
}

// Validate implements Group.
func (r *Receiver) Validate() error {
	if err := r.settleTable(); err != nil {
		return err
	}
	if r.IfExists == aggregator.Append && r.ToParquet {
		return option.Errorf("if-exists", "append", "a reader would see only the last of several Parquet files that are joined: use rename")
	}
	o := r.Options()
	err := o.Validate()
	r.State = o.State
	if err == nil && len(r.Partners) > 0 {
		_, err = o.Keys.Load() // two partners may have one key
	}
	return err
}

// Options returns the settings as the command's receiver takes them. The command adds the
// script, the conversion and the table, whose libraries this package does not link.
func (r *Receiver) Options() receive.Options {
	return receive.Options{
		Label: r.Label, From: r.From, Into: r.Into, State: r.State, Host: r.Host, IfExists: r.IfExists, Keys: r.keys(),
		Overdue: r.Overdue, Expire: r.Expire, Retain: r.Retain,
		Events: r.Events, OnArrival: r.OnArrival, OnArrivalTimeout: r.OnArrivalTimeout,
		Steps: step.Options{
			EventChecksum: r.EventChecksum, TargetEncoding: r.TargetEncoding, TargetNewline: r.TargetNewline,
			Name: r.Name, Permissions: r.Permissions, Owner: r.Owner, Group: r.Group,
		},
	}
}

func policy(value string) (aggregator.Policy, error) {
	return aggregator.ParsePolicy(strings.TrimSpace(value))
}

func targetEncoding(value string) (string, error) {
	value = strings.TrimSpace(value)
	return value, textconv.Target{Encoding: value}.Validate()
}

func conversion(value string) (bool, error) {
	if !strings.EqualFold(strings.TrimSpace(value), "parquet") {
		return false, errors.New("the one conversion is parquet")
	}
	return true, nil
}

func permissions(value string) (string, error) {
	value = strings.TrimSpace(value)
	if strings.EqualFold(value, FromSource) {
		return FromSource, nil
	}
	return checked(step.CompileMode)(value)
}
