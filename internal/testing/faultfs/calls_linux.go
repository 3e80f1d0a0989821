package faultfs

import (
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// cacheFor is how long the kernel may cache names and attributes. It can be long, since
// every change goes through the kernel, except a Restore, which drops those caches.
const cacheFor = time.Hour

const (
	stale = fuse.Status(syscall.ESTALE)
	full  = fuse.Status(syscall.ENOSPC)
)

// SyncfsRequest is an ioctl without an argument that does what syncfs does on a local
// disk: it saves the whole volume. The kernel does not pass syncfs itself on to FUSE.
const SyncfsRequest = 0xfa01

// calls implements the FUSE operations. Those that it leaves out return ENOSYS. For open,
// flush and access, the kernel takes that as success and does not ask again.
type calls struct {
	fuse.RawFileSystem
	disk *Disk
}

type cancel = <-chan struct{}

// on runs a call on one node, under the lock.
func (c *calls) on(kernelID uint64, call func(*Disk, inode, *node) fuse.Status) fuse.Status {
	d := c.disk
	id := inode(kernelID)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kernelID(id) != kernelID {
		return stale
	}
	return call(d, id, d.nodes[id])
}

func (d *Disk) kernelID(id inode) uint64 {
	if id == rootInode {
		return fuse.FUSE_ROOT_ID
	}
	return d.boot<<32 | uint64(id)
}

func (d *Disk) describe(id inode, out *fuse.Attr) {
	n := d.nodes[id]
	*out = fuse.Attr{Ino: uint64(id), Size: uint64(len(n.content)), Mode: n.mode, Nlink: 1, Blksize: blockSize}
	out.Uid = uint32(os.Geteuid())
	out.Gid = uint32(os.Getegid())
	out.SetTimes(&n.modified, &n.modified, &n.changed)
}

func (d *Disk) describeEntry(folder *node, name string, out *fuse.EntryOut) fuse.Status {
	id, found := folder.entries[name]
	if !found {
		return fuse.ENOENT
	}
	d.names[id] = name
	out.NodeId = d.kernelID(id)
	d.describe(id, &out.Attr)
	out.SetEntryTimeout(cacheFor)
	out.SetAttrTimeout(cacheFor)
	return fuse.OK
}

func (c *calls) Lookup(_ cancel, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return c.on(in.NodeId, func(d *Disk, _ inode, folder *node) fuse.Status { return d.describeEntry(folder, name, out) })
}

func (c *calls) GetAttr(_ cancel, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return c.on(in.NodeId, func(d *Disk, id inode, _ *node) fuse.Status {
		d.describe(id, &out.Attr)
		out.SetTimeout(cacheFor)
		return fuse.OK
	})
}

func (c *calls) SetAttr(_ cancel, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return c.on(in.NodeId, func(d *Disk, id inode, n *node) fuse.Status {
		if d.isShare && in.Valid&(fuse.FATTR_MODE|fuse.FATTR_UID|fuse.FATTR_GID) != 0 {
			return fuse.EPERM
		}
		e := edit{attributes: n.attributes}
		e.changed = time.Now()
		if mode, given := in.GetMode(); given {
			e.mode = e.mode&syscall.S_IFMT | mode
		}
		if size, given := in.GetSize(); given {
			e.offset = int(size)
			e.truncate = true
			e.modified = e.changed
		}
		if modified, given := in.GetMTime(); given {
			e.modified = modified
		}
		d.edit("setattr", id, e)
		d.describe(id, &out.Attr)
		out.SetTimeout(cacheFor)
		return fuse.OK
	})
}

// add gives a name to a new node, or to an old one if n is nil.
func (c *calls) add(folderID uint64, name string, id inode, n *node, out *fuse.EntryOut) fuse.Status {
	return c.on(folderID, func(d *Disk, parent inode, folder *node) fuse.Status {
		switch {
		case parent == rootInode:
			return fuse.EACCES
		case n == nil && d.isShare:
			return fuse.EINVAL
		case d.room(folder.volume, blockSize) == 0:
			return full
		case n != nil:
			n.volume = folder.volume
			d.nodes[id] = n
			d.state.records[id] = record{synced: n.clone()}
		}
		d.move("create", move{to: entryKey{parent, name}, node: id})
		return d.describeEntry(folder, name, out)
	})
}

func (c *calls) Create(_ cancel, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return c.add(in.NodeId, name, newInode(), &node{attributes: newAttributes(syscall.S_IFREG | in.Mode)}, &out.EntryOut)
}

func (c *calls) Mkdir(_ cancel, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return c.add(in.NodeId, name, newInode(), new(newFolder(fs.FileMode(in.Mode))), out)
}

func (c *calls) Symlink(_ cancel, in *fuse.InHeader, leadsTo, name string, out *fuse.EntryOut) fuse.Status {
	return c.add(in.NodeId, name, newInode(), &node{attributes: newAttributes(syscall.S_IFLNK | 0o777), content: []byte(leadsTo)}, out)
}

func (c *calls) Readlink(_ cancel, in *fuse.InHeader) (leadsTo []byte, status fuse.Status) {
	status = c.on(in.NodeId, func(_ *Disk, _ inode, n *node) fuse.Status {
		leadsTo = n.content
		return fuse.OK
	})
	return leadsTo, status
}

func (c *calls) Link(_ cancel, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return c.add(in.NodeId, name, inode(in.Oldnodeid), nil, out)
}

func (c *calls) Unlink(_ cancel, in *fuse.InHeader, name string) fuse.Status {
	return c.on(in.NodeId, func(d *Disk, parent inode, folder *node) fuse.Status {
		id, found := folder.entries[name]
		switch {
		case !found:
			return fuse.ENOENT
		case len(d.nodes[id].entries) > 0:
			return fuse.Status(syscall.ENOTEMPTY)
		}
		d.move("remove", move{from: entryKey{parent, name}, node: id})
		return fuse.OK
	})
}

func (c *calls) Rmdir(stop cancel, in *fuse.InHeader, name string) fuse.Status {
	return c.Unlink(stop, in, name)
}

// Rename leaves RENAME_NOREPLACE to the kernel, which has looked at both names.
func (c *calls) Rename(_ cancel, in *fuse.RenameIn, from, to string) fuse.Status {
	return c.on(in.NodeId, func(d *Disk, parent inode, folder *node) fuse.Status {
		id, found := folder.entries[from]
		newFolder := d.nodes[inode(in.Newdir)]
		switch replaced := d.nodes[newFolder.entries[to]]; {
		case in.Flags&^unix.RENAME_NOREPLACE != 0 || (in.Flags != 0 && d.isShare):
			return fuse.EINVAL
		case !found:
			return fuse.ENOENT
		case newFolder.volume != folder.volume:
			return fuse.EXDEV
		case replaced != nil && len(replaced.entries) > 0:
			return fuse.Status(syscall.ENOTEMPTY)
		}
		d.nodes[id].changed = time.Now()
		d.move("rename to", move{from: entryKey{parent, from}, to: entryKey{inode(in.Newdir), to}, node: id, changed: d.nodes[id].changed})
		return fuse.OK
	})
}

func (c *calls) Read(_ cancel, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	count := 0
	status := c.on(in.NodeId, func(_ *Disk, _ inode, n *node) fuse.Status {
		count = copy(buffer[:in.Size], n.content[min(int(in.Offset), len(n.content)):])
		return fuse.OK
	})
	return fuse.ReadResultData(buffer[:count]), status
}

// Write takes as much as fits, as a real disk does.
func (c *calls) Write(_ cancel, in *fuse.WriteIn, data []byte) (written uint32, status fuse.Status) {
	status = c.on(in.NodeId, func(d *Disk, id inode, n *node) fuse.Status {
		offset := int(in.Offset)
		owned := wholeBlocks(len(n.content))
		end := offset + len(data)
		if end > owned {
			end = owned + d.room(n.volume, end-owned)
		}
		if end <= offset {
			return full
		}
		written = uint32(end - offset)
		d.edit("write", id, edit{attributes: newAttributes(n.mode), offset: offset, data: slices.Clone(data[:written])})
		return fuse.OK
	})
	return written, status
}

func (c *calls) Fsync(_ cancel, in *fuse.FsyncIn) fuse.Status {
	return c.on(in.NodeId, func(d *Disk, id inode, n *node) fuse.Status {
		if d.isShare && n.isFolder() {
			return fuse.EINVAL
		}
		d.sync(id)
		return fuse.OK
	})
}

func (c *calls) FsyncDir(stop cancel, in *fuse.FsyncIn) fuse.Status { return c.Fsync(stop, in) }

func (c *calls) Ioctl(_ cancel, in *fuse.IoctlIn, _ []byte, _ *fuse.IoctlOut, _ []byte) fuse.Status {
	if in.Cmd != SyncfsRequest {
		return fuse.Status(syscall.ENOTTY)
	}
	return c.on(in.NodeId, func(d *Disk, id inode, _ *node) fuse.Status {
		d.syncVolume(id)
		return fuse.OK
	})
}

func (c *calls) StatFs(_ cancel, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	*out = fuse.StatfsOut{Bsize: blockSize, Frsize: blockSize, NameLen: 255}
	return fuse.OK
}

func (c *calls) OpenDir(_ cancel, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return c.on(in.NodeId, func(d *Disk, _ inode, _ *node) fuse.Status {
		d.lastHandle++
		out.Fh = d.lastHandle
		return fuse.OK
	})
}

func (c *calls) ReadDir(_ cancel, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return c.on(in.NodeId, func(d *Disk, _ inode, folder *node) fuse.Status {
		if in.Offset == 0 {
			d.listings[in.Fh] = nil
			for name, id := range folder.entries {
				d.listings[in.Fh] = append(d.listings[in.Fh], fuse.DirEntry{Name: name, Ino: uint64(id), Mode: d.nodes[id].mode})
			}
		}
		for _, entry := range d.listings[in.Fh][in.Offset:] {
			if !out.AddDirEntry(entry) {
				break
			}
		}
		return fuse.OK
	})
}

func (c *calls) ReleaseDir(in *fuse.ReleaseIn) { c.disk.set(func() { delete(c.disk.listings, in.Fh) }) }
