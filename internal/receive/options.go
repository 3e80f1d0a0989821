package receive

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/receive/step"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/hook"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
	"github.com/piecewise-mft/piecewise/internal/text/textconv"
)

// Options are the settings of a receiver. Most are the flag of the receive command that has their name.
type Options struct {
	Label    string
	From     string
	Into     string
	State    string // used where Into is no folder on this host
	Host     string
	IfExists aggregator.Policy
	Keys     pack.ReceiverKeys

	Overdue, Expire, Retain time.Duration

	Steps step.Options
	// Table, if set, returns the table that takes the files as rows.
	Table func(*slog.Logger) (dest.Place, error)

	Events           string
	OnArrival        []string
	OnArrivalTimeout time.Duration

	// Finish is nil for a daemon. Otherwise the receiver ends once it is closed and the queue is empty.
	Finish <-chan struct{}
}

// AtOnce is a Finish that is closed already.
func AtOnce() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}

// Validate checks what no single option can show, and fills in IfExists and State.
func (o *Options) Validate() error {
	policy, err := aggregator.ParsePolicy(string(o.IfExists))
	encoding := o.Steps.TargetEncoding
	mistakes := []error{
		option.Require("from", o.From != "", "the queue to take pieces from"),
		option.Require("into", o.Into != "", "the folder that files land in"),
		option.Blame("if-exists", string(o.IfExists), err),
		option.Forbid(o.Expire < 0, "expire", "", "it is below 0"),
		option.Forbid(o.Retain < 0, "retain", "", "it is below 0"),
		option.Forbid(policy == aggregator.Append && (textconv.Target{Encoding: encoding}).WritesBOM(), "target-encoding", encoding,
			"each file that is appended would bring a byte order mark: use UTF-8, UTF-16LE or another name without one"),
	}
	o.IfExists = policy
	if len(o.OnArrival) > 0 {
		mistakes = append(mistakes, option.Blame("on-arrival", "", hook.Check(o.OnArrival)))
	}
	if redact.IsURL(o.Into) {
		mistakes = append(mistakes, option.SettleState(&o.State))
	}
	return errors.Join(append(mistakes, o.checkQueueApart())...)
}

func (o *Options) checkQueueApart() error {
	name, isInside := o.nameInTarget(o.From)
	switch {
	case isInside && name == "":
		return option.Errorf("from", o.From, "the queue is the folder that files land in: use two folders")
	case isInside && strings.HasPrefix(name, aggregator.StateFolder+"/"):
		return option.Errorf("from", o.From, "a receiver cannot read its own state: use piecewise relay to move these pieces to its queue")
	}
	return nil
}

// nameInTarget returns where a queue or a file lies in the folder that files land in. It leaves a
// bad address to whoever opens it.
func (o *Options) nameInTarget(address string) (name string, isInside bool) {
	location, addressErr := locate.Parse(address)
	into, intoErr := locate.Parse(o.Into)
	if addressErr != nil || intoErr != nil {
		return "", false
	}
	return location.Under(into)
}

// reservedNames returns the receiver's queue, event log, keys and arrival command, where they lie among the files that land.
func (o *Options) reservedNames() (names []string) {
	own := append(o.Keys.Paths(), o.From)
	if o.Events != report.Stdout {
		own = append(own, o.Events)
	}
	if len(o.OnArrival) > 0 && filepath.Base(o.OnArrival[0]) != o.OnArrival[0] { // a bare name is looked for in PATH
		own = append(own, o.OnArrival[0])
	}
	for _, address := range own {
		if name, isInside := o.nameInTarget(address); isInside && name != "" && o.Table == nil {
			names = append(names, name)
		}
	}
	return names
}

// openPlace returns where the files land. It connects nowhere.
func (o *Options) openPlace(ctx context.Context, log *slog.Logger) (dest.Place, error) {
	if o.Table != nil {
		return o.Table(log)
	}
	into, err := locate.Parse(o.Into)
	if err != nil {
		return nil, option.Blame("into", "", err)
	}
	features := into.Features()
	switch {
	case features.Paths:
		return dest.Folder(into.Key), nil
	case o.IfExists == aggregator.Append:
		return nil, option.Errorf("if-exists", string(o.IfExists), "%s cannot append to a file: only a local folder can", into)
	case o.Steps.Permissions != "" && !features.Modes:
		return nil, option.Errorf("permissions", o.Steps.Permissions, "%s cannot give files a mode", into)
	case o.Steps.Owner != "":
		return nil, option.Errorf("owner", o.Steps.Owner, "%s cannot give files an owner", into)
	case o.Steps.Group != "":
		return nil, option.Errorf("group", o.Steps.Group, "%s cannot give files a group", into)
	}
	return dest.Store(ctx, into)
}
