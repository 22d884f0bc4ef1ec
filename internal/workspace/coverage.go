package workspace

import (
	"maps"
	"path"
	"slices"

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
		if _, isState := tree.RepositoryOf(dir); isState {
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
