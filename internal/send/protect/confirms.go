package protect

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"time"
)

// Confirms are passed on this often. A group that ends sooner never has its spool synced.
const checkpointEvery = 500 * time.Millisecond

// confirms holds the queue's answers back until the spool has their members on stable storage.
// So each piece that a resumed sender passes over still gets its parity. It is safe for concurrent use.
type confirms struct {
	// path is empty if the sender cannot be resumed.
	path string

	mu      sync.Mutex
	answers []answer

	// storing guards the rest, and keeps the answers in order.
	storing sync.Mutex
	spool   *os.File // nil between groups
	stored  record
	// failure keeps a sync that has failed from being tried again, which could seem to succeed.
	failure error
}

type answer struct {
	done func(error)
	err  error
}

func (c *confirms) add(a answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers = append(c.answers, a)
}

func (c *confirms) take() []answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	answers := c.answers
	c.answers = nil
	return answers
}

// begin stores a group's record before any of its members goes.
func (c *confirms) begin(g *group) error {
	c.storing.Lock()
	defer c.storing.Unlock()
	c.spool = g.spool.File
	c.failure = nil
	return c.store(g.record, false)
}

// close stores the record of a group all of whose members are answered, before any parity goes.
func (c *confirms) close(g *group) error {
	c.storing.Lock()
	defer c.storing.Unlock()
	hasPassedSome := slices.ContainsFunc(c.stored.Counts, func(count int) bool { return count > 0 })
	return c.store(g.record, hasPassedSome)
}

// end passes on the last answers of a group whose parity is in the queue.
func (c *confirms) end() {
	c.storing.Lock()
	defer c.storing.Unlock()
	c.spool = nil
	pass(c.take(), nil)
}

func (c *confirms) checkpoint() {
	c.storing.Lock()
	defer c.storing.Unlock()
	if answers := c.take(); len(answers) > 0 {
		c.storeAndPass(answers)
	}
}

// stop is for a queue that was closed. The pieces that this has cut off are no members: they are
// sent again, and would count as lost.
func (c *confirms) stop() {
	c.storing.Lock()
	defer c.storing.Unlock()
	answers := c.take()
	confirmed := slices.IndexFunc(answers, func(a answer) bool { return a.err != nil })
	if confirmed < 0 {
		confirmed = len(answers)
	}
	if confirmed > 0 {
		c.storeAndPass(answers[:confirmed])
	}
	pass(answers[confirmed:], errClosed)
}

func (c *confirms) storeAndPass(answers []answer) {
	r := c.stored
	if !r.IsClosed {
		r.Counts = slices.Clone(r.Counts)
		r.Counts[len(r.Counts)-1] += len(answers)
	}
	pass(answers, c.store(r, true))
}

func (c *confirms) store(r record, needsSync bool) error {
	r.Counts = slices.Clone(r.Counts)
	c.stored = r
	if c.path == "" || c.failure != nil {
		return c.failure
	}
	if needsSync {
		c.failure = c.spool.Sync()
	}
	if c.failure == nil {
		c.failure = r.write(c.path)
	}
	return c.failure
}

func pass(answers []answer, failure error) {
	for _, a := range answers {
		a.done(cmp.Or(a.err, failure))
	}
}
