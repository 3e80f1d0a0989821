package mend

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
)

const (
	folderName   = "parity"
	databaseName = "parity.db"
	copiesName   = "copies"
	rebuiltName  = "rebuilt"
	// The store syncs early rather than keep more files open.
	maxOpenGroups = 32
	// notCompleted is the absent of a group that was given up.
	notCompleted = -1
)

// groups has a row for each group. One that has ended stays for a while, so that its late pieces
// are known to be spare. absent counts its pieces that never came sound, or is notCompleted.
//
// shards says where a group's file has each member, by its slot, and each parity piece, by its
// number negated. A size of 0 is a member that came, and of which no copy is kept.
//
// lost has the entries of the members without a copy, once the group's list is known. A piece that
// has come again has its start in the group's file. need is one of the constants in plan.go.
var migrations = []string{`
CREATE TABLE groups (
	key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, partner TEXT NOT NULL, key_id TEXT NOT NULL, identity_id TEXT NOT NULL,
	shape TEXT NOT NULL, size INTEGER NOT NULL, is_listed INTEGER NOT NULL, has_ended INTEGER NOT NULL, absent INTEGER NOT NULL,
	touched INTEGER NOT NULL, UNIQUE (id, partner));
CREATE INDEX groups_by_age ON groups (has_ended, touched);
CREATE TABLE shards (grp INTEGER, slot INTEGER, start INTEGER NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (grp, slot)) WITHOUT ROWID;
CREATE TABLE lost (
	grp INTEGER, slot INTEGER, part INTEGER, id TEXT NOT NULL, number INTEGER NOT NULL, total INTEGER NOT NULL, name TEXT NOT NULL,
	host TEXT NOT NULL, file_info TEXT NOT NULL, reply_to TEXT NOT NULL, size INTEGER NOT NULL, hash INTEGER NOT NULL,
	start INTEGER, need INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (grp, slot, part));
CREATE INDEX lost_by_piece ON lost (id, number)`}

// group is a row of groups, with its file.
type group struct {
	key int64
	id  string
	// origin is that of the parity, and until some has come, of a member.
	origin pack.Origin
	// shape is empty until a parity piece has come.
	shape              string
	isListed, hasEnded bool
	absent             int
	touched            int64
	// copies has no File if the group had ended when it was loaded.
	copies parity.Workspace
}

// store keeps the groups. What it is given is on stable storage after the next sync.
type store struct {
	*sqlite.DB
	folder string
	// open has the groups that were used since the last sync, by their key.
	open map[int64]*group
}

