package aggregator

import (
	"errors"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/piece/serial"
)

// The ledger's counters have, for each sender's counter, the numbers that have come and those
// that are missing: see package serial. Its table counting has the time since which this root has
// had all its queue's transfers. A counter that was last heard before then goes on from its next stamp.

const (
	// Beyond this many ranges of numbers that have come, the oldest are joined.
	maxCameRanges = 4096
	// A counter that has been silent for this long is forgotten. A yearly job comes sooner.
	counterLifetime = 400 * 24 * time.Hour
)

// counterKey has the signer, so that no sender can speak of another's numbers.
type counterKey struct {
	signer string
	id     serial.Counter
}

// counter is a row of the ledger.
type counter struct {
	counterKey
	host string
	pack.Origin
	came, missing ranges.Set
	// unannounced are the missing numbers that have had no outcome yet. The first was noticed at noticed.
	unannounced ranges.Set
	noticed     int64
	// heard is when it last had news.
	heard int64
}

// counterNews is what the pieces since the last commit have said of a counter. Its sets are in no order.
type counterNews struct {
	host string
	pack.Origin
	came, sent ranges.Set
	// before are the numbers before the first stamp.
	before ranges.Set
}

// Past says who has taken a queue's pieces up to now.
type Past int

// With PastUnknown, counting starts at the first piece that a root ever gets. With PastUnread
// nobody has had any, so a new root counts from the first transfer. With PastShared another
// receiver has, so counting starts anew.
const (
	PastUnknown Past = iota
	PastUnread
	PastShared
)

// StartCounting has the aggregator look out for transfers that were sent and never came. Call it
// only if it gets all of a queue's pieces from now on.
func (a *Aggregator) StartCounting(past Past) error {
	if a.counterNews == nil {
		a.counterNews = map[counterKey]*counterNews{}
	}
	_, isCounting, err := a.ledger.countingSince()
	switch {
	case err != nil:
	case past == PastShared:
		err = a.ledger.countFrom(a.ledger.now())
	case past == PastUnread && !isCounting:
		err = a.ledger.countFrom(0)
	}
	if err != nil {
		return err
	}
	return a.Sync()
}

func (l *ledger) countingSince() (since int64, isCounting bool, err error) {
	isCounting, err = l.Get("SELECT since FROM counting", nil, &since)
	return since, isCounting, err
}

func (l *ledger) countFrom(since int64) error {
	return l.Exec("INSERT OR REPLACE INTO counting (rowid, since) VALUES (1, ?)", since)
}

// noteStamp keeps what a piece says of its counter for the next commit.
func (a *Aggregator) noteStamp(in *pack.Unpacked, facts provenance.Facts) {
	stamp, found := serial.Read(facts)
	if !found || a.counterNews == nil {
		return
	}
	key := counterKey{signer: signerOf(in.Origin), id: stamp.Counter}
	news := a.counterNews[key]
	if news == nil {
		news = &counterNews{host: in.SourceHost, Origin: in.Origin, before: stamp.Sent}
		if stamp.Number > 1 {
			news.before = ranges.Set{{First: 1, Last: stamp.Number - 1}}
		}
		a.counterNews[key] = news
	}
	news.came = append(news.came, stamp.GivenUp...)
	if stamp.Number > 0 {
		news.came = append(news.came, ranges.Of(stamp.Number)...)
	}
	news.sent = ranges.Union(news.sent, stamp.Sent).Latest(maxCameRanges)
}

func (a *Aggregator) saveCounters() error {
	for key, news := range a.counterNews {
		if err := a.ledger.addNews(key, news); err != nil {
			return err
		}
	}
	clear(a.counterNews)
	return nil
}

func (l *ledger) addNews(key counterKey, news *counterNews) error {
	known, err := l.counters("WHERE signer = ? AND id = ?", key.signer, string(key.id))
	if err != nil {
		return err
	}
	c := counter{counterKey: key, host: news.host, Origin: news.Origin, heard: key.id.Began()}
	if len(known) > 0 {
		c = known[0]
	}
	since, isCounting, err := l.countingSince()
	if err != nil {
		return err
	}
	came := ranges.Union(c.came, news.came)
	if !isCounting || c.heard < since {
		came = ranges.Union(came, news.before)
	} else if len(known) > 0 && news.isKnownTo(c) {
		return nil
	}
	if !isCounting {
		if err := l.countFrom(l.now()); err != nil {
			return err
		}
	}
	c.heard = l.now()
	lost := news.sent.Without(came).Without(c.missing)
	if len(lost) > 0 && len(c.unannounced) == 0 {
		c.noticed = l.now()
	}
	arrived := ranges.Union(news.came)
	c.missing = ranges.Union(c.missing, lost).Without(arrived)
	c.unannounced = ranges.Union(c.unannounced, lost).Without(arrived)
	c.came = came
	return l.saveCounter(c)
}

// isKnownTo spares the ledger a write for a tally that is read again and again, as on a read-only disk.
func (n *counterNews) isKnownTo(c counter) bool {
	return len(n.came) == 0 && len(n.sent.Without(c.came).Without(c.missing)) == 0
}

func (l *ledger) saveCounter(c counter) error {
	came := c.came.Latest(maxCameRanges)
	if len(came) < len(c.came) {
		came[0].First = 1
	}
	return l.Exec("INSERT OR REPLACE INTO counters VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", c.signer, string(c.id), c.host, c.Partner, c.KeyID,
		came.String(), c.missing.String(), c.unannounced.String(), c.noticed, c.heard)
}

// counters returns those that the rest of a query picks.
func (l *ledger) counters(rest string, args ...any) (all []counter, err error) {
	if l.Version < 3 {
		return nil, nil
	}
	var c counter
	var came, missing, unannounced string
	err = l.Each("SELECT signer, id, host, partner, key_id, came, missing, unannounced, noticed, touched FROM counters "+rest, args, func() error {
		var errs [3]error
		c.came, errs[0] = ranges.Parse(came)
		c.missing, errs[1] = ranges.Parse(missing)
		c.unannounced, errs[2] = ranges.Parse(unannounced)
		all = append(all, c)
		return errors.Join(errs[:]...)
	}, &c.signer, &c.id, &c.host, &c.Partner, &c.KeyID, &came, &missing, &unannounced, &c.noticed, &c.heard)
	return all, err
}

// forgetCounters drops the silent ones. Should one speak again, it counts as begun before counting.
func (l *ledger) forgetCounters() error {
	before := time.Now().Add(-counterLifetime).UnixNano()
	const old = "FROM counters WHERE touched < ? AND missing = ''"
	if hasOld, err := l.Get("SELECT 1 "+old, sqlite.Args{before}, new(int)); !hasOld {
		return err
	}
	if err := l.Exec("UPDATE counting SET since = max(since, ?)", before); err != nil {
		return err
	}
	return l.Exec("DELETE "+old, before)
}
