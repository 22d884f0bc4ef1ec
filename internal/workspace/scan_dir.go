package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/internal/gitstate"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// scannedDir is one directory of a scan.
type scannedDir struct {
	*scanner
	path     string
	root     *os.Root
	modified time.Time
	// repo is the repository that it lies in, or nil, and rules are what that ignores.
	repo  *repository
	rules ignoreRules
	// quiet marks a directory whose changes are nobody's to undo: one that stood here before and
	// was not saved, or a store that has only been worked in.
	quiet bool
	// ignored and protected say that all in it is so, and inStore that it is git's or its like's.
	ignored, protected, inStore bool
	// pairs holds its entries, by name.
	pairs []pair
	// logs holds the stamps of its databases' logs, by database.
	logs map[string]stamp
}

// pair is an entry as the index has it, and as it is now. Either may be nil.
type pair struct {
	old, now *indexed
}

func (d *scannedDir) join(name string) string {
	if d.path == "." {
		return name
	}
	return d.path + "/" + name
}

// scan pairs the entries with the index's, both sorted by name, and closes the directory.
func (d *scannedDir) scan(entries []fs.DirEntry) error {
	defer func() { _ = d.root.Close() }()
	if err := d.count(len(entries)); err != nil {
		return err
	}
	entries = d.withoutLogs(entries)
	d.readRules(entries)
	listing, known := d.index[d.path]
	olds := decodeListing(listing)
	d.pairs = make([]pair, 0, len(entries))
	for _, entry := range entries {
		for len(olds) > 0 && olds[0].name < entry.Name() {
			d.pairs = append(d.pairs, pair{old: &olds[0]})
			olds = olds[1:]
		}
		var old *indexed
		if len(olds) > 0 && olds[0].name == entry.Name() {
			old, olds = &olds[0], olds[1:]
		}
		now, err := d.visit(entry, old)
		if err != nil {
			return err
		}
		d.pairs = append(d.pairs, pair{old: old, now: now})
	}
	for i := range olds {
		d.pairs = append(d.pairs, pair{old: &olds[i]})
	}
	if !known || slices.ContainsFunc(d.pairs, pair.differs) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.differing = append(d.differing, d)
	}
	return nil
}

func (p pair) differs() bool {
	return p.old != p.now && (p.old == nil || p.now == nil || *p.old != *p.now || p.now.omitted == omitLater)
}

func holdsIgnoreRules(e fs.DirEntry) bool { return e.Name() == ".gitignore" || e.Name() == ".git" }

// readRules takes in a repository that starts here, and the directory's own .gitignore.
func (d *scannedDir) readRules(entries []fs.DirEntry) {
	if d.inStore || !slices.ContainsFunc(entries, holdsIgnoreRules) {
		return
	}
	if repo, ok := gitstate.Find(filepath.Join(d.w.Path(), d.path)); ok && d.path != "." {
		d.enterRepository(repo)
	}
	if file, _, err := d.w.open(d.join(".gitignore")); err == nil {
		d.rules = slices.Clip(d.rules).with(d.path, readAndClose(file))
	}
}

// visit returns what stands at an entry, or nil if nothing of the workspace's does.
func (d *scannedDir) visit(entry fs.DirEntry, old *indexed) (*indexed, error) {
	info, err := entry.Info()
	if missing(err) || strings.HasPrefix(entry.Name(), stagePrefix) || d.inStore && isLockFile(entry.Name()) {
		return nil, nil
	}
	if err != nil {
		return old, nil
	}
	found := walked{d.join(entry.Name()), d.root, info}
	protected := d.protected || d.w.policy.locksEntry(found.name)
	now := &indexed{name: entry.Name(), stamp: stampOf(info).with(d.logs[entry.Name()]), omitted: d.omission(found, old, protected)}
	switch {
	case info.IsDir() && (now.omitted == notOmitted || now.omitted == omitProtected || now.omitted == omitWorktree):
		// The times of these move with work that is not a command's.
		now.stamp = stamp{Mode: info.Mode()}
		if now.omitted == notOmitted {
			return now, d.descend(found, old, now, protected)
		}
	case now.omitted == notOmitted:
		now.private = protected || d.ignores(found) && !d.repo.tracks(found.name)
		return d.visitFile(found, old, now)
	}
	return now, nil
}

func (d *scannedDir) ignores(f walked) bool {
	return d.ignored || d.rules.ignore(f.name, f.info.IsDir())
}

func (d *scannedDir) omission(f walked, old *indexed, protected bool) omission {
	mode := f.info.Mode()
	switch policy := d.w.policy; {
	case protected && (!policy.attached || policy.isOurs(f.name)):
		return omitProtected
	case !policy.attached && mode.IsDir() && tree.IsStore(f.info.Name()):
		// To undo a part of what a command did in there would break it.
		return omitProtected
	case len(f.name) > maxPathLength || len(f.info.Name()) > maxNameLength || !utf8.ValidString(f.name):
		return omitName
	case !mode.IsDir() && !mode.IsRegular() && !isLink(mode):
		return omitSpecial
	}
	return d.skips(f, old)
}

// descend scans a directory, beside the others if a worker is free.
func (d *scannedDir) descend(f walked, old, now *indexed, protected bool) error {
	isStore := !d.inStore && tree.IsStore(now.name)
	workedIn := isStore && old.savedDir() && d.intact(f.name)
	if workedIn && !d.Stores {
		return nil
	}
	root, entries, err := f.readDir()
	if err != nil {
		// What is under it keeps its last versions, since nothing says that they changed.
		if !old.savedDir() {
			now.omitted = omitUnreadable
		} else if old.Mode != now.Mode {
			d.noteUnsaved(f.name+"/", omitUnreadable.String())
		}
		return nil
	}
	child := &scannedDir{
		scanner:   d.scanner,
		path:      f.name,
		root:      root,
		modified:  f.info.ModTime(),
		repo:      d.repo,
		rules:     d.rules,
		quiet:     d.quiet || workedIn || old != nil && !old.saved() && old.Mode.IsDir(),
		ignored:   d.ignores(f),
		protected: protected || isStore,
		inStore:   d.inStore || isStore,
	}
	scan := func() error { return child.scan(entries) }
	if d.workers.TryGo(scan) {
		return nil
	}
	return scan()
}

func (s *scanner) noteUnsaved(name, why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Unsaved = append(s.found.Unsaved, tree.Unsaved{Path: name, Why: why})
}
