package view

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/table"
	"github.com/piecewise-mft/piecewise/internal/table/rejects"
	"github.com/piecewise-mft/piecewise/internal/table/sample"
)

// Loads is a page of the files that receivers gave to tables, the newest first. It comes from their
// histories, since a table's own list can be read only under the lock that loads take.
type Loads struct {
	// Tables names them all, even those without a load.
	Tables []string `json:"tables"`
	Loads  []Load   `json:"loads"`
	Next   string   `json:"next,omitempty"`
}

// Load is one file that a table was given.
type Load struct {
	Site     string `json:"site"`
	Sequence int64  `json:"sequence"`
	Table    string `json:"table"`
	// Number is that of piecewise table loads, or 0.
	Number     int64     `json:"load,omitempty"`
	Time       time.Time `json:"time"`
	TransferID string    `json:"transferId"`
	Name       string    `json:"name"`
	Host       string    `json:"sourceHost"`
	// State is loaded, partly-loaded, loaded-before or refused.
	State  string `json:"state"`
	Good   int64  `json:"goodRows"`
	Bad    int64  `json:"badRows"`
	Reason string `json:"reason,omitempty"`
}

// LoadDetail is a load with its rows.
type LoadDetail struct {
	Load
	// Sample is nil if none was kept.
	Sample *sample.Sample `json:"sample"`
	// BadRows is a page of them, after Skip.
	BadRows []rejects.Row `json:"rejects"`
	Skip    int           `json:"skip"`
	HasMore bool          `json:"hasMore"`
}

func (s *site) hasTable() bool { return s.isReceiver() && s.receiver.Table != nil }

func (s *site) locateTable() (*table.Plan, error) {
	return table.Locate(table.Options(*s.receiver.Table), s.receiver.State)
}

// Loads reads the page that comes before a cursor.
func (r *Reader) Loads(ctx context.Context, before string) (*Loads, error) {
	loads := &Loads{Tables: []string{}, Loads: []Load{}}
	sites := slices.DeleteFunc(slices.Clone(r.sites), func(s *site) bool { return !s.hasTable() })
	tableOf := map[string]string{}
	for _, s := range sites {
		plan, err := s.locateTable()
		if err != nil {
			return nil, err
		}
		tableOf[s.id] = plan.String()
		loads.Tables = append(loads.Tables, plan.String())
	}
	found, err := search(ctx, sites, history.Query{Kinds: []report.Kind{report.FileLanded, report.TransferRefused}, Limit: PageSize}, before)
	loads.Next = found.Next
	for _, e := range found.Entries {
		if load, isLoad := loadOf(e.Entry, e.Site, tableOf[e.Site]); isLoad {
			loads.Loads = append(loads.Loads, load)
		}
	}
	return loads, err
}

func loadOf(e history.Entry, site, table string) (load Load, isLoad bool) {
	number := func(key string) int64 {
		value, _ := strconv.ParseInt(string(e.Details[key]), 10, 64) // one that is missing is 0
		return value
	}
	load = Load{
		Site: site, Sequence: e.Sequence, Table: table, Number: number("load"), Time: e.Time, TransferID: e.TransferID,
		Name: e.TargetName, Host: e.SourceHost, State: "loaded", Good: number("goodRows"), Bad: number("badRows"), Reason: e.Reason,
	}
	switch {
	case e.ReasonCode == fault.TableRefused:
		load.State = "refused"
	case e.Details["goodRows"] == "":
		return load, false
	case e.Details["loadedBefore"] != "":
		load.State = "loaded-before"
	case load.Bad > 0:
		load.State = "partly-loaded"
	}
	return load, true
}

// Load reads one, with a page of its bad rows.
func (r *Reader) Load(ctx context.Context, siteID string, sequence int64, skip int) (*LoadDetail, error) {
	s, err := r.site(siteID)
	if err != nil || !s.hasTable() {
		return nil, ErrNotFound
	}
	log := history.OpenToRead(s.folder)
	defer log.Close()
	entries, err := log.Get(ctx, sequence)
	if err = unlessUnused(err); err != nil {
		return nil, err
	} else if len(entries) == 0 {
		return nil, ErrNotFound
	}
	plan, err := s.locateTable()
	if err != nil {
		return nil, err
	}
	e := entries[0]
	load, isLoad := loadOf(e, s.id, plan.String())
	if !isLoad {
		return nil, ErrNotFound
	}
	detail := &LoadDetail{Load: load, Sample: sample.Read(plan.SampleFolder(), e.TransferID), BadRows: []rejects.Row{}, Skip: skip}
	// A reason can quote a row, so only a file's name is taken from it, and looked for in the table's own folders.
	names := rejects.NamesIn(string(e.Details["rejects"]))
	if named := rejects.NamesIn(e.Reason); load.State == "refused" && len(named) > 0 {
		names = named[len(named)-1:]
	}
	return detail, detail.readBadRows(ctx, s.rejectFolders(plan), names)
}

// rejectFolders needs the schema only where each record type has a table of its own.
func (s *site) rejectFolders(located *table.Plan) []string {
	if options := table.Options(*s.receiver.Table); options.TablePerType {
		if checked, err := table.Check(options, s.receiver.State, table.Changes{}); err == nil {
			return slices.Compact(checked.RejectFolders())
		}
	}
	return located.RejectFolders()
}

func (d *LoadDetail) readBadRows(ctx context.Context, folders, names []string) error {
	seen := 0
	take := func(row rejects.Row) bool {
		seen++
		d.HasMore = seen > d.Skip+PageSize
		if seen > d.Skip && !d.HasMore {
			row.Record = row.Record[:min(len(row.Record), longestRecord)]
			row.Bytes = row.Bytes[:min(len(row.Bytes), longestRecord)]
			d.BadRows = append(d.BadRows, row)
		}
		return !d.HasMore && ctx.Err() == nil
	}
	for _, name := range names {
		for _, folder := range folders {
			if err := rejects.Each(filepath.Join(folder, name), take); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return ctx.Err()
}

// A bad row is shown up to this many bytes.
const longestRecord = 1000
