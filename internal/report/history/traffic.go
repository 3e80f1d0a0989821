package history

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/report"
)

// Traffic counts the files of one minute, and their bytes.
type Traffic struct {
	Minute       time.Time
	Files, Bytes int64
}

// CountTraffic sums up the events of one kind among the entries from first to last. It also returns when
// the newest of those entries was added, which is the zero time if none is there. It decodes no entry.
func (l *Log) CountTraffic(ctx context.Context, kind report.Kind, first, last int64) (all []Traffic, added time.Time, err error) {
	const byMinute = `SELECT coalesce(unixepoch(entry ->> '$.time'), 0) / 60, count(*),
		total(coalesce(entry ->> '$.targetFileInfo.size', entry ->> '$.sourceFileInfo.size'))
		FROM entries WHERE sequence BETWEEN ? AND ? AND entry ->> '$.event' = ? GROUP BY 1`
	err = l.read(ctx, func(db *sqlite.DB, _ chain) error {
		var milliseconds, minute, files int64
		var bytes float64
		found, err := db.Get("SELECT added FROM entries WHERE sequence BETWEEN ? AND ? ORDER BY sequence DESC LIMIT 1", sqlite.Args{first, last}, &milliseconds)
		if !found {
			return err
		}
		added = time.UnixMilli(milliseconds)
		return db.Each(byMinute, sqlite.Args{first, last, string(kind)}, func() error {
			all = append(all, Traffic{Minute: time.Unix(minute*60, 0), Files: files, Bytes: int64(bytes)})
			return nil
		}, &minute, &files, &bytes)
	})
	return all, added, err
}
