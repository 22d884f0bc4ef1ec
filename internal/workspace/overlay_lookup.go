package workspace

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero/experimental/sys"
	wasys "github.com/tetratelabs/wazero/sys"
)

const maxSymlinks = 16

// place is where a guest's path leads.
type place struct {
	// name is clean, and passes only through directories.
	name   string
	stat   wasys.Stat_t
	exists bool
	// slash reports that the guest asked for a directory, with a trailing slash.
	slash bool
}

func (p place) isDir() bool { return p.exists && p.stat.Mode.IsDir() }

// locate walks a guest's path one name at a time. It follows symlinks itself, so
// that the rules see every step and a change is recorded where it really lands.
// Only the last name may be missing.
func (o *Overlay) locate(written string, follow bool) (place, sys.Errno) {
	if len(written) > maxPathLength {
		return place{}, sys.ENAMETOOLONG
	}
	// wazero starts with a slash any path relative to a handle on the root.
	rest := parts(written)
	at, slash, links := ".", strings.HasSuffix(written, "/"), 0
	for len(rest) > 0 {
		part := rest[0]
		rest = rest[1:]
		next := path.Join(at, part)
		switch {
		case len(part) > maxNameLength:
			return place{}, sys.ENAMETOOLONG
		case next == "..", filepath.Separator != '/' && strings.ContainsRune(part, filepath.Separator), o.w.policy.hides(next):
			return place{}, sys.EACCES
		}
		stat, errno := o.lstat(next)
		if errno == sys.ENOENT && !isASCII(part) {
			next, stat, errno = o.respell(next)
		}
		switch last := len(rest) == 0; {
		case errno == sys.ENOENT && last:
			return place{name: next, slash: slash}, 0
		case errno != 0:
			return place{}, errno
		case stat.Mode&fs.ModeSymlink != 0 && (!last || follow):
			links++
			if links > maxSymlinks {
				return place{}, sys.ELOOP
			}
			target, errno := o.readlink(next)
			if errno != 0 {
				return place{}, errno
			}
			if path.IsAbs(target) || filepath.IsAbs(target) {
				return place{}, sys.EACCES
			}
			rest = append(parts(target), rest...)
		case !stat.Mode.IsDir() && (!last || slash):
			return place{}, sys.ENOTDIR
		case last:
			return place{name: next, stat: stat, exists: true, slash: slash}, 0
		default:
			at = next
		}
	}
	stat, errno := o.lstat(at)
	return place{name: at, stat: stat, exists: true}, errno
}

// find is locate for a path that must exist.
func (o *Overlay) find(written string, follow bool) (place, sys.Errno) {
	p, errno := o.locate(written, follow)
	if errno == 0 && !p.exists {
		errno = sys.ENOENT
	}
	return p, errno
}

func parts(name string) []string {
	return slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
}

func (o *Overlay) lstat(name string) (wasys.Stat_t, sys.Errno) {
	if e, ok := o.touched[name]; ok {
		if e.node == nil {
			return wasys.Stat_t{}, sys.ENOENT
		}
		return e.node.status(), 0
	}
	for dir := range prefixes(path.Dir(name)) {
		if o.w.links[dir] {
			// The call has replaced this symlink, which the disk would still follow.
			return wasys.Stat_t{}, sys.ENOENT
		}
	}
	info, err := o.w.root.Lstat(name)
	switch {
	case missing(err):
		return wasys.Stat_t{}, sys.ENOENT
	case err != nil:
		return wasys.Stat_t{}, toErrno(err)
	}
	return wasys.NewStat_t(info), 0
}

func (o *Overlay) readlink(name string) (string, sys.Errno) {
	if e, ok := o.touched[name]; ok {
		return string(e.node.data), 0
	}
	target, err := o.w.root.Readlink(name)
	return filepath.ToSlash(target), toErrno(err)
}

// children returns the sorted paths in a directory, protected ones too.
func (o *Overlay) children(dir string) ([]string, sys.Errno) {
	names, err := o.w.list(dir)
	if err != nil {
		return nil, toErrno(err)
	}
	names = append(names, o.touchedIn[dir]...)
	slices.Sort(names)
	var paths []string
	for _, name := range slices.Compact(names) {
		name = path.Join(dir, name)
		if e, ok := o.touched[name]; !ok || e.node != nil {
			paths = append(paths, name)
		}
	}
	return paths, 0
}

func (o *Overlay) requireEmpty(dir string) sys.Errno {
	children, errno := o.children(dir)
	if len(children) > 0 {
		return sys.ENOTEMPTY
	}
	return errno
}
