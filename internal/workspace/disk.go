package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// obstacle is something on disk that a version cannot describe, so that nothing
// could bring it back if it were replaced.
type obstacle string

func (o obstacle) Error() string { return string(o) }

const (
	errSymlink   obstacle = "it is a symlink, or its path passes through one"
	errKnownLink obstacle = "it is a symlink"
	errSpecial   obstacle = "it is not a regular file"
	errNotEmpty  obstacle = "it is a directory that holds other files"
	errNoParent  obstacle = "a file stands where its directory should be"
	errUnstable  obstacle = "it keeps being replaced"
	errOpen      obstacle = "another program has it open"
)

var errTooLarge = obstacle(fmt.Sprintf("it is over %d MiB, too large to save", MaxFileSize>>20))

func isObstacle(err error) bool {
	_, ok := errors.AsType[obstacle](err)
	return ok
}

// attempts bounds a step that starts again when someone replaces its file.
const attempts = 8

// lstat returns nil when nothing stands at name. Unlike os.Root, it refuses even
// a symlink that stays inside, since that could lead to a protected path, unless
// it is a known one.
func (w *Workspace) lstat(name string) (fs.FileInfo, error) {
	if name == "." {
		return w.root.Lstat(name)
	}
	var info fs.FileInfo
	for prefix := range prefixes(name) {
		if info != nil && !info.IsDir() {
			return nil, nil
		}
		var err error
		switch info, err = w.root.Lstat(prefix); {
		case missing(err), w.isOnlyTwin(prefix):
			return nil, nil
		case err != nil:
			return nil, err
		case isLink(info.Mode()) && !w.knowsLink(prefix):
			return nil, errSymlink
		}
	}
	if !info.IsDir() && !info.Mode().IsRegular() && !isLink(info.Mode()) {
		return nil, errSpecial
	}
	return info, nil
}

// open opens a file or directory for reading, and never through a symlink.
func (w *Workspace) open(name string) (*os.File, fs.FileInfo, error) {
	for range attempts {
		seen, err := w.lstat(name)
		if err != nil {
			return nil, nil, err
		}
		if seen == nil {
			return nil, nil, fs.ErrNotExist
		}
		if isLink(seen.Mode()) {
			return nil, nil, errKnownLink
		}
		f, err := w.root.OpenFile(name, readFlags, 0)
		if err != nil {
			return nil, nil, err
		}
		info, err := f.Stat()
		if err == nil && os.SameFile(seen, info) {
			return f, info, nil
		}
		_ = f.Close()
	}
	return nil, nil, errUnstable
}

// versionAt returns what stands at name, and its content if it is a file.
func (w *Workspace) versionAt(name string) (tree.Version, []byte, error) {
	f, info, err := w.openContent(name)
	if missing(err) {
		return tree.Version{}, nil, nil
	}
	if errors.Is(err, errKnownLink) {
		return w.linkVersionAt(name)
	}
	if err != nil {
		return tree.Version{}, nil, err
	}
	defer func() { _ = f.Close() }()
	mode := uint32(info.Mode().Perm())
	if info.IsDir() {
		return tree.Version{Dir: true, Mode: mode}, nil, nil
	}
	if info.Size() > MaxFileSize {
		return tree.Version{}, nil, errTooLarge
	}
	// An empty file's content is not nil.
	content, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	switch {
	case err != nil:
		return tree.Version{}, nil, err
	case len(content) > MaxFileSize:
		return tree.Version{}, nil, errTooLarge
	}
	return tree.Version{Hash: tree.Hash(content), Mode: mode}, content, nil
}

// list returns the sorted names in a directory, protected ones too. It returns
// none if no directory stands there.
func (w *Workspace) list(name string) ([]string, error) {
	f, info, err := w.open(name)
	if missing(err) || errors.Is(err, errKnownLink) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if !info.IsDir() {
		return nil, nil
	}
	names, err := f.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// cause leaves out the system call and the path, which messages word themselves.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return cause(e.Err)
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return cause(e.Err)
	}
	return err
}
