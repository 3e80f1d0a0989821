package history

import (
	"context"
	"slices"
)

// A list reads this many entries of a history at a time.
const readAtOnce = 256

// cursor goes through what a query has found in one history, from the first added.
type cursor struct {
	log    *Log
	unread []int64
	read   []Entry
}

// fill leaves read empty only at the end.
func (c *cursor) fill(ctx context.Context) (err error) {
	for len(c.read) == 0 && len(c.unread) > 0 && err == nil {
		count := min(len(c.unread), readAtOnce)
		c.read, err = c.log.Get(ctx, c.unread[:count]...)
		c.unread = c.unread[count:]
	}
	return err
}

// List visits what a query picks in several histories, oldest first. With a Limit, those are
// the latest, and isCut says whether there are more. It holds few entries in memory, and
// no history open for long.
func List(ctx context.Context, logs []*Log, q Query, visit func(Entry) error) (isCut bool, err error) {
	limit := q.Limit
	if limit > 0 {
		q.Limit++ // to tell whether there are more
	}
	var cursors []*cursor
	left := 0
	for _, log := range logs {
		found, err := log.Find(ctx, q)
		if err != nil {
			return false, err
		}
		slices.Reverse(found)
		cursors = append(cursors, &cursor{log: log, unread: found})
		left += len(found)
	}
	isCut = limit > 0 && left > limit
	for ; ; left-- {
		entry, err := takeOldest(ctx, cursors)
		if entry == nil || err != nil {
			return isCut, err
		}
		if isCut && left > limit {
			continue
		}
		if err := visit(*entry); err != nil {
			return isCut, err
		}
	}
}

// takeOldest returns nil at the end.
func takeOldest(ctx context.Context, cursors []*cursor) (*Entry, error) {
	var oldest *cursor
	for _, c := range cursors {
		if err := c.fill(ctx); err != nil {
			return nil, err
		}
		if len(c.read) > 0 && (oldest == nil || c.read[0].Time.Before(oldest.read[0].Time)) {
			oldest = c
		}
	}
	if oldest == nil {
		return nil, nil
	}
	entry := &oldest.read[0]
	oldest.read = oldest.read[1:]
	return entry, nil
}
