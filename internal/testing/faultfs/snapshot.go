// Package faultfs is a file system for tests that knows what has been synced. An
// unmodified program runs on it through FUSE, and a test can then see what a
// power loss after any step would have left, fill it up, or make it act as a share.
//
// It promises no more than POSIX does. An fsync of a file saves its content and
// attributes, not its name. An fsync of a folder saves its entries. A rename is
// atomic, and is saved with the folder that it leads to, not with the one that it
// leaves. Changes to one name are saved in their order.
//
// Each top folder stands for a volume of its own. The process that serves a mount
// must never use it, or dying in the middle of a call would hang it for good: it
// reads and writes through a [Snapshot].
package faultfs

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// inode numbers survive a Restore, as they do a reboot.
type inode uint32

const (
	noInode   inode = 0
	rootInode inode = 1
)

var inodesGiven atomic.Uint32

func newInode() inode { return rootInode + inode(inodesGiven.Add(1)) }

type attributes struct {
	mode              uint32
	modified, changed time.Time
}

func newAttributes(mode uint32) attributes {
	now := time.Now()
	return attributes{mode: mode, modified: now, changed: now}
}

func (a attributes) isFolder() bool { return a.mode&syscall.S_IFMT == syscall.S_IFDIR }

// node is a file or a folder.
type node struct {
	attributes
	volume  string
	content []byte
	entries map[string]inode
}

func (n node) clone() node {
	n.content = slices.Clone(n.content)
	n.entries = maps.Clone(n.entries)
	return n
}

// edit is one change to a file: a write, a new size, or attributes alone.
type edit struct {
	attributes
	offset   int
	data     []byte
	truncate bool // to offset
}

func (n *node) apply(e edit) {
	n.attributes = e.attributes
	end := e.offset + len(e.data)
	if missing := end - len(n.content); missing > 0 {
		n.content = append(n.content, make([]byte, missing)...)
	} else if e.truncate {
		n.content = n.content[:end]
	}
	copy(n.content[e.offset:], e.data)
}

// entryKey names one entry of a folder.
type entryKey struct {
	folder inode
	name   string
}

// move is one atomic change of entries. A creation has no from, and a removal no to.
type move struct {
	from, to entryKey
	node     inode
	changed  time.Time // the change time that a rename gives the node
}

// savedWith returns the folder whose fsync saves the move.
func (m move) savedWith() inode { return cmp.Or(m.to.folder, m.from.folder) }

// record is a node as it was last synced, and the edits since. Snapshots share the node.
type record struct {
	synced node
	edits  []edit
	// renamed is the change time from its last saved rename.
	renamed time.Time
}

func (r record) current() node {
	n := r.synced.clone()
	for _, e := range r.edits {
		n.apply(e)
	}
	if r.renamed.After(n.changed) {
		n.changed = r.renamed
	}
	return n
}

// Snapshot is the whole disk at one moment, with what is synced and what is not
// kept apart. Restored as it is, it is the disk after a kill -9. It never changes.
type Snapshot struct {
	// Step says what was done last, such as "fsync ledger.db".
	Step    string
	records map[inode]record
	moves   []move // not yet synced
}

func (s *Snapshot) clone() *Snapshot {
	return &Snapshot{Step: s.Step, records: maps.Clone(s.records), moves: slices.Clone(s.moves)}
}

// saveMoves syncs the chosen moves, and the earlier ones that they build on.
func (s *Snapshot) saveMoves(isChosen func(move) bool) {
	var saved, left []move
	touched := map[entryKey]bool{}
	removed := map[inode]bool{}
	for _, m := range slices.Backward(s.moves) {
		if !isChosen(m) && !touched[m.from] && !touched[m.to] && !removed[m.from.folder] {
			left = append(left, m)
			continue
		}
		saved = append(saved, m)
		touched[m.from] = true
		touched[m.to] = true
		touched[entryKey{}] = false
		removed[m.node] = removed[m.node] || m.to == entryKey{}
	}
	slices.Reverse(left)
	s.moves = left
	for _, m := range slices.Backward(saved) {
		s.setEntry(m.from, noInode)
		s.setEntry(m.to, m.node)
		if r := s.records[m.node]; m.changed.After(r.renamed) {
			r.renamed = m.changed
			s.records[m.node] = r
		}
	}
}