func openStore(folder string) (*store, error) {
	s := &store{folder: folder, open: map[int64]*group{}}
	err := durable.MkdirAll(folder, durable.PrivateFolderMode(filepath.Dir(folder)))
	for _, name := range []string{copiesName, rebuiltName} {
		if err == nil {
			err = durable.MkdirAll(filepath.Join(folder, name), 0o700)
		}
	}
	if err == nil {
		s.DB, err = sqlite.Open(filepath.Join(folder, databaseName), migrations...)
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.UseLittleMemory(), s.sweep()); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// sweep removes the files that a crash has left without a group.
func (s *store) sweep() error {
	entries, err := os.ReadDir(filepath.Join(s.folder, copiesName))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		key, _ := strconv.ParseInt(entry.Name(), 10, 64) // no group has the key 0
		isWanted, err := s.Get("SELECT 1 FROM groups WHERE key = ? AND NOT has_ended", sqlite.Args{key}, new(int))
		if err == nil && !isWanted {
			err = os.RemoveAll(filepath.Join(s.folder, copiesName, entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *store) path(g *group) string {
	return filepath.Join(s.folder, copiesName, strconv.FormatInt(g.key, 10))
}

// find returns a sender's group, and makes it if it is new. It is valid until the next find, load or sync.
func (s *store) find(id string, origin pack.Origin) (*group, error) {
	for _, g := range s.open {
		if g.id == id && g.origin.Partner == origin.Partner {
			return g, nil
		}
	}
	var key int64
	isKnown, err := s.Get("SELECT key FROM groups WHERE id = ? AND partner = ?", sqlite.Args{id, origin.Partner}, &key)
	if err == nil && !isKnown {
		key, err = s.Insert("INSERT INTO groups VALUES (NULL, ?, ?, ?, ?, '', 0, 0, 0, 0, ?)", id, origin.Partner, origin.KeyID, origin.IdentityID, now())
	}
	if err != nil {
		return nil, err
	}
	return s.load(key)
}

func now() int64 { return time.Now().UnixNano() }

func (s *store) load(key int64) (*group, error) {
	if g := s.open[key]; g != nil {
		return g, nil
	}
	if len(s.open) >= maxOpenGroups {
		if err := s.sync(); err != nil {
			return nil, err
		}
	}
	g := &group{key: key}
	_, err := s.Get("SELECT id, partner, key_id, identity_id, shape, size, is_listed, has_ended, absent, touched FROM groups WHERE key = ?", sqlite.Args{key},
		&g.id, &g.origin.Partner, &g.origin.KeyID, &g.origin.IdentityID, &g.shape, &g.copies.End, &g.isListed, &g.hasEnded, &g.absent, &g.touched)
	if err != nil {
		return nil, err
	}
	if !g.hasEnded {
		if g.copies.File, err = os.OpenFile(s.path(g), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return nil, err
		}
	}
	s.open[key] = g
	return g, nil
}

// keys returns those of the groups that the rest of a query picks.
func (s *store) keys(rest string, args ...any) ([]int64, error) {
	return s.numbers("SELECT key FROM groups "+rest, args...)
}

// numbers returns the one column of a query.
func (s *store) numbers(query string, args ...any) (all []int64, err error) {
	var number int64
	err = s.Each(query, args, func() error {
		all = append(all, number)
		return nil
	}, &number)
	return all, err
}

// extent returns what a group has for a slot. found is also set for a member without a copy.
func (s *store) extent(g *group, slot parity.Slot) (e parity.Extent, found bool, err error) {
	found, err = s.Get("SELECT start, size FROM shards WHERE grp = ? AND slot = ?", sqlite.Args{g.key, int64(slot)}, &e.Offset, &e.Size)
	return e, found, err
}

// put keeps a shard or a parity piece. Without bytes, it only notes that a member came.
func (s *store) put(g *group, slot parity.Slot, data []byte) error {
	e, err := g.copies.Append(data)
	if err != nil {
		return err
	}
	if e.Size >= durable.DirectFrom {
		durable.StartWriting(g.copies.File, e.Offset, e.Size)
	}
	g.touched = now()
	return s.Exec("INSERT OR REPLACE INTO shards VALUES (?, ?, ?, ?)", g.key, int64(slot), e.Offset, e.Size)
}

// held returns what a group with a shape has, and how many of its members have come.
func (s *store) held(g *group) (h parity.Held, came int, err error) {
	if h.Shape, err = parity.ParseShape(g.shape); err != nil {
		return h, 0, err
	}
	places := map[parity.Slot]int{}
	for place, slot := range h.Shape.Slots() {
		places[slot] = place
	}
	h.Members = make([]parity.Extent, len(places))
	h.Parity = make([]parity.Extent, h.Shape.Parity())
	var slot int64
	var e parity.Extent
	err = s.Each("SELECT slot, start, size FROM shards WHERE grp = ?", sqlite.Args{g.key}, func() error {
		if place, isMember := places[parity.Slot(slot)]; isMember {
			h.Members[place] = e
			came++
		} else if slot < 0 {
			h.Parity[-slot-1] = e
		}
		return nil
	}, &slot, &e.Offset, &e.Size)
	return h, came, err
}

// end drops all that is kept of a group.
func (s *store) end(g *group) error {
	g.hasEnded = true
	g.touched = now()
	if err := s.Exec("DELETE FROM shards WHERE grp = ?", g.key); err != nil {
		return err
	}
	return s.Exec("DELETE FROM lost WHERE grp = ?", g.key)
}

func (s *store) sync() error {
	for _, g := range s.open {
		if err := s.save(g); err != nil {
			return s.Spoil(err)
		}
	}
	if len(s.open) > 0 {
		if err := durable.SyncFolder(filepath.Join(s.folder, copiesName)); err != nil {
			return s.Spoil(err)
		}
	}
	if err := s.Commit(); err != nil {
		return err
	}
	return s.closeGroups(true)
}

func (s *store) save(g *group) error {
	if !g.hasEnded {
		if err := g.copies.File.Sync(); err != nil {
			return err
		}
	}
	return s.Exec("UPDATE groups SET key_id = ?, identity_id = ?, shape = ?, size = ?, is_listed = ?, has_ended = ?, absent = ?, touched = ? WHERE key = ?",
		g.origin.KeyID, g.origin.IdentityID, g.shape, g.copies.End, g.isListed, g.hasEnded, g.absent, g.touched, g.key)
}

func (s *store) closeGroups(areSaved bool) error {
	var errs []error
	for _, g := range s.open {
		if g.copies.File == nil {
			continue
		}
		errs = append(errs, g.copies.File.Close())
		if areSaved && g.hasEnded {
			if err := os.Remove(s.path(g)); !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, err)
			}
		}
	}
	clear(s.open)
	return errors.Join(errs...)
}

// close drops what was not synced.
func (s *store) close() error { return errors.Join(s.closeGroups(false), s.Close()) }
