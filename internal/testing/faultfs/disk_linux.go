package faultfs

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Space is counted in blocks, and every name takes one.
const blockSize = 4096

// Disk is a mounted file system. It is safe for concurrent use.
type Disk struct {
	t       testing.TB
	path    string
	volumes []string
	server  *fuse.Server
	unmount func()

	mu    sync.Mutex
	state *Snapshot
	nodes map[inode]*node // what programs see
	// boot is part of the kernel's id for a node, and Restore raises it. The kernel's
	// cached nodes are then stale.
	boot       uint64
	quotas     map[string]int
	isShare    bool
	recording  *[]*Snapshot
	names      map[inode]string
	listings   map[uint64][]fuse.DirEntry
	lastHandle uint64
}

// New mounts a disk with these empty volumes until the test ends.
func New(t testing.TB, volumes ...string) *Disk {
	t.Helper()
	testtool.SkipIfShort(t, "FUSE")
	state := &Snapshot{records: map[inode]record{rootInode: {synced: newFolder(0o755)}}}
	for _, volume := range volumes {
		state.makeFolder(volume)
	}
	d := &Disk{
		t: t, path: t.TempDir(), volumes: volumes, state: state, nodes: state.nodes(),
		quotas: map[string]int{}, names: map[inode]string{}, listings: map[uint64][]fuse.DirEntry{},
	}
	t.Cleanup(d.Unmount)
	d.Mount()
	return d
}

// Path returns where programs find a name such as "volume/folder".
func (d *Disk) Path(name string) string { return filepath.Join(d.path, name) }

// Mount undoes Unmount.
func (d *Disk) Mount() {
	d.t.Helper()
	err := d.startGuard()
	if err == nil {
		d.server, err = d.connect()
	}
	if err != nil {
		d.t.Fatalf("mounting a FUSE file system, which needs /dev/fuse and either root or fusermount3: %v", err)
	}
	go d.server.Serve() // it ends when nothing uses the unmounted disk any more
}

func (d *Disk) connect() (*fuse.Server, error) {
	isRoot := os.Geteuid() == 0
	if isRoot {
		// A child that inherited /dev/fuse would keep a dead server's callers waiting.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	} else if _, err := exec.LookPath("fusermount3"); err != nil {
		if _, err := testtool.Prefix("fuse"); err != nil {
			return nil, err
		}
	}
	// Without EnableLocks the kernel itself keeps POSIX locks and flock.
	return fuse.NewServer(&calls{fuse.NewDefaultRawFileSystem(), d}, d.path, &fuse.MountOptions{
		Name: "faultfs", DirectMountStrict: isRoot, DisableXAttrs: true, DisableReadDirPlus: true, DisableSplice: true,
		AllowOther: isRoot, // a server that root starts runs as another user
	})
}

// startGuard starts a process that unmounts the disk when its standard input closes.
// So the disk is unmounted even if the test program is killed.
func (d *Disk) startGuard() error {
	guard := exec.Command("sh", "-c", `read -r _; umount -l -c "$0" || fusermount3 -u -z "$0"`, d.path)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of the reach of Ctrl-C
	input, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return err
	}
	d.unmount = func() {
		_ = input.Close() // a failure shows in the guard's exit code
		if err := guard.Wait(); err != nil {
			d.t.Errorf("unmounting %s: %v", d.path, err)
		}
	}
	return nil
}

// Unmount detaches the disk and leaves an empty folder. Files that are open stay usable.
func (d *Disk) Unmount() {
	if d.unmount != nil {
		d.unmount()
		d.unmount = nil
	}
}

// Snapshot returns the disk as it is now.
func (d *Disk) Snapshot() *Snapshot {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state.clone()
}

