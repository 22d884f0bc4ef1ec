package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/tetratelabs/wazero/experimental/sys"
	"golang.org/x/text/unicode/norm"
)

var _ Files = overlayFS{}

func (f overlayFS) Relative(name string) (string, bool) {
	if !path.IsAbs(name) && !filepath.IsAbs(name) {
		clean := path.Clean(name)
		return clean, !leavesRoot(clean)
	}
	written := parts(filepath.ToSlash(filepath.Clean(name)))
	for _, spelling := range []string{f.o.w.given, f.o.w.root.Name()} {
		root := parts(filepath.ToSlash(spelling))
		start := written[:min(len(root), len(written))]
		if norm.NFC.String(path.Join(start...)) == norm.NFC.String(path.Join(root...)) {
			return path.Clean(path.Join(written[len(root):]...)), true
		}
	}
	return "", false
}

func leavesRoot(clean string) bool { return clean == ".." || strings.HasPrefix(clean, "../") }

func (f overlayFS) List(ctx context.Context, query ListQuery) (Listing, error) {
	files, err := f.walker(ctx, query)
	if err != nil {
		return Listing{}, err
	}
	return files.list(), nil
}

func (f overlayFS) Search(ctx context.Context, query SearchQuery) (Matches, error) {
	files, err := f.walker(ctx, query.ListQuery)
	if err != nil {
		return Matches{}, err
	}
	return search(files, query, f.o.reads)
}

func (f overlayFS) walker(ctx context.Context, query ListQuery) (*walker, error) {
	name, inside := f.Relative(query.Path)
	if !inside {
		return nil, fmt.Errorf("%s is outside the workspace; give a path relative to its root", query.Path)
	}
	start, errno := f.o.find(name, true)
	if errno != 0 {
		return nil, refusal("read", name, errno)
	}
	query.Path = start.name
	return newWalker(ctx, f.o.w, query)
}

func (f overlayFS) Executable(name string) (bool, error) {
	p, errno := f.o.find(name, true)
	return p.stat.Mode&0o100 != 0, refusal("read", name, errno)
}

// SetExecutable lets those who may read a file run it, or lets nobody.
func (f overlayFS) SetExecutable(name string, executable bool) error {
	const action = "change the mode of"
	p, errno := f.o.find(name, true)
	if p.isDir() {
		errno = sys.EISDIR
	}
	if errno != 0 {
		return refusal(action, name, errno)
	}
	e, errno := f.o.touch(p.name)
	if errno == 0 && e.node == nil {
		errno = sys.EAGAIN
	}
	if errno != 0 {
		return refusal(action, name, errno)
	}
	mode := &e.node.stat.Mode
	switch {
	case !executable:
		*mode &^= 0o111
	case *mode&0o100 == 0:
		*mode |= 0o100 | *mode&0o044>>2
	}
	e.node.guessed = false
	return nil
}

// MakeSymlink refuses a target that plainly lies where the call may not look. No call
// could follow such a link, but other programs would.
func (f overlayFS) MakeSymlink(name, target string) error {
	o := f.o
	p, errno := o.locate(name, false)
	if errno == 0 && p.exists {
		errno = sys.EEXIST
	}
	if errno != 0 {
		return refusal("create", name, errno)
	}
	if target == "" || len(target) > maxPathLength || strings.ContainsAny(target, "\x00\n") {
		return fmt.Errorf("cannot create %s: a symlink's target is one line of 1 to %d bytes, with no line end", name, maxPathLength)
	}
	leads := path.Join(path.Dir(p.name), filepath.ToSlash(target))
	if path.IsAbs(target) || filepath.IsAbs(target) || leavesRoot(leads) || o.w.policy.hides(leads) {
		return fmt.Errorf("cannot create %s: its target %s is absolute, outside the workspace or protected", name, target)
	}
	link := o.newNode(fs.ModeSymlink | fs.ModePerm)
	link.guessed = false
	errno = o.replace(p.name, link)
	if errno == 0 {
		link.data = []byte(target)
		o.size += len(target)
	}
	return refusal("create", name, errno)
}

// refusal words an error of the overlay for a model. It returns nil for no error.
func refusal(action, name string, errno sys.Errno) error {
	var why error
	switch errno {
	case 0:
		return nil
	case sys.ENOENT:
		why = fs.ErrNotExist
	case sys.EACCES, sys.EPERM:
		why = errors.New("permission denied: the path is protected, or not granted")
	case overLimit:
		why = errors.New("the file, or all that this call changes, is too large to be saved for a rewind")
	case sys.EAGAIN:
		why = errors.New("someone else has just changed it; read it again")
	default:
		why = errno
	}
	return fmt.Errorf("cannot %s %s: %w", action, name, why)
}
