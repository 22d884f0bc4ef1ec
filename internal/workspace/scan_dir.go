package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// scannedDir is one open directory of a scan.
type scannedDir struct {
	*scanner
	path  string
	root  *os.Root
	rules ignoreRules
	// quiet marks a directory that stood here before and was not saved. What it holds is
	// saved now, but is not known to be new.
	quiet bool
}

func (d *scannedDir) join(name string) string {
	if d.path == "." {
		return name
	}
	return d.path + "/" + name
}

// scan compares the entries with the index, both sorted by name, and closes the directory.
func (d *scannedDir) scan(entries []fs.DirEntry) error {
	defer func() { _ = d.root.Close() }()
	if err := d.count(len(entries)); err != nil {
		return err
	}
	if slices.ContainsFunc(entries, holdsIgnoreRules) {
		d.rules = d.w.ignoreRulesIn(d.path, d.rules)
	}
	olds := decodeListing(d.index[d.path])
	listing := make([]byte, 0, len(d.index[d.path]))
	for _, entry := range entries {
		for len(olds) > 0 && olds[0].name < entry.Name() {
			d.compare(&olds[0], nil)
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
		// In a quiet directory a new entry is no change, and replaces nothing.
		if old != nil || !d.quiet {
			d.compare(old, now)
		}
		if now != nil {
			listing = now.appendTo(listing)
		}
	}
	for i := range olds {
		d.compare(&olds[i], nil)
	}
	d.setListing(d.path, listing)
	return nil
}

func holdsIgnoreRules(e fs.DirEntry) bool { return e.Name() == ".gitignore" || e.Name() == ".git" }

// visit returns what stands at an entry, or nil if nothing of the workspace's does.
func (d *scannedDir) visit(entry fs.DirEntry, old *indexed) (*indexed, error) {
	info, err := entry.Info()
	if missing(err) || strings.HasPrefix(entry.Name(), stagePrefix) {
		return nil, nil
	}
	if err != nil {
		return old, nil
	}
	found := walked{d.join(entry.Name()), d.root, info}
	now := &indexed{name: entry.Name(), stamp: stampOf(info), omitted: d.omission(found, old)}
	switch {
	case info.IsDir() && (now.omitted == notOmitted || now.omitted == omitProtected):
		// The times of .git and of the data directory move with work that is not a command's.
		now.stamp = stamp{Mode: info.Mode()}
		if now.omitted == notOmitted {
			return now, d.descend(found, old, now)
		}
	case now.omitted != notOmitted:
	case old.saved() && old.stamp == now.stamp && !old.recheck:
		return old, nil
	default:
		return d.read(found, old, now)
	}
	return now, nil
}

func (d *scannedDir) omission(f walked, old *indexed) omission {
	mode := f.info.Mode()
	switch {
	case d.w.policy.locksEntry(f.name):
		return omitProtected
	case (!d.KeepTracking || !old.saved()) && d.rules.ignore(f.name, mode.IsDir()):
		return omitIgnored
	case len(f.name) > maxPathLength || len(f.info.Name()) > maxNameLength || !utf8.ValidString(f.name):
		return omitName
	case !mode.IsDir() && !mode.IsRegular() && !isLink(mode):
		return omitSpecial
	case mode.IsRegular() && f.info.Size() > MaxFileSize:
		return omitTooLarge
	}
	return notOmitted
}

// descend scans a directory, beside the others if a worker is free.
func (d *scannedDir) descend(f walked, old, now *indexed) error {
	root, entries, err := f.readDir()
	if err != nil {
		// What is under it keeps its last versions, since nothing says that they changed.
		if !old.savedDir() {
			now.omitted = omitUnreadable
		} else if old.Mode != now.Mode {
			d.noteUnreadable(f.name + "/")
		}
		return nil
	}
	child := &scannedDir{scanner: d.scanner, path: f.name, root: root, rules: d.rules, quiet: d.quiet || old != nil && !old.saved() && old.Mode.IsDir()}
	scan := func() error { return child.scan(entries) }
	if d.workers.TryGo(scan) {
		return nil
	}
	return scan()
}

func (d *scannedDir) noteUnreadable(name string) {
	d.note(func(found *Difference) {
		found.Unsaved = append(found.Unsaved, tree.Unsaved{Path: name, Why: omitUnreadable.String()})
	})
}

// read hashes a file or a symlink, and saves it if it is new.
func (d *scannedDir) read(f walked, old, now *indexed) (*indexed, error) {
	if err := d.ctx.Err(); err != nil {
		return nil, err
	}
	content, err := f.content()
	switch {
	case missing(err):
		return nil, nil
	case errors.Is(err, errTooLarge):
		now.omitted = omitTooLarge
		return now, nil
	case err != nil && old.version().IsFile() && isLink(old.Mode) == isLink(now.Mode):
		// It keeps its last content until it can be read again.
		now.sum, now.recheck = old.sum, true
		if old.stamp != now.stamp {
			d.noteUnreadable(f.name)
		}
		return now, nil
	case err != nil:
		now.omitted = omitUnreadable
		return now, nil
	}
	now.sum, now.recheck = sha256.Sum256(content), now.recent(d.started)
	if old.saved() && old.sum == now.sum {
		return now, nil
	}
	return now, d.Save(hex.EncodeToString(now.sum[:]), content, old.version().Hash)
}

// content returns a file's bytes, or a symlink's target.
func (f walked) content() ([]byte, error) {
	if isLink(f.info.Mode()) {
		target, err := f.parent.Readlink(f.info.Name())
		return []byte(filepath.ToSlash(target)), err
	}
	return f.readFile(nil)
}

// compare notes how an entry differs from what the index has. Either may be nil.
func (d *scannedDir) compare(old, now *indexed) {
	if old == now || old != nil && now != nil && old.omitted == now.omitted && old.stamp == now.stamp && old.sum == now.sum {
		return
	}
	either := old
	if either == nil {
		either = now
	}
	name := d.join(either.name)
	change := tree.Change{Path: name, Before: old.version(), After: now.version()}
	// A path that a rule now leaves out is still there. One that was left out is not new.
	outOfSight := now != nil && (now.omitted == omitIgnored || now.omitted == omitProtected)
	wasOmitted := old != nil && !old.saved()
	if old.savedDir() && !now.savedDir() {
		d.forget(name, !outOfSight)
	}
	d.note(func(found *Difference) {
		if change.Before.IsFile() && change.Before.Hash != change.After.Hash {
			found.Replaced = append(found.Replaced, change.Before.Hash)
		}
		if d.quiet {
			return
		}
		if change.Before != change.After && !outOfSight && !wasOmitted {
			found.Changes = append(found.Changes, change)
		}
		switch {
		case old != nil && now != nil && old.stamp == now.stamp:
		case wasOmitted:
			found.Unsaved = append(found.Unsaved, unsaved(name, old))
		case now != nil && !now.saved():
			found.Unsaved = append(found.Unsaved, unsaved(name, now))
		}
	})
}