// Restore puts a snapshot in the disk's place. No program may be using the disk.
func (d *Disk) Restore(s *Snapshot) {
	d.mu.Lock()
	d.state = s.clone()
	d.nodes = s.nodes()
	for id, r := range d.state.records {
		r.edits = r.edits[:len(r.edits):len(r.edits)] // appending must not reach other snapshots
		d.state.records[id] = r
	}
	d.boot++
	d.mu.Unlock()
	for _, volume := range d.volumes {
		if status := d.server.EntryNotify(fuse.FUSE_ROOT_ID, volume); !status.Ok() && status != fuse.ENOENT {
			d.t.Fatalf("dropping the kernel's cache of %s: %v", volume, status)
		}
	}
}

// Record calls run, and returns a snapshot for each step that changed or synced the disk.
// To cut the power at step N, restore steps[N].After(outage).
func (d *Disk) Record(run func()) (steps []*Snapshot) {
	d.set(func() { d.recording = &steps })
	defer d.set(func() { d.recording = nil })
	run()
	return steps
}

// SetQuota makes a volume give ENOSPC beyond size bytes.
func (d *Disk) SetQuota(volume string, size int) { d.set(func() { d.quotas[volume] = size }) }

// LiftQuota undoes SetQuota.
func (d *Disk) LiftQuota(volume string) { d.set(func() { delete(d.quotas, volume) }) }

// ActAsShare makes the disk behave as a network share: chmod and chown give EPERM, and a
// link, a rename with flags and the fsync of a folder give EINVAL.
func (d *Disk) ActAsShare() { d.set(func() { d.isShare = true }) }

func (d *Disk) set(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// Usage returns the bytes that count against a volume's quota.
func (s *Snapshot) Usage(volume string) int { return usage(s.nodes(), volume) }

func usage(nodes map[inode]*node, volume string) int {
	var below func(inode) int
	below = func(id inode) int {
		used := wholeBlocks(len(nodes[id].content))
		for _, child := range nodes[id].entries {
			used += blockSize + below(child)
		}
		return used
	}
	return below(nodes[rootInode].entries[volume])
}

func wholeBlocks(size int) int { return (size + blockSize - 1) / blockSize * blockSize }

// The methods below are called under the lock.

// room returns how many more bytes fit a volume, or wanted if that is less.
func (d *Disk) room(volume string, wanted int) int {
	quota, isLimited := d.quotas[volume]
	if !isLimited {
		return wanted
	}
	return min(wanted, max(quota-usage(d.nodes, volume), 0)/blockSize*blockSize)
}

func (d *Disk) step(what string, id inode) {
	d.state.Step = what + " " + d.names[id]
	if d.recording != nil {
		*d.recording = append(*d.recording, d.state.clone())
	}
}

func (d *Disk) edit(what string, id inode, e edit) {
	d.nodes[id].apply(e)
	r := d.state.records[id]
	r.edits = append(r.edits, e)
	d.state.records[id] = r
	d.step(what, id)
}

func (d *Disk) move(what string, m move) {
	if m.from != (entryKey{}) {
		delete(d.nodes[m.from.folder].entries, m.from.name)
	}
	if m.to != (entryKey{}) {
		d.nodes[m.to.folder].entries[m.to.name] = m.node
		d.names[m.node] = m.to.name
	}
	d.state.moves = append(d.state.moves, m)
	d.step(what, m.node)
}

func (d *Disk) sync(id inode) {
	if d.nodes[id].isFolder() {
		d.state.saveMoves(func(m move) bool { return m.savedWith() == id })
	} else {
		d.state.records[id] = record{synced: d.nodes[id].clone()}
	}
	d.step("fsync", id)
}

// syncVolume saves everything on the volume that a node is on.
func (d *Disk) syncVolume(id inode) {
	volume := d.nodes[id].volume
	records := d.state.records
	d.state.saveMoves(func(m move) bool { return records[m.savedWith()].synced.volume == volume })
	for other, r := range records {
		if r.synced.volume == volume && len(r.edits) > 0 {
			records[other] = record{synced: r.current()}
		}
	}
	d.step("syncfs", id)
}
