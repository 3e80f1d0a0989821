package history

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

// ErrAltered says that a history is not as its agents wrote it.
var ErrAltered = errors.New("the history has been altered")

// The clock that verifies may be this far behind the one that purged.
const clockLeeway = 24 * time.Hour

// Anchor stands for a history up to one entry. Kept elsewhere, it shows later that this
// part has not been rewritten, cut short or replaced.
type Anchor struct {
	Sequence int64
	Hash     []byte
}

func (a Anchor) String() string { return fmt.Sprintf("%d:%x", a.Sequence, a.Hash) }

// ParseAnchor reads what String has written.
func ParseAnchor(text string) (Anchor, error) {
	number, digits, _ := strings.Cut(strings.TrimSpace(text), ":")
	sequence, numberErr := strconv.ParseInt(number, 10, 64)
	hash, hashErr := hex.DecodeString(digits)
	if numberErr != nil || hashErr != nil || sequence < 0 || len(hash) != sha256.Size {
		return Anchor{}, errors.New("use an anchor that an earlier check has printed: a number, a colon and 64 hex digits")
	}
	return Anchor{sequence, hash}, nil
}

// Verified describes a history that is sound.
type Verified struct {
	Count int64
	// Oldest and Newest say when its first and its last entry were added.
	Oldest, Newest time.Time
	// Anchor is that of its last entry.
	Anchor Anchor
}

// Verify checks every entry against the one before it, and against the search table. Given anchors,
// it also checks that the history holds all that it held then. It fails with ErrAltered.
func (l *Log) Verify(ctx context.Context, anchors ...Anchor) (Verified, error) {
	v := verifier{anchors: anchors, purgeLimit: l.now().Add(clockLeeway - Retention)}
	err := l.read(ctx, func(db *sqlite.DB, c chain) error {
		v.db = db
		v.chain = c
		return v.run(ctx)
	})
	return v.Verified, err
}

type verifier struct {
	Verified
	db      *sqlite.DB
	chain   chain
	anchors []Anchor
	// purgeLimit is the time before which the first entry was added, if any has been purged.
	purgeLimit time.Time
}

func altered(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrAltered, fmt.Sprintf(format, args...))
}

func (v *verifier) run(ctx context.Context) error {
	if err := v.advance(Anchor{v.chain.first - 1, v.chain.hashBefore}); err != nil {
		return err
	}
	var r row
	var hash []byte
	err := v.db.Each("SELECT sequence, started, id, added, terms, entry, hash FROM entries ORDER BY sequence", nil, func() error {
		return errors.Join(ctx.Err(), v.check(&r, hash))
	}, &r.sequence, &r.started, &r.id, &r.added, &r.terms, &r.text, &hash)
	if err != nil {
		return err
	}
	if err := v.checkEnds(); err != nil {
		return err
	}
	for block := blockOf(v.chain.first); block <= blockOf(v.chain.last); block++ {
		if err := errors.Join(ctx.Err(), v.checkBlock(block)); err != nil {
			return err
		}
	}
	return nil
}

// advance moves on to an entry that is sound in itself, and compares it with the anchors.
func (v *verifier) advance(to Anchor) error {
	v.Anchor = to
	for _, anchor := range v.anchors {
		if anchor.Sequence == to.Sequence && !bytes.Equal(anchor.Hash, to.Hash) {
			return altered("the entries up to %d are not those that the anchor was made of", to.Sequence)
		}
	}
	return nil
}

func (v *verifier) check(r *row, hash []byte) error {
	if expected := v.Anchor.Sequence + 1; r.sequence != expected {
		return altered("entry %d has been removed, and %d is in its place", expected, r.sequence)
	}
	entry, err := r.decode()
	if err != nil || r.keys != keysOf(&entry) || !bytes.Equal(hash, r.hashAfter(v.Anchor.Hash)) {
		return altered("entry %d has been changed", r.sequence)
	}
	v.Count++
	v.Newest = time.UnixMilli(r.added).UTC()
	if v.Count == 1 {
		v.Oldest = v.Newest
	}
	return v.advance(Anchor{r.sequence, hash})
}

// checkBlock finds a change that would hide an entry from searches.
func (v *verifier) checkBlock(block int64) error {
	texts, err := collectBlock(v.db, block)
	if err != nil {
		return err
	}
	for _, f := range fields {
		want := texts[f.name]
		got, err := linesOf(v.db, block, f)
		if err != nil {
			return err
		}
		for purged := firstOf(block); purged < v.chain.first; purged++ {
			_, want, _ = strings.Cut(want, "\n")
			_, got, _ = strings.Cut(got, "\n")
		}
		if got != want {
			return altered("a search by %s would not find the entries from %d on as they are", f.name, firstOf(block))
		}
	}
	return nil
}

func (v *verifier) checkEnds() error {
	c := v.chain
	last := v.Anchor.Sequence
	switch {
	case last < c.last:
		return altered("its last entries, %d to %d, have been removed", last+1, c.last)
	case last > c.last || !bytes.Equal(v.Anchor.Hash, c.lastHash):
		return altered("its last entry, %d, is not the one that was written last", last)
	case c.first > 1 && (v.Count == 0 || v.Oldest.After(v.purgeLimit)):
		return altered("the entries before %d have been removed before their time", c.first)
	}
	for _, anchor := range v.anchors {
		if anchor.Sequence > last {
			return altered("it ends at entry %d, but went up to %d when the anchor was made", last, anchor.Sequence)
		}
		if anchor.Sequence < c.first-1 {
			return fmt.Errorf("the anchor cannot be checked, since entry %d has been purged: give a later one", anchor.Sequence)
		}
	}
	return nil
}
