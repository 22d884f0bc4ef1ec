package workspace

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/tetratelabs/wazero/experimental/sys"
	wasys "github.com/tetratelabs/wazero/sys"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// The bounds on one overlay.
const (
	// maxOverlayBytes counts the old and the new content of the files touched.
	maxOverlayBytes = 128 << 20
	maxOverlayPaths = 10_000
	maxOpenFiles    = 256
)

// overLimit stands in for EFBIG and ENOSPC, which wazero cannot pass to a guest.
const overLimit = sys.ERANGE

// Overlay is the workspace as one call sees it: the disk, under the call's own
// changes, which stay in memory. It is not safe for concurrent use.
type Overlay struct {
	w        *Workspace
	writable bool
	started  wasys.EpochNanos

	// touched holds each path that may differ from the disk.
	touched map[string]*entry
	// touchedIn lists the names in touched by their directory.
	touchedIn map[string][]string
	// reading holds the untouched files that are open.
	reading map[string]*node
	reads   map[string]string
	// spellings is filled for a directory when a name that is not ASCII is missing from it.
	spellings map[string]spellings

	size, handles int
	inodes        wasys.Inode
	// outdated is a file that the call was not let write, as it had changed since it was read.
	outdated string
	// err is why the overlay must not be committed.
	err error
}

// entry is a path that the call has taken over from the disk.
type entry struct {
	before  tree.Version
	content []byte
	// node is nil while nothing stands at the path.
	node *node
}

// node is a file or directory apart from its name, so that a handle outlives a
// rename or a deletion.
type node struct {
	stat wasys.Stat_t
	// disk serves the content until the call touches the file, and data after.
	disk *os.File
	data []byte
	// borrowed reports that data is an entry's content, to be copied before a write.
	borrowed bool
	// source is the version on disk that the content comes from, if any.
	source tree.Read
	// guessed reports that the mode is our default and nobody's choice.
	guessed  bool
	handles  int
	unlinked bool
}

// Overlay starts a call's view of the workspace.
func (w *Workspace) Overlay(writable bool) *Overlay {
	return &Overlay{
		w: w.withLinks(map[string]bool{}), writable: writable, started: time.Now().UnixNano(),
		touched: map[string]*entry{}, touchedIn: map[string][]string{},
		reading: map[string]*node{}, reads: map[string]string{}, spellings: map[string]spellings{},
	}
}

// FS returns the file system to mount in the guest. It is a [Files] too.
func (o *Overlay) FS() sys.FS { return overlayFS{o: o} }

// Changes returns the call's net changes, sorted by path, and the content on both
// sides of them. It fails with fault.TooLarge if a write was cut short by a
// limit, because a guest that ignored the error would leave half a file.
func (o *Overlay) Changes() ([]tree.Change, Contents, error) {
	if o.err != nil {
		return nil, nil, o.err
	}
	var changes []tree.Change
	contents := Contents{}
	for _, name := range slices.Sorted(maps.Keys(o.touched)) {
		e := o.touched[name]
		after := e.node.version()
		if after == e.before {
			continue
		}
		changes = append(changes, tree.Change{Path: name, Before: e.before, After: after})
		if e.before.IsFile() {
			contents[e.before.Hash] = e.content
		}
		if after.IsFile() {
			contents[after.Hash], e.node.borrowed = e.node.data, true
		}
	}
	return changes, contents, nil
}

// Reads returns the versions on disk that the call read or moved, sorted by path.
// A file over MaxFileSize is left out: no tool can have written it.
func (o *Overlay) Reads() []tree.Read {
	var reads []tree.Read
	for _, name := range slices.Sorted(maps.Keys(o.reads)) {
		reads = append(reads, tree.Read{Path: name, Hash: o.reads[name]})
	}
	return reads
}

// Outdated returns a file that the call could not write because someone else changed it
// meanwhile, or "".
func (o *Overlay) Outdated() string { return o.outdated }

// Close releases the files that the guest left open.
func (o *Overlay) Close() error {
	var err error
	for _, n := range o.reading {
		err = errors.Join(err, n.disk.Close())
	}
	clear(o.reading)
	return err
}