func (s *Snapshot) setEntry(at entryKey, to inode) {
	if at.folder == noInode {
		return
	}
	r := s.records[at.folder]
	r.synced = r.synced.clone()
	r.synced.entries[at.name] = to
	if to == noInode {
		delete(r.synced.entries, at.name)
	}
	s.records[at.folder] = r
}

// nodes returns what programs see.
func (s *Snapshot) nodes() map[inode]*node {
	all := s.clone()
	all.saveMoves(func(move) bool { return true })
	nodes := map[inode]*node{}
	var add func(inode)
	add = func(id inode) {
		nodes[id] = new(all.records[id].current())
		for _, child := range nodes[id].entries {
			add(child)
		}
	}
	add(rootInode)
	return nodes
}

// Files maps the path of every file, such as "volume/folder/name", to its
// content, and of a symlink to where it leads. A folder's path ends in a slash.
func (s *Snapshot) Files() map[string]string {
	files := map[string]string{}
	nodes := s.nodes()
	var list func(prefix string, folder *node)
	list = func(prefix string, folder *node) {
		for name, id := range folder.entries {
			if child := nodes[id]; child.isFolder() {
				files[prefix+name+"/"] = ""
				list(prefix+name+"/", child)
			} else {
				files[prefix+name] = string(child.content)
			}
		}
	}
	list("", nodes[rootInode])
	return files
}

// Stat returns the permissions and the modification time of a file that exists.
func (s *Snapshot) Stat(name string) (permissions fs.FileMode, modified time.Time) {
	id := rootInode
	for part := range strings.SplitSeq(name, "/") {
		id = s.lookUp(entryKey{id, part})
	}
	n := s.records[id].current()
	return fs.FileMode(n.mode).Perm(), n.modified
}

// With returns the disk after somebody has written and synced these files.
func (s *Snapshot) With(files map[string]string) *Snapshot {
	after := s.clone()
	for name, content := range files {
		after.put(after.makeFolder(path.Dir(name)), name, node{attributes: newAttributes(syscall.S_IFREG | 0o644), content: []byte(content)})
	}
	return after
}

// Without returns the disk after somebody has removed these files, and synced that.
func (s *Snapshot) Without(names ...string) *Snapshot {
	after := s.clone()
	for _, name := range names {
		at := entryKey{after.makeFolder(path.Dir(name)), path.Base(name)}
		after.saveMove(move{from: at, node: after.lookUp(at)})
	}
	return after
}

func (s *Snapshot) saveMove(m move) {
	s.moves = append(s.moves, m)
	s.saveMoves(func(other move) bool { return other == m })
}

func (s *Snapshot) lookUp(at entryKey) inode {
	for _, m := range slices.Backward(s.moves) {
		switch at {
		case m.to:
			return m.node
		case m.from:
			return noInode
		}
	}
	return s.records[at.folder].synced.entries[at.name]
}

func (s *Snapshot) makeFolder(name string) inode {
	if name == "." {
		return rootInode
	}
	parent := s.makeFolder(path.Dir(name))
	if id := s.lookUp(entryKey{parent, path.Base(name)}); id != noInode {
		return id
	}
	return s.put(parent, name, newFolder(fs.ModePerm))
}

func newFolder(permissions fs.FileMode) node {
	return node{attributes: newAttributes(syscall.S_IFDIR | uint32(permissions.Perm())), entries: map[string]inode{}}
}

func (s *Snapshot) put(folder inode, name string, n node) inode {
	id := newInode()
	n.volume, _, _ = strings.Cut(name, "/")
	s.records[id] = record{synced: n}
	s.saveMove(move{to: entryKey{folder, path.Base(name)}, node: id})
	return id
}
