package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// The bounds on a listing or a search.
const (
	maxListed  = 2000
	maxSkipped = 20
	// maxFound keeps a result within what a prompt shows, so that its end is seen.
	maxFound = 96 << 10
	// Matching takes time exponential in the number of a glob's braces.
	maxGlobBraces = 4
	maxGlobCommas = 32
)

// walker visits, in order, the files that a query picks. It follows no symlink. A start
// that is ignored is visited all the same, since it was asked for by name.
type walker struct {
	ctx   context.Context
	w     *Workspace
	start string
	glob  glob
	depth int
	Shortfall
}

// walked is a regular file, or a directory at the walk's depth.
type walked struct {
	name string
	// parent is the open directory that holds it, which saves walking the path again.
	parent *os.Root
	info   fs.FileInfo
}

func newWalker(ctx context.Context, w *Workspace, query ListQuery) (*walker, error) {
	pattern := norm.NFC.String(query.Glob)
	switch {
	case len(pattern) > maxPathLength, strings.Count(pattern, "{") > maxGlobBraces, strings.Count(pattern, ",") > maxGlobCommas:
		return nil, fmt.Errorf("a glob has at most %d bytes, %d braces and %d commas", maxPathLength, maxGlobBraces, maxGlobCommas)
	case !doublestar.ValidatePattern(pattern):
		return nil, fmt.Errorf("the glob %q is malformed", query.Glob)
	}
	return &walker{ctx: ctx, w: w, start: query.Path, glob: newGlob(pattern), depth: query.Depth}, nil
}

func (k *walker) list() Listing {
	names, size := []string{}, 0
	for file := range k.files {
		size += len(file.name) + len(`"/",`)
		if len(names) == maxListed || size > maxFound {
			k.Truncated = true
			break
		}
		if file.info.IsDir() {
			file.name += "/"
		}
		names = append(names, file.name)
	}
	return Listing{Files: names, Shortfall: k.Shortfall}
}

// files is an iterator.
func (k *walker) files(yield func(walked) bool) {
	parent, err := k.w.root.OpenRoot(path.Dir(k.start))
	if err != nil {
		k.skip(k.start)
		return
	}
	defer func() { _ = parent.Close() }()
	info, err := k.w.lstat(k.start)
	if err != nil || info == nil {
		k.skip(k.start)
		return
	}
	start := walked{k.start, parent, info}
	if !info.IsDir() {
		yield(start)
		return
	}
	var rules ignoreRules
	for name := range prefixes(k.start) {
		rules = k.w.ignoreRulesIn(path.Dir(name), rules)
	}
	k.descend(start, rules, 1, yield)
}

// descend reports whether the walk goes on.
func (k *walker) descend(dir walked, rules ignoreRules, level int, yield func(walked) bool) bool {
	root, entries, err := dir.readDir()
	if err != nil {
		k.skip(dir.name)
		return true
	}
	defer func() { _ = root.Close() }()
	if slices.ContainsFunc(entries, holdsIgnoreRules) {
		rules = k.w.ignoreRulesIn(dir.name, rules)
	}
	for _, entry := range entries {
		name := path.Join(dir.name, entry.Name())
		if k.outOfTime(name) {
			return false
		}
		info, err := entry.Info()
		if err != nil || k.w.policy.hidesEntry(name) || rules.ignore(name, entry.IsDir()) {
			continue
		}
		more := true
		switch child := (walked{name, root, info}); {
		case entry.IsDir() && level != k.depth:
			more = k.descend(child, rules, level+1, yield)
		case entry.IsDir(), entry.Type().IsRegular() && k.picks(name):
			more = yield(child)
		}
		if !more {
			return false
		}
	}
	return true
}

func (k *walker) picks(name string) bool {
	if k.glob.pattern == "" {
		return true
	}
	return k.glob.matches(norm.NFC.String(name)) || k.glob.matches(norm.NFC.String(relativeTo(k.start, name)))
}

// outOfTime reports whether the walk must stop, and if so notes where it did.
func (k *walker) outOfTime(at string) bool {
	if k.ctx.Err() == nil {
		return false
	}
	k.Truncated = true
	k.Note = fmt.Sprintf("Time ran out at %s. Narrow it with path or glob.", at)
	return true
}

func (k *walker) skip(name string) {
	if len(k.Skipped) < maxSkipped {
		k.Skipped = append(k.Skipped, name)
	}
}

// open refuses whatever has taken the place of the entry that was listed. That could be
// a symlink to a protected path.
func (f walked) open(from *os.Root, name string) (*os.File, error) {
	file, err := from.OpenFile(name, readFlags, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil || !os.SameFile(f.info, info) {
		_ = file.Close()
		return nil, errUnstable
	}
	return file, nil
}

// readFile returns a regular file's content, in the buffer if that has room.
func (f walked) readFile(buffer []byte) ([]byte, error) {
	if f.info.Size() > MaxFileSize {
		return nil, errTooLarge
	}
	file, err := f.open(f.parent, path.Base(f.name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	// The spare byte shows a file that has grown, so any other takes one read.
	size := int(f.info.Size())
	buffer = slices.Grow(buffer[:0], size+1)[:size+1]
	count, err := file.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if count == size {
		return buffer[:count], nil
	}
	rest, err := io.ReadAll(io.LimitReader(file, int64(MaxFileSize+1-count)))
	if count+len(rest) > MaxFileSize {
		return nil, errTooLarge
	}
	return append(buffer[:count], rest...), err
}

// readDir opens the directory, and returns its entries by name.
func (f walked) readDir() (*os.Root, []fs.DirEntry, error) {
	root, err := f.parent.OpenRoot(path.Base(f.name))
	if err != nil {
		return nil, nil, err
	}
	var entries []fs.DirEntry
	file, err := f.open(root, ".")
	if err == nil {
		entries, err = file.ReadDir(-1)
		_ = file.Close()
	}
	if err != nil {
		_ = root.Close()
		return nil, nil, err
	}
	refresh(root, entries)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return root, entries, nil
}
