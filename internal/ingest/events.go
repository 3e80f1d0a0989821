package ingest

import (
	"crypto/rand"
	"encoding/json"
	"path"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// record is an event as the table's bookkeeping holds it until it has been written.
type record struct {
	ID      string              `json:"id"`
	Kind    report.Kind         `json:"kind"`
	Time    time.Time           `json:"time"`
	File    expression.FileInfo `json:"file"`
	Target  string              `json:"target,omitempty"` // the table, or the archived file
	Reason  string              `json:"reason,omitempty"`
	Code    fault.Code          `json:"code,omitempty"`
	Details map[string]string   `json:"details,omitempty"`
	// Leaving is set for a file that is about to go. The event is true only once it has gone.
	Leaving *leaving `json:"leaving,omitempty"`

	source string // the keyOfSource
}

// leaving is what a later run needs to find out whether a file has gone, and where to.
type leaving struct {
	Key      string `json:"key"`
	Version  string `json:"version,omitempty"` // none for a symlink
	Relative string `json:"relative,omitempty"`
	Digest   string `json:"digest,omitempty"`
	Archive  string `json:"archive,omitempty"`
}

func newRecord(kind report.Kind, f file, info expression.FileInfo) *record {
	if _, err := info.LastModifiedTime.UTC().MarshalJSON(); err != nil { // past the year 9999
		info.LastModifiedTime = time.Time{}
	}
	return &record{ID: rand.Text(), Kind: kind, Time: time.Now().UTC(), File: info, source: keyOfSource(f.selection)}
}

// rowsRecord tells of a file's rows.
func (j *Job) rowsRecord(kind report.Kind, f file, info expression.FileInfo, result table.Result) *record {
	r := newRecord(kind, f, info)
	r.Target = j.Table()
	r.Reason = result.Shortfall
	if result.Shortfall != "" {
		r.Code = fault.BadRows
	}
	r.Details = result.Details()
	return r
}

// disposalRecord tells of a file that is about to be deleted or archived.
func (j *Job) disposalRecord(f file, info expression.FileInfo, digest string) *record {
	r := newRecord(report.FileDeleted, f, info)
	if j.settings.After == source.Archive {
		r.Kind = report.FileArchived
	}
	r.Leaving = &leaving{Key: f.Key, Version: f.Version, Relative: f.Relative, Digest: digest, Archive: f.selection.Archive()}
	return r
}

// hasGone makes the event of a file that was leaving true.
func (r *record) hasGone(archivedAs string) {
	r.Leaving = nil
	r.Target = archivedAs
}

func (r *record) event() report.Event {
	event := report.Event{Kind: r.Kind, ReasonCode: r.Code, ID: r.ID, Time: r.Time, Reason: r.Reason, SourceFileInfo: &r.File, Details: map[string]report.Detail{}}
	if r.Target != "" {
		event.TargetFileInfo = &report.Target{Path: r.Target, Filename: path.Base(r.Target), Size: r.File.Size}
	}
	for name, value := range r.Details {
		event.Details[name] = report.Detail(value)
	}
	return event
}

func (r *record) body() string {
	body, _ := json.Marshal(r) // it has only texts, numbers and times
	return string(body)
}
