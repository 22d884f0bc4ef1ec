package workspace

import (
	"io/fs"
	"strings"

	"github.com/tetratelabs/wazero/experimental/sys"
	wasys "github.com/tetratelabs/wazero/sys"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// overlayFS is an overlay's side towards the guest. WASI has no call for Chmod.
type overlayFS struct {
	sys.UnimplementedFS
	o *Overlay
}

func (f overlayFS) OpenFile(name string, flag sys.Oflag, _ fs.FileMode) (sys.File, sys.Errno) {
	o := f.o
	exclusive := flag&sys.O_CREAT != 0 && flag&sys.O_EXCL != 0
	writes := flag&(sys.O_RDWR|sys.O_WRONLY) != 0
	changes := writes || flag&sys.O_TRUNC != 0
	p, errno := o.locate(name, flag&sys.O_NOFOLLOW == 0 && !exclusive)
	switch {
	case errno != 0:
		return nil, errno
	case !p.exists && flag&sys.O_CREAT == 0:
		return nil, sys.ENOENT
	case p.exists && exclusive:
		return nil, sys.EEXIST
	case p.isDir() && (changes || flag&sys.O_CREAT != 0), !p.exists && p.slash:
		return nil, sys.EISDIR
	case o.handles >= maxOpenFiles && p.name != ".":
		// wazero panics if it cannot open the root.
		return nil, overLimit
	case p.isDir():
		o.handles++
		return &dirHandle{o: o, name: p.name, stat: p.stat}, 0
	case p.stat.Mode&fs.ModeSymlink != 0:
		return nil, sys.ELOOP
	case flag&sys.O_DIRECTORY != 0:
		return nil, sys.ENOTDIR
	}

	var n *node
	if changes || !p.exists {
		n, errno = o.openToChange(p, flag&sys.O_TRUNC != 0)
	} else {
		n, errno = o.openToRead(p.name)
	}
	if errno != 0 {
		return nil, errno
	}
	o.handles++
	n.handles++
	return &fileHandle{
		o: o, name: p.name, node: n,
		reads: flag&sys.O_WRONLY == 0, writes: writes, appends: flag&sys.O_APPEND != 0,
	}, 0
}

func (o *Overlay) openToChange(p place, truncate bool) (*node, sys.Errno) {
	// A file marked read-only stays so even for a host that runs as root.
	if p.exists && p.stat.Mode&0o222 == 0 {
		return nil, sys.EACCES
	}
	e, errno := o.touch(p.name)
	switch {
	case errno != 0:
		return nil, errno
	case e.node == nil:
		o.put(e, o.newNode(newFileMode))
	case e.node.stat.Mode.IsDir():
		return nil, sys.EISDIR
	case truncate:
		errno = o.resize(p.name, e.node, 0)
	}
	return e.node, errno
}

func (o *Overlay) openToRead(name string) (*node, sys.Errno) {
	if e, ok := o.touched[name]; ok {
		return e.node, 0
	}
	if n, ok := o.reading[name]; ok {
		return n, 0
	}
	disk, info, err := o.w.open(name)
	if err != nil {
		return nil, toErrno(err)
	}
	n := &node{stat: wasys.NewStat_t(info), disk: disk, source: tree.Read{Path: name}}
	o.reading[name] = n
	return n, 0
}

func (f overlayFS) Lstat(name string) (wasys.Stat_t, sys.Errno) {
	p, errno := f.o.find(name, false)
	return p.stat, errno
}

func (f overlayFS) Stat(name string) (wasys.Stat_t, sys.Errno) {
	p, errno := f.o.find(name, true)
	return p.stat, errno
}

func (f overlayFS) Readlink(name string) (string, sys.Errno) {
	p, errno := f.o.find(name, false)
	switch {
	case errno != 0:
		return "", errno
	case p.stat.Mode&fs.ModeSymlink == 0:
		return "", sys.EINVAL
	}
	return f.o.readlink(p.name)
}

func (f overlayFS) Mkdir(name string, _ fs.FileMode) sys.Errno {
	p, errno := f.o.locate(strings.TrimRight(name, "/"), false)
	switch {
	case errno != 0:
		return errno
	case p.exists:
		return sys.EEXIST
	}
	return f.o.replace(p.name, f.o.newNode(fs.ModeDir|newDirMode))
}

func (f overlayFS) Rmdir(name string) sys.Errno {
	p, errno := f.o.find(name, false)
	switch {
	case errno != 0:
		return errno
	case !p.isDir():
		return sys.ENOTDIR
	}
	if errno := f.o.requireEmpty(p.name); errno != 0 {
		return errno
	}
	return f.o.replace(p.name, nil)
}

func (f overlayFS) Unlink(name string) sys.Errno {
	p, errno := f.o.find(name, false)
	switch {
	case errno != 0:
		return errno
	case p.isDir():
		return sys.EISDIR
	}
	return f.o.replace(p.name, nil)
}

func (o *Overlay) replace(name string, n *node) sys.Errno {
	e, errno := o.touch(name)
	if errno == 0 {
		o.put(e, n)
	}
	return errno
}

func (f overlayFS) Rename(oldName, newName string) sys.Errno {
	o := f.o
	from, errno := o.find(oldName, false)
	if errno != 0 {
		return errno
	}
	to, errno := o.locate(newName, false)
	switch {
	case errno != 0:
		return errno
	case from.name == to.name:
		return 0
	case under(to.name, from.name):
		return sys.EINVAL
	case !from.isDir() && to.isDir():
		return sys.EISDIR
	case from.isDir() && to.exists && !to.isDir(), !from.isDir() && to.slash:
		return sys.ENOTDIR
	case to.isDir():
		if errno := o.requireEmpty(to.name); errno != 0 {
			return errno
		}
	}
	moves, errno := o.prepareMoves(nil, from.name, to.name)
	if errno != 0 {
		return errno
	}
	for _, m := range moves {
		n := m.from.node
		o.noteRead(n)
		m.from.node = nil
		o.put(m.to, n)
	}
	return 0
}

type move struct{ from, to *entry }

// prepareMoves touches both ends of every path that a rename moves. That changes
// nothing yet, so one path that cannot move refuses the whole rename.
func (o *Overlay) prepareMoves(moves []move, from, to string) ([]move, sys.Errno) {
	source, errno := o.touch(from)
	if errno != 0 {
		return nil, errno
	}
	if source.node == nil {
		return nil, sys.ENOENT
	}
	target, errno := o.touch(to)
	if errno != 0 {
		return nil, errno
	}
	moves = append(moves, move{source, target})
	if !source.node.stat.Mode.IsDir() {
		return moves, 0
	}
	children, errno := o.children(from)
	for _, child := range children {
		if moves, errno = o.prepareMoves(moves, child, to+strings.TrimPrefix(child, from)); errno != 0 {
			break
		}
	}
	return moves, errno
}

// Link is refused: a version cannot say that two paths share their content.
func (overlayFS) Link(_, _ string) sys.Errno { return sys.EPERM }

// Symlink is refused. MakeSymlink can say why a target is not allowed, which WASI cannot.
func (overlayFS) Symlink(_, _ string) sys.Errno { return sys.EPERM }

// Utimens succeeds without effect, since times are not journaled and tools such
// as cp give up when they cannot set them.
func (f overlayFS) Utimens(name string, _, _ int64) sys.Errno {
	p, errno := f.o.find(name, true)
	if errno != 0 {
		return errno
	}
	return f.o.mayChange(p.name)
}