// touch takes a path over from the disk, saving what stands there.
func (o *Overlay) touch(name string) (*entry, sys.Errno) {
	if errno := o.mayChange(name); errno != 0 {
		return nil, errno
	}
	if e, ok := o.touched[name]; ok {
		return e, 0
	}
	stat, errno := o.lstat(name)
	if errno == 0 && isLink(stat.Mode) {
		o.w.links[name] = true
	}
	before, content, err := o.w.versionAt(name)
	if err != nil {
		return nil, toErrno(err)
	}
	if hash, ok := o.reads[name]; ok && hash != before.Hash {
		// Someone saved or deleted the file since the call read it, and a write would drop that.
		o.outdated = name
		return nil, sys.EAGAIN
	}
	if len(o.touched) == maxOverlayPaths || o.size+2*len(content) > maxOverlayBytes {
		return nil, overLimit
	}
	e := &entry{before: before, content: content}
	if !before.Absent() {
		stat, errno = o.lstat(name)
		if errno != 0 {
			return nil, errno
		}
		e.node = o.reading[name]
		if e.node != nil {
			_ = e.node.disk.Close()
			delete(o.reading, name)
		} else {
			e.node = &node{}
		}
		*e.node = node{stat: stat, data: content, borrowed: true, source: tree.Read{Path: name, Hash: before.Hash}, handles: e.node.handles}
	}
	o.size += 2 * len(content)
	o.touched[name] = e
	o.touchedIn[path.Dir(name)] = append(o.touchedIn[path.Dir(name)], path.Base(name))
	o.spellings[path.Dir(name)].add(path.Base(name))
	return e, 0
}

func (o *Overlay) mayChange(name string) sys.Errno {
	switch {
	case !o.writable:
		return sys.EROFS
	case o.w.policy.locks(name):
		return sys.EACCES
	case !recordable(name):
		return sys.EINVAL
	}
	return 0
}

// put makes n, or nothing, stand at a touched path.
func (o *Overlay) put(e *entry, n *node) {
	if old := e.node; old != nil {
		old.unlinked = true
		o.release(old)
	}
	// A guest cannot set a mode, so a file that it replaces keeps the one it had.
	if n != nil && n.guessed && !e.before.Absent() && !e.before.Link && e.before.Dir == n.stat.Mode.IsDir() {
		n.stat.Mode, n.guessed = n.stat.Mode.Type()|fs.FileMode(e.before.Mode), false
	}
	e.node = n
}

// release frees the content of a node that has neither a name nor a handle.
func (o *Overlay) release(n *node) {
	if n.unlinked && n.handles == 0 {
		o.size -= len(n.data)
		n.data = nil
	}
}

func (o *Overlay) newNode(mode fs.FileMode) *node {
	o.inodes++
	return &node{guessed: true, stat: wasys.Stat_t{
		Ino: o.inodes, Mode: mode &^ o.w.umask(), Nlink: 1, Atim: o.started, Mtim: o.started, Ctim: o.started,
	}}
}

// resize readies a file for a write that leaves it with the given size.
func (o *Overlay) resize(name string, n *node, size int64) sys.Errno {
	switch {
	case size > MaxFileSize:
		o.err = fault.New(fault.TooLarge, "%s would be over %d MiB, too large to save", name, MaxFileSize>>20).
			WithHint("No file was changed. Write smaller files.")
		return overLimit
	case o.size+int(size)-len(n.data) > maxOverlayBytes:
		o.err = fault.New(fault.TooLarge, "with %s the call changes over %d MiB of files", name, maxOverlayBytes>>20).
			WithHint("No file was changed. Spread the work over several calls.")
		return overLimit
	}
	o.size += int(size) - len(n.data)
	kept := n.data[:min(int(size), len(n.data))]
	// Without the copy, a file that shrank would hold memory that is not counted.
	if n.borrowed || int(size) < cap(n.data)/4 {
		kept, n.borrowed = append([]byte{}, kept...), false
	}
	kept = append(kept, make([]byte, int(size)-len(kept))...)
	n.data = kept
	n.stat.Mtim = o.started
	if size == 0 {
		n.source = tree.Read{}
	}
	return 0
}

func (o *Overlay) noteRead(n *node) {
	if n.source.Hash != "" {
		o.reads[n.source.Path] = n.source.Hash
	}
}

func (n *node) version() tree.Version {
	switch {
	case n == nil:
		return tree.Version{}
	case n.stat.Mode.IsDir():
		return tree.Version{Dir: true, Mode: uint32(n.stat.Mode.Perm())}
	case isLink(n.stat.Mode):
		return tree.Version{Hash: tree.Hash(n.data), Link: true}
	}
	return tree.Version{Hash: tree.Hash(n.data), Mode: uint32(n.stat.Mode.Perm())}
}

func (n *node) status() wasys.Stat_t {
	stat := n.stat
	if n.disk == nil && !stat.Mode.IsDir() {
		stat.Size = int64(len(n.data))
	}
	return stat
}

func toErrno(err error) sys.Errno {
	switch {
	case errors.Is(err, errTooLarge):
		return overLimit
	case isObstacle(err):
		return sys.EPERM
	}
	return sys.UnwrapOSError(err)
}
