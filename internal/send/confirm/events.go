package confirm

import (
	"path"
	"strconv"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

func (r *Recorder) eventOf(e ending) report.Event {
	kind := report.FileSent
	switch {
	case e.Stage == sendstate.Cancelled:
		return r.job.TransferEvent(report.TransferCancelled, e.Transfer, e.failure)
	case e.failure != nil:
		return r.job.TransferEvent(report.FileRefused, e.Transfer, e.failure)
	case e.wasSent:
		kind = report.FileDelivered
	}
	event := r.job.TransferEvent(kind, e.Transfer, nil)
	event.Receipt = e.proof
	if e.Delta != nil {
		event.Details = map[string]report.Detail{"deltaSize": report.Detail(strconv.FormatInt(e.Delta.Size, 10))}
	}
	if e.landedAs != "" {
		event.TargetFileInfo = &report.Target{Path: e.landedAs, Filename: path.Base(e.landedAs), Size: e.File.Size}
	}
	return event
}

func (r *Recorder) report(e ending, event report.Event) {
	j := r.job
	name := j.Input.URL(e.File)
	to := event.Queue
	if e.failure == nil && j.Policy.IsDelivered(e.Transfer) {
		j.CloseProblem(e.File, to)
	}
	switch {
	case e.Stage == sendstate.Cancelled: // somebody wanted that, so it is no problem
		j.Fail(event, "%s was not delivered to %s: %v", name, to, e.failure)
	case e.failure != nil && e.isOutdated:
		j.Fail(event, "an earlier version of %s was not delivered to %s: %v", name, to, e.failure)
	case e.failure != nil:
		j.FailFile(e.File, to, event, "%s was not delivered to %s: %v", name, to, e.failure)
	case e.Stage == sendstate.Landed:
		j.Done(event, "delivered %s through %s: it landed as %s (%s)", name, to, e.landedAs, amount(e.Transfer))
	case e.Stage == sendstate.Awaiting:
		j.Done(event, "sent %s to %s as %s (%s); the source is kept until it lands", name, to, event.TargetName, amount(e.Transfer))
	default:
		j.Done(event, "sent %s to %s as %s (%s)", name, to, event.TargetName, amount(e.Transfer))
	}
}

// amount says as much as is known of a transfer's size.
func amount(t *sendstate.Transfer) string {
	switch {
	case t.File.IsFolder():
		return "an empty folder"
	case t.Delta != nil:
		return report.Size(t.Delta.FileSize) + ", as a delta of " + report.Size(t.Delta.Size)
	case t.Total == 0:
		return report.Size(t.File.Size)
	case t.Location == option.Stdin:
		return report.Count(t.Total, "piece")
	}
	return report.Size(t.File.Size) + ", " + report.Count(t.Total, "piece")
}
