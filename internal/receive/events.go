package receive

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/receive/step"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

var eventKinds = map[aggregator.Kind]report.Kind{
	aggregator.Landed:     report.FileLanded,
	aggregator.Skipped:    report.FileSkipped,
	aggregator.Damaged:    report.PieceRefused,
	aggregator.Refused:    report.TransferRefused,
	aggregator.Superseded: report.TransferSuperseded,
	aggregator.Expired:    report.TransferExpired,
	aggregator.Stalled:    report.TransferStalled,
	aggregator.Missing:    report.TransfersMissing,
	aggregator.Cancelled:  report.TransferCancelled,
}

// hints names the option that bears on each reason. The aggregator adds it to the reason, so it
// reaches the log, the event, the receipt and the status command alike.
func (r *Receiver) hints() map[string]string {
	keyOptions := optionname.Of("key-file")
	if len(r.keys.Identities()) > 0 {
		keyOptions = optionname.Of("partner") + " and " + optionname.Of("identity")
	}
	return map[string]string{
		string(fault.WrongHost):      "see " + optionname.Of("host"),
		string(fault.WrongKey):       "see " + keyOptions,
		string(fault.PossibleReplay): "see " + optionname.Of("retain"),
		string(fault.Expired):        "see " + optionname.Of("expire"),
		string(fault.NameTaken):      optionname.Of("if-exists") + " is " + string(r.options.IfExists),
	}
}

// event is the one form in which an outcome is logged, counted and written to the event log.
func (r *Receiver) event(outcome aggregator.Outcome) report.Event {
	head := outcome.Properties
	event := report.Event{
		Kind: eventKinds[outcome.Kind], ID: outcome.ID, Time: outcome.Time, TransferID: head.TransferID,
		TargetName: head.TargetName, SourceHost: head.SourceHost, KeyID: outcome.KeyID, Reason: cmp.Or(outcome.Reason, outcome.Shortfall), Missing: outcome.Missing,
		Checksum:          cmp.Or(outcome.Details[step.DetailChecksum], outcome.Checksum),
		ChecksumAlgorithm: cmp.Or(outcome.Details[step.DetailAlgorithm], outcome.ChecksumAlgorithm),
		Queue:             r.queue.String(), ReasonCode: fault.Code(outcome.ReasonCode), Partner: outcome.Partner, Receipt: outcome.Proof,
		Details: map[string]report.Detail{},
	}
	if head.TargetName != "" {
		info := fileinfo.Get(head)
		if head.FileSize == nil {
			info.Size = outcome.Size
		}
		event.SourceFileInfo = &info
	}
	if outcome.Name != "" {
		event.TargetFileInfo = &report.Target{Path: r.place.Locate(outcome.Name), Filename: path.Base(outcome.Name), Size: outcome.Size}
	}
	if outcome.Kind == aggregator.Landed && head.IsFolder() {
		event.Kind = report.FolderCreated
	}
	for name, value := range map[string]string{"wantedName": outcome.Wanted, "replaced": outcome.Replaced} {
		if value != "" {
			event.Details[name] = report.Detail(value)
		}
	}
	if outcome.DeltaSize > 0 {
		event.Details["deltaSize"] = report.Detail(strconv.FormatInt(outcome.DeltaSize, 10))
	}
	if outcome.IsIdentical {
		event.Details["identical"] = "true"
	}
	for name, value := range outcome.Details {
		if !isChecksumDetail(name) {
			event.Details[name] = report.Detail(value)
		}
	}
	return event
}

func isChecksumDetail(name string) bool {
	return name == step.DetailChecksum || name == step.DetailAlgorithm
}

// report logs an outcome once it is on stable storage.
func (r *Receiver) report(outcome aggregator.Outcome) {
	if outcome.Kind == aggregator.Gaps {
		return
	}
	r.Progress.Remove(outcome.Properties.TransferID)
	if outcome.Repeat {
		return
	}
	e := r.event(outcome)
	rejected := filepath.Join(r.stateFolder(), "rejected")
	switch {
	case outcome.Kind == aggregator.Landed:
		r.reportLanding(e, outcome)
	case outcome.Kind == aggregator.Stalled:
		r.Warn(e, "%s (TransferId %s) has stalled: %s", e.TargetName, e.TransferID, e.Reason)
	case outcome.Kind == aggregator.Missing:
		r.Warn(e, "%s", e.Reason)
	case outcome.Kind == aggregator.Cancelled:
		r.Warn(e, "dropped %.300s (TransferId %.100s): %s", cmp.Or(e.TargetName, "a transfer"), e.TransferID, e.Reason)
	case outcome.IsDropped:
		r.Note(e, "dropped a part of %s (TransferId %s): %s", e.TargetName, e.TransferID, e.Reason)
	case outcome.Kind == aggregator.Skipped:
		r.Done(e, "skipped %s: it exists", r.shown(outcome.Name))
	case e.TargetName == "" && (outcome.Kind == aggregator.Superseded || outcome.Kind == aggregator.Expired):
		r.Fail(e, "gave up on the transfer %.100s: %s", e.TransferID, e.Reason) // no piece of it is here
	case e.TargetName == "":
		r.Fail(e, "refused a piece: %s (set aside in %s)", e.Reason, rejected)
	default:
		r.Fail(e, "refused %.300s (TransferId %.100s): %s (set aside in %s)", e.TargetName, e.TransferID, e.Reason, rejected)
	}
}

// shown names what has landed as the user would: by the folder as it was typed.
func (r *Receiver) shown(name string) string {
	if r.place.Destination() == nil {
		return filepath.Join(r.root, name)
	}
	return r.place.Locate(name)
}

func (r *Receiver) reportLanding(e report.Event, outcome aggregator.Outcome) {
	shown := r.shown(outcome.Name)
	r.Done(e, "landed %s (%s)", shown, describeLanded(outcome))
	hasNewNumber := outcome.Wanted != "" && outcome.Replaced == "" && !outcome.IsIdentical
	if hasNewNumber && r.options.IfExists == aggregator.Update {
		from := cmp.Or(e.Partner, e.SourceHost, "an unnamed host")
		r.Remark(e, "%s from %s has landed as %s: its name is taken by a file that is no earlier version of it", outcome.Wanted, from, shown)
	}
	if why := outcome.Details[step.DetailNotConverted]; why != "" {
		r.Remark(e, "%s was not converted: %s", shown, why)
	}
	if outcome.Shortfall != "" {
		e.Kind = report.RowsRefused
		r.Fail(e, "only a part of %s landed: %s", e.TargetName, outcome.Shortfall)
	}
}

func describeLanded(outcome aggregator.Outcome) string {
	if outcome.Properties.IsFolder() {
		return "an empty folder"
	}
	description := report.Size(outcome.Size)
	if outcome.DeltaSize > 0 {
		description += ", from a delta of " + report.Size(outcome.DeltaSize)
	}
	switch {
	case outcome.IsIdentical:
		description += ", the same content was there already"
	case outcome.IsNewEnd:
		description += ", only what its source has grown by"
	case outcome.Replaced != "":
		description += ", replaced " + outcome.Replaced
	}
	for _, name := range slices.Sorted(maps.Keys(outcome.Details)) {
		if name == step.DetailNotConverted {
			description += ", not converted"
		} else if !isChecksumDetail(name) {
			description += fmt.Sprintf(", %s %s", name, outcome.Details[name])
		}
	}
	return description
}
