package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// smallFile is the size up to which a file is saved as soon as the walk meets it.
	smallFile = 1 << 20
	// linkingTime is how long past its deadline a scan goes on making hard links.
	linkingTime = 2 * time.Second
)

// waitingFile is one that is saved after the walk. Until then its entry says that it is not.
type waitingFile struct {
	name     string
	old, now *indexed
	// changed says that it differs from what the last scan saw, and is not just still to be saved.
	changed bool
}

// visitFile returns the entry of a file or a symlink, which it saves or has wait its turn.
func (d *scannedDir) visitFile(f walked, old, now *indexed) (*indexed, error) {
	if old.saved() && old.hard && old.sum == now.linkSum() {
		now.sum = old.sum
		now.hard = true
		now.private = now.private || old.private
		if now.Size <= MaxCopied && d.room.Load() >= now.Size {
			d.wait(waitingFile{name: f.name, old: old, now: now})
		}
		return now, nil
	}
	if old.saved() && old.stamp == now.stamp && !old.recheck {
		if old.private || !now.private {
			return old, nil
		}
		now.sum = old.sum
		return now, nil
	}
	changed := old.saved() || !d.quiet && (old == nil || old.stamp != now.stamp)
	if now.Size <= smallFile && (old.saved() || !d.late()) && d.takeRoom(now.Size, changed) {
		return d.read(f, old, now)
	}
	now.omitted = omitLater
	d.wait(waitingFile{name: f.name, old: old, now: now, changed: changed})
	return now, nil
}

func (s *scanner) wait(f waitingFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, f)
}

func (s *scanner) late() bool { return !s.Deadline.IsZero() && time.Now().After(s.Deadline) }

// takeRoom reports whether there is room to copy a file, and counts it if so. However much data
// a project has, its source is what most undos are about.
func (s *scanner) takeRoom(size int64, changed bool) bool {
	take := func(from *atomic.Int64) bool {
		if from.Add(-size) >= 0 {
			return true
		}
		from.Add(size)
		return false
	}
	return take(&s.room) || changed && size <= smallFile && take(&s.reserve)
}

// read hashes a file or a symlink, and saves it if it is new.
func (s *scanner) read(f walked, old, now *indexed) (*indexed, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	content, err := s.content(f)
	switch {
	case missing(err):
		return nil, nil
	case err != nil:
		s.unreadable(f.name, old, now)
		return now, nil
	}
	now.sum = sha256.Sum256(content)
	now.recheck = now.recent(s.started)
	if old.saved() && old.sum == now.sum {
		return now, nil
	}
	return now, s.Save(hex.EncodeToString(now.sum[:]), content, old.version().Hash)
}

// unreadable has a file keep its last content, if it has any, until it can be read again.
func (s *scanner) unreadable(name string, old, now *indexed) {
	if !old.version().IsFile() || isLink(old.Mode) != isLink(now.Mode) {
		now.omitted = omitUnreadable
		return
	}
	now.omitted = notOmitted
	now.sum = old.sum
	now.hard = old.hard
	now.recheck = true
	if old.stamp != now.stamp {
		s.noteUnsaved(name, omitUnreadable.String())
	}
}

// content returns a file's bytes, or a symlink's target.
func (f walked) content() ([]byte, error) {
	if isLink(f.info.Mode()) {
		target, err := f.parent.Readlink(f.info.Name())
		return []byte(filepath.ToSlash(target)), err
	}
	return f.readFile(nil)
}

// saveWaiting copies the waiting files for as long as there is time and room, and links the rest.
// Those that have changed go first, since a turn may have changed them.
func (s *scanner) saveWaiting() error {
	slices.SortFunc(s.waiting, func(a, b waitingFile) int {
		return cmp.Or(cmp.Compare(flag(b.changed, 1), flag(a.changed, 1)), cmp.Compare(a.now.Size, b.now.Size), cmp.Compare(a.name, b.name))
	})
	copying := s.ctx
	if !s.Deadline.IsZero() {
		var cancel context.CancelFunc
		copying, cancel = context.WithDeadline(s.ctx, s.Deadline)
		defer cancel()
	}
	for _, f := range s.waiting {
		if err := s.copyFile(copying, f); err != nil {
			return err
		}
	}
	// The largest are the most to lose.
	for _, f := range slices.Backward(s.waiting) {
		if err := s.linkFile(f); err != nil {
			return err
		}
	}
	return s.ctx.Err()
}

// copyFile leaves the file's entry as it is if ctx ends first.
func (s *scanner) copyFile(ctx context.Context, f waitingFile) error {
	switch {
	case ctx.Err() != nil || !f.now.Mode.IsRegular():
		return nil
	case f.now.Size > MaxCopied:
		f.now.omitted = omitTooLarge
		return nil
	case !s.takeRoom(f.now.Size, f.changed):
		if !f.now.hard {
			f.now.omitted = omitNoRoom
		}
		return nil
	}
	file, _, err := s.w.openContent(f.name)
	if err != nil {
		s.unreadable(f.name, f.old, f.now)
		return nil
	}
	defer func() { _ = file.Close() }()
	hash, err := s.SaveLarge(ctx, file, fmt.Sprint(f.name, f.now.Inode))
	if ctx.Err() != nil && err != nil {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = hex.Decode(f.now.sum[:], []byte(hash))
	f.now.omitted = notOmitted
	f.now.hard = false
	f.now.recheck = f.now.recent(s.started)
	return err
}

// linkFile gives a hard link to a file that has no copy, if one can be made in time.
func (s *scanner) linkFile(f waitingFile) error {
	unsaved := f.now.omitted == omitLater || f.now.omitted == omitNoRoom || f.now.omitted == omitTooLarge
	overdue := !s.Deadline.IsZero() && time.Since(s.Deadline) > linkingTime
	// A small file is sooner copied by the next scan than linked by this one.
	soonCopied := f.now.omitted == omitLater && f.now.Size <= smallFile
	if !unsaved || overdue || soonCopied || s.w.only != "" || !f.now.Mode.IsRegular() || f.now.Inode == 0 {
		return nil
	}
	sum := f.now.linkSum()
	linked, err := s.SaveHardLink(filepath.Join(s.w.Path(), f.name), hex.EncodeToString(sum[:]))
	if linked {
		f.now.sum = sum
		f.now.hard = true
		f.now.omitted = notOmitted
	}
	return err
}
