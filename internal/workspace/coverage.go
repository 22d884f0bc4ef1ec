package workspace

import (
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Coverage says what an index has saved, and what it has not.
type Coverage struct {
	// Files counts those that are saved, and Bytes is their size on disk.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Private counts those among them that are never shown, without the stores of git and its like.
	Private int `json:"private"`
	// Linked counts those that have only a hard link, which a write in place defeats.
	Linked int `json:"linked"`
	// Skipped names the first paths that are not saved, and SkippedTotal counts them all.
	Skipped      []tree.Unsaved `json:"skipped"`
	SkippedTotal int            `json:"skipped_total"`
}

// Coverage sums the index up.
func (x Index) Coverage() Coverage {
	const named = 20
	c := Coverage{Skipped: []tree.Unsaved{}}
	var byChance []tree.Unsaved
	for _, dir := range slices.Sorted(maps.Keys(x)) {
		if _, isState := tree.RepositoryOf(dir); isState || IsOutside(dir) {
			continue
		}
		_, inStore := tree.StoreOf(dir)
		for _, e := range decodeListing(x[dir]) {
			switch {
			case e.omitted == omitRebuildable || e.omitted == omitSpecial:
				byChance = append(byChance, unsaved(path.Join(dir, e.name), &e))
			case !e.saved():
				c.Skipped = append(c.Skipped, unsaved(path.Join(dir, e.name), &e))
			case !e.Mode.IsDir():
				c.add(e, inStore)
			}
		}
	}
	// What could be missed comes first.
	c.Skipped = append(c.Skipped, byChance...)
	c.SkippedTotal = len(c.Skipped)
	c.Skipped = c.Skipped[:min(named, len(c.Skipped))]
	return c
}

func (c *Coverage) add(e indexed, inStore bool) {
	c.Files++
	c.Bytes += e.Size
	if e.private && !inStore {
		c.Private++
	}
	if e.hard {
		c.Linked++
	}
}

// Gap is a path of which an index has no copy.
type Gap struct {
	tree.Unsaved
	// Linked says that it has a hard link, which only a write in place defeats.
	Linked bool
	// Worktree says that it is another checkout, which only its own sessions save.
	Worktree bool
}

// Gaps returns what would be lost with a path, which is in the project or absolute.
func (x Index) Gaps(name string) (gaps []Gap) {
	if !IsOutside(name) {
		return x.gapsAt(name)
	}
	watched := x.watched()
	root := watcherOf(watched, filepath.ToSlash(name))
	if root == "" {
		return []Gap{{Unsaved: tree.Unsaved{Path: name, Why: omitUnreadable.String()}}}
	}
	parent := strings.TrimSuffix(path.Dir(root), "/") + "/"
	for _, gap := range watched[root].gapsAt(strings.TrimPrefix(filepath.ToSlash(name), parent)) {
		gap.Path = parent + gap.Path
		gaps = append(gaps, gap)
	}
	return gaps
}

func (x Index) gapsAt(name string) (gaps []Gap) {
	var visit func(name string, e *indexed)
	visit = func(name string, e *indexed) {
		switch {
		case e.savedDir():
			for _, child := range decodeListing(x[name]) {
				visit(path.Join(name, child.name), &child)
			}
		case e.hard:
			gaps = append(gaps, Gap{Unsaved: tree.Unsaved{Path: name, Why: "it has only a hard link"}, Linked: true})
		case e.omitted == omitWorktree:
			gaps = append(gaps, Gap{Unsaved: tree.Unsaved{Path: name, Why: "it is a worktree in which no session has worked"}, Worktree: true})
		case !e.saved() && e.omitted != omitProtected && unsaved(name, e).IsLoss():
			gaps = append(gaps, Gap{Unsaved: unsaved(name, e)})
		}
	}
	if name == "." {
		visit(name, &indexed{stamp: stamp{Mode: fs.ModeDir}})
	}
	for prefix := range prefixes(name) {
		if e := x.entry(prefix); e != nil && (prefix == name || !e.saved()) {
			visit(prefix, e)
			break
		}
	}
	return gaps
}
