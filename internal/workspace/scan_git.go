package workspace

import (
	"crypto/sha256"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/gitstate"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// repository is a git work tree that a scan has come into. A nil one tracks nothing.
type repository struct {
	gitstate.Repo
	// dir is where it starts in the workspace. If that is above the root, dir is the root, and
	// above leads to it.
	dir, above string
	// tracked asks git once, and only if a path's fate depends on it.
	tracked func() gitstate.Tracked
}

// enterRepository has a directory go by a repository's rules, and no longer by its parent's.
func (d *scannedDir) enterRepository(repo gitstate.Repo) {
	above, _ := filepath.Rel(repo.WorkTree, filepath.Join(d.w.Path(), d.path)) // Both are absolute.
	d.repo = &repository{Repo: repo, dir: d.path, above: filepath.ToSlash(above)}
	d.repo.tracked = sync.OnceValue(func() gitstate.Tracked {
		// Without git's word, what its rules ignore counts as not tracked.
		tracked, _ := repo.Tracked(d.ctx)
		return tracked
	})
	d.rules = d.w.rulesFromAbove(d.ctx, repo, d.path)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.repos = append(d.repos, d.repo)
}

func (r *repository) tracks(name string) bool {
	return r != nil && r.tracked().Has(path.Join(r.above, relativeTo(r.dir, name)))
}

func (r *repository) tracksUnder(dir string) bool {
	return r != nil && r.tracked().HasUnder(path.Join(r.above, relativeTo(r.dir, dir)))
}

// storeParts holds what a store cannot do without, and storeAnchors the files that no work in it
// rewrites. A store whose anchor is another file has been made anew.
var (
	storeParts   = []string{"HEAD", "refs", "objects/pack", "objects/info", "repo", "store", "wc.db"}
	storeAnchors = []string{"description", "hooks/pre-commit.sample", "repo/store/type", "00changelog.i", "format"}
)

// intact reports whether a store is still the one that the index has.
func (s *scanner) intact(store string) bool {
	for _, part := range slices.Concat(storeParts, storeAnchors) {
		name := store + "/" + part
		old := s.index.entry(name)
		if !old.saved() {
			continue
		}
		info, err := s.w.root.Lstat(name)
		if err != nil || slices.Contains(storeAnchors, part) && stampOf(info).Modified != old.Modified && s.isNew(store) {
			return false
		}
	}
	return true
}

// isNew reports whether a directory may have been made by the calls in flight.
func (s *scanner) isNew(dir string) bool {
	born, known := birthTime(filepath.Join(s.w.Path(), dir))
	return !s.Since.IsZero() && (!known || born.After(s.Since.Add(-20*time.Millisecond)))
}

// isLockFile reports a file that would keep a restored store locked.
func isLockFile(name string) bool {
	return strings.HasSuffix(name, ".lock") || name == "lock" || name == "wlock"
}

// scanRepositories notes how each repository's state differs from the last scan's. The index has
// that as a listing of one entry, whose name is the state's stamp.
func (s *scanner) scanRepositories() error {
	if !s.w.policy.attached {
		return nil
	}
	for _, repo := range s.repos {
		if err := s.scanRepository(repo); err != nil {
			return err
		}
	}
	s.forgetRepositories()
	return nil
}

func (s *scanner) scanRepository(repo *repository) error {
	name := tree.GitState(repo.dir)
	var old *indexed
	for _, e := range decodeListing(s.index[name]) {
		old = &e
	}
	now := &indexed{name: repo.Stamp(), private: true}
	if old != nil && old.name == now.name {
		return nil
	}
	state, err := repo.Read(s.ctx)
	if err != nil {
		// It keeps the last state that could be read.
		if old != nil {
			s.noteUnsaved(tree.Shown(name), "git's state cannot be read")
		}
		return s.ctx.Err()
	}
	content := state.Encode()
	now.sum = sha256.Sum256(content)
	s.setListing(name, now.appendTo(nil))
	if old != nil && old.sum == now.sum {
		return nil
	}
	if err := s.Save(now.version().Hash, content, old.version().Hash); err != nil || old == nil {
		return err
	}
	s.found.Replaced = append(s.found.Replaced, old.version().Hash)
	if !s.storeReplaced(repo) && !s.sameState(old.version().Hash, state) {
		s.found.Changes = append(s.found.Changes, tree.Change{Path: name, Before: old.version(), After: now.version(), Private: true})
		s.found.Times[name] = repo.HeadMoved()
	}
	return nil
}

// storeReplaced reports whether this scan has the files of a repository's store among its changes.
func (s *scanner) storeReplaced(repo *repository) bool {
	store := path.Join(repo.dir, ".git")
	return slices.ContainsFunc(s.found.Changes, func(c tree.Change) bool { return under(c.Path, store) })
}

// sameState reports whether a saved state differs from another only by what a fetch changes.
func (s *scanner) sameState(hash string, state gitstate.State) bool {
	saved, err := loadState(s.Saved, hash)
	return err == nil && saved.Same(state)
}

// forgetRepositories takes the states of those that are gone out of the index.
func (s *scanner) forgetRepositories() {
	for name, listing := range s.index {
		dir, isState := tree.RepositoryOf(name)
		if !isState || IsOutside(name) || slices.ContainsFunc(s.repos, func(r *repository) bool { return r.dir == dir }) {
			continue
		}
		for _, old := range decodeListing(listing) {
			s.found.Replaced = append(s.found.Replaced, old.version().Hash)
		}
		s.setListing(name, nil)
	}
}
