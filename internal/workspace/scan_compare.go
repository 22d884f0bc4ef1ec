package workspace

import (
	"bytes"
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// compareAll turns the directories that differ into changes, and into the index's new listings.
func (s *scanner) compareAll() {
	secrets := s.newSecrets()
	for _, d := range s.differing {
		listing := make([]byte, 0, len(s.index[d.path]))
		for _, p := range d.pairs {
			if p.differs() {
				d.markCopy(p, secrets)
				d.compare(p.old, p.now)
			}
			if p.now != nil {
				listing = p.now.appendTo(listing)
			}
		}
		s.setListing(d.path, listing)
	}
}

// compare notes how an entry differs from what the index has. Either may be nil.
func (d *scannedDir) compare(old, now *indexed) {
	name := d.join(cmp.Or(old, now).name)
	change := changeOf(name, old, now)
	// A path that a rule now leaves out is still there. One that was left out is not new.
	outOfSight := now != nil && slices.Contains([]omission{omitProtected, omitListed, omitRebuildable, omitWorktree}, now.omitted)
	wasOmitted := old != nil && !old.saved()
	// A file that had a hard link and now has a copy is as it was.
	copied := old.saved() && old.hard && now.saved() && !now.hard && old.sum == now.linkSum()
	if old.savedDir() && !now.savedDir() {
		d.forget(name, !outOfSight && !d.quiet)
	}
	if change.Before.IsFile() && change.Before.Hash != change.After.Hash {
		d.found.Replaced = append(d.found.Replaced, change.Before.Hash)
	}
	if d.quiet {
		return
	}
	if change.Before != change.After && !outOfSight && !wasOmitted && !copied {
		change.Arrived = d.hasArrived(name, old, now)
		d.found.Changes = append(d.found.Changes, change)
		d.found.Times[name] = d.modified
		if now != nil && !now.Mode.IsDir() {
			d.found.Times[name] = time.Unix(0, now.Changed)
		}
	}
	switch {
	case old != nil && now != nil && old.Size == now.Size && old.Modified == now.Modified && old.Inode == now.Inode:
	case wasOmitted:
		d.found.Unsaved = append(d.found.Unsaved, unsaved(name, old))
	case now != nil && !now.saved():
		d.found.Unsaved = append(d.found.Unsaved, unsaved(name, now))
	}
}

func changeOf(name string, old, now *indexed) tree.Change {
	change := tree.Change{Path: name, Before: old.version(), After: now.version()}
	change.Private = old != nil && old.private || now != nil && now.private
	if change.Private && change.Before.IsFile() {
		change.BeforeTime = old.Modified
	}
	if change.Private && change.After.IsFile() {
		change.AfterTime = now.Modified
	}
	return change
}

// hasArrived reports whether a file is older than the calls in flight, and was saved under no
// name. So one of them has moved it here.
func (d *scannedDir) hasArrived(name string, old, now *indexed) bool {
	// A file's times lag behind the clock by up to a tick.
	since := d.Since.Add(-20 * time.Millisecond)
	if d.Since.IsZero() || d.inStore || !now.version().IsFile() || now.Modified >= since.UnixNano() || old != nil && old.Inode == now.Inode {
		return false
	}
	if _, known := d.sums()[now.sum]; known {
		return false
	}
	// An archive that is unpacked sets old times too, but makes new files.
	born, known := birthTime(filepath.Join(d.w.Path(), name))
	return !known || born.Before(since)
}

func (s *scanner) setListing(dir string, listing []byte) {
	old, known := s.index[dir]
	if !known || listing == nil || !bytes.Equal(old, listing) {
		s.found.Listings[dir] = listing
	}
}

// forget takes all that is under a directory out of the index. Deleted says that it has left
// the disk too, rather than just our sight.
func (s *scanner) forget(dir string, deleted bool) {
	for _, old := range decodeListing(s.index[dir]) {
		name := path.Join(dir, old.name)
		if before := old.version(); before.IsFile() {
			s.found.Replaced = append(s.found.Replaced, before.Hash)
		}
		if deleted && old.saved() {
			s.found.Changes = append(s.found.Changes, changeOf(name, &old, nil))
		} else if deleted {
			s.found.Unsaved = append(s.found.Unsaved, unsaved(name, &old))
		}
		if old.savedDir() {
			s.forget(name, deleted)
		}
	}
	s.setListing(dir, nil)
}

func unsaved(name string, e *indexed) tree.Unsaved {
	if e.Mode.IsDir() {
		name += "/"
	}
	return tree.Unsaved{Path: strings.ToValidUTF8(name, "\uFFFD"), Why: e.omitted.String()}
}
