package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/report/hook"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/internal/text/textconv"
)

// FromSource stands for the permissions, owner or group of the source.
const FromSource = "source"

// Receiver holds the settings of the receive command, and of an entry under receivers.
type Receiver struct {
	Label    string
	From     string
	Into     string
	State    string // used where Into is no local folder
	Host     string
	IfExists aggregator.Policy
	KeyFiles []string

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
}

// Settings implements Group.
func (r *Receiver) Settings() []Setting {
	return []Setting{
		single("from", &r.From, queueAddress, "", "the `QUEUE`: a folder or an amqp:// URL").asPath(),
		single("into", &r.Into, outputFolder, "", "the `DIR` or store URL that files land in").asPath(),
		single("host", &r.Host, trimmed, "", "this receiver's `NAME`, for pieces that name their host (default: the machine's)"),
		single("if-exists", &r.IfExists, policy, "update", "the `POLICY` for a name that is taken: update, replace, fail, skip, rename or append"),
		single("name", &r.Name, template, "", "land under this `TEMPLATE`, such as '${fileInfo.filename}.json'"),
		single("permissions", &r.Permissions, permissions, "", "the files' `MODE`: 0444, -r--r--r--, source, or a template"),
		single("owner", &r.Owner, trimmed, "", "the files' owner: a `USER`, or source"),
		single("group", &r.Group, trimmed, "", "the files' `GROUP`, or source"),
		single("target-encoding", &r.TargetEncoding, targetEncoding, "", "convert text to the encoding of this `NAME`"),
		single("target-newline", &r.TargetNewline, oneOf("lf", "crlf"), "", "end the lines and records of text with `lf|crlf`"),
		single("convert", &r.ToParquet, conversion, "", "turn Avro container files into `parquet`"),
		single("script", &r.Script, checked(os.Stat), "", "run the JavaScript in this `FILE` on each verified file").asPath(),
		single("script-timeout", &r.ScriptTimeout, positiveDuration, "1m", "the `TIME` that the script has for one file"),
		tableSection(&r.Table),
		list("key-file", &r.KeyFiles, keyFile, "take only pieces sealed with a key in this `FILE` (repeatable)").asPath(),
		eventsSetting(&r.Events),
		single("event-checksum", &r.EventChecksum, algorithm, "", "events give the checksum by this `ALGORITHM`, not the sender's"),
		list("on-arrival", &r.OnArrival, verbatim, "run this program for each landed file; repeat the flag for each `ARGUMENT`").asCommand(),
		single("on-arrival-timeout", &r.OnArrivalTimeout, positiveDuration, "1m", "the `TIME` that the program has for one file"),
		overdueSetting(&r.Overdue, "a transfer that gets no piece for this `TIME` has stalled"),
		single("expire", &r.Expire, positiveDuration, "168h", "set a transfer aside once it has been idle for this `TIME`"),
		single("retain", &r.Retain, positiveDuration, "720h", "remember finished transfers for this `TIME`"),
		stateFolder(&r.State, "where files land at a URL, keep the state in this `DIR`"),
		labelSetting(&r.Label),
	}
}

// Validate implements Group.
func (r *Receiver) Validate() error {
	err := first(r.settleTable(), required("from", r.From != "", "the queue to take pieces from"), required("into", r.Into != "", "the folder that files land in"))
	if err != nil {
		return err
	}
	switch appends := r.IfExists == aggregator.Append; {
	case appends && r.ToParquet:
		return invalid("if-exists", "append", "a reader would see only the last of several Parquet files that are joined: use rename")
	case appends && (textconv.Target{Encoding: r.TargetEncoding}).WritesBOM():
		return invalid("target-encoding", r.TargetEncoding, "each file that is appended would bring a byte order mark: use UTF-8, UTF-16LE or another name without one")
	}
	if len(r.OnArrival) > 0 {
		if err := hook.Check(r.OnArrival); err != nil {
			return &Error{Key: "on-arrival", Err: err}
		}
	}
	if looksLikeURL.MatchString(r.Into) {
		return settleState(&r.State)
	}
	from, _ := filepath.Abs(r.From)
	into, _ := filepath.Abs(r.Into)
	switch {
	case from == into:
		return invalid("from", r.From, "the queue is the folder that files land in: use two folders")
	case strings.HasPrefix(from, filepath.Join(into, aggregator.StateFolder)+string(filepath.Separator)):
		return invalid("from", r.From, "a receiver cannot read its own state: use piecewise relay to move these pieces to its queue")
	}
	return nil
}

func policy(value string) (aggregator.Policy, error) {
	return aggregator.ParsePolicy(strings.TrimSpace(value))
}

func permissions(value string) (string, error) {
	value = strings.TrimSpace(value)
	if strings.EqualFold(value, FromSource) {
		return FromSource, nil
	}
	compiled, err := expression.CompileTemplate(value)
	if err != nil {
		return "", err
	}
	if mode, isConstant := compiled.Constant(); isConstant {
		_, err = expression.ParseMode(mode)
	}
	return value, err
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
