package ledger

import "github.com/piecewise-mft/piecewise/internal/disk/sqlite"

// Notice is an event that is yet to be written. It is committed with what it tells of,
// so that no crash and no failing sink can lose it.
type Notice struct {
	ID string
	// Sink and Source name the job: a later run with either takes the notice over.
	Sink, Source string
	Position     int64 // orders the notices
	Body         string
}

// PutNotice adds a notice, or renews its body.
func (l Ledger) PutNotice(n Notice) error {
	return l.DB.Exec(l.sql(`INSERT INTO {home}piecewise_events VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (target, id) DO UPDATE SET body = excluded.body`),
		l.Target, n.ID, n.Sink, n.Source, n.Position, n.Body)
}

// DropNotice removes a notice, if it is there.
func (l Ledger) DropNotice(id string) error {
	return l.DB.Exec(l.sql(`DELETE FROM {home}piecewise_events WHERE target = $1 AND id = $2`), l.Target, id)
}

// Notices returns those of all jobs, the oldest first.
func (l Ledger) Notices() (notices []Notice, err error) {
	var n Notice
	collect := func() error {
		notices = append(notices, n)
		return nil
	}
	err = l.DB.Each(l.sql(`SELECT id, sink, source, position, body FROM {home}piecewise_events WHERE target = $1 ORDER BY position`),
		sqlite.Args{l.Target}, collect, &n.ID, &n.Sink, &n.Source, &n.Position, &n.Body)
	return notices, err
}
