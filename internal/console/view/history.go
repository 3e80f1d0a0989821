package view

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/text/moment"
)

// Entry is a line of history --json, with its outcome and the site whose history has it.
type Entry struct {
	history.Entry
	Outcome history.Outcome `json:"outcome"`
	Site    string          `json:"site,omitempty"`
}

// History is a page of entries, the newest first.
type History struct {
	Entries []Entry `json:"entries"`
	// Next is the value of "before" for the next page, or empty on the last.
	Next string `json:"next,omitempty"`
}

// ParseQuery reads the parameters that are named as the flags of history are. A name without a wildcard
// is looked for anywhere in a name.
func ParseQuery(values url.Values) (history.Query, error) {
	get := func(key string) string { return strings.TrimSpace(values.Get(key)) }
	q := history.Query{Name: get("name"), Host: get("host"), Partner: get("partner"), Label: get("label"), TransferID: get("id")}
	if q.Name != "" && !strings.ContainsAny(q.Name, `*?[\`) {
		q.Name = "*" + q.Name + "*"
	}
	if err := history.CheckPattern(q.Name); err != nil {
		return q, QueryError{fmt.Errorf("name: %w", err)}
	}
	for typed := range strings.FieldsFuncSeq(strings.Join(values["outcome"], ","), func(r rune) bool { return r == ',' }) {
		outcome := history.Outcome(strings.ToLower(strings.TrimSpace(typed)))
		if !slices.Contains(history.Outcomes, outcome) {
			return q, QueryError{fmt.Errorf("outcome: use one of %s", history.Outcomes)}
		}
		q.Outcomes = append(q.Outcomes, outcome)
	}
	since, sinceErr := spanOf("since", get("since"))
	until, untilErr := spanOf("until", get("until"))
	q.Since = since.Start
	q.Until = until.End
	if !q.Until.IsZero() && q.Until.Before(q.Since) {
		return q, QueryError{errors.New("until: it is before since")}
	}
	return q, errors.Join(sinceErr, untilErr)
}

func spanOf(key, text string) (span moment.Span, err error) {
	if text == "" {
		return span, nil
	}
	if span, err = moment.Parse(text, time.Now()); err != nil {
		return span, QueryError{fmt.Errorf("%s: %w", key, err)}
	}
	return span, nil
}

// History reads the page that comes before a cursor, which is "" for the first.
func (r *Reader) History(ctx context.Context, q history.Query, before string) (History, error) {
	q.Limit = PageSize
	return search(ctx, r.sites, q, before)
}

// search merges the newest entries of several histories. A cursor has a sequence for each, as in "a1b2c3d4.120_e5f6a7b8.7".
func search(ctx context.Context, sites []*site, q history.Query, cursor string) (History, error) {
	page := History{Entries: []Entry{}}
	before, err := parseCursor(cursor)
	if err != nil {
		return page, err
	}
	limit := q.Limit
	q.Limit++ // to tell whether there are more
	unread := map[string][]history.Entry{}
	for _, s := range sites {
		q.Before = before[s.id]
		log := history.OpenToRead(s.folder)
		unread[s.id], err = log.Search(ctx, q)
		_ = log.Close() // it was only read
		if err = unlessUnused(err); err != nil {
			return page, fmt.Errorf("the history of %s cannot be read: %w", s.name(), err)
		}
	}
	for id := newestOf(sites, unread); id != ""; id = newestOf(sites, unread) {
		if len(page.Entries) == limit {
			page.Next = cursorOf(sites, unread)
			break
		}
		e := unread[id][0]
		unread[id] = unread[id][1:]
		page.Entries = append(page.Entries, Entry{e, e.Outcome(), id})
	}
	return page, nil
}

// newestOf returns the site whose next entry is the newest, or "" if none has one.
func newestOf(sites []*site, unread map[string][]history.Entry) (id string) {
	for _, s := range sites {
		if next := unread[s.id]; len(next) > 0 && (id == "" || next[0].Time.After(unread[id][0].Time)) {
			id = s.id
		}
	}
	return id
}

func cursorOf(sites []*site, unread map[string][]history.Entry) string {
	var parts []string
	for _, s := range sites {
		before := int64(1) // nothing is before the first
		if next := unread[s.id]; len(next) > 0 {
			before = next[0].Sequence + 1
		}
		parts = append(parts, fmt.Sprint(s.id, ".", before))
	}
	return strings.Join(parts, "_")
}

func parseCursor(cursor string) (map[string]int64, error) {
	before := map[string]int64{}
	for part := range strings.FieldsFuncSeq(cursor, func(r rune) bool { return r == '_' }) {
		id, number, _ := strings.Cut(part, ".")
		sequence, err := strconv.ParseInt(number, 10, 64)
		if err != nil || sequence < 1 {
			return nil, QueryError{errors.New("before: give what the page before had as next")}
		}
		before[id] = sequence
	}
	return before, nil
}

// withLogs passes the histories that exist to work.
func (r *Reader) withLogs(work func([]*history.Log) error) error {
	var logs []*history.Log
	for _, s := range r.sites {
		if history.Exists(s.folder) {
			log := history.OpenToRead(s.folder)
			defer log.Close()
			logs = append(logs, log)
		}
	}
	return work(logs)
}

// Export visits all that a query picks, the oldest first.
func (r *Reader) Export(ctx context.Context, q history.Query, visit func(history.Entry) error) error {
	return r.withLogs(func(logs []*history.Log) error {
		_, err := history.List(ctx, logs, q, visit)
		return err
	})
}
