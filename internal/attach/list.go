package attach

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// Listed is a project in the list of all.
type Listed struct {
	Root string `json:"root"`
	Data string `json:"data"`
	// Programs are those that are recorded there now.
	Programs  []string `json:"programs"`
	DiskBytes int64    `json:"disk_bytes"`
	// Gone says that its directory is no longer there.
	Gone bool `json:"gone"`
	// WorktreeOf is the root of the project of which it is a linked worktree.
	WorktreeOf string `json:"worktree_of,omitempty"`
}

// List returns the user's projects in the order of their paths. It opens no journal.
func List() ([]Listed, error) {
	s, err := userState()
	if err != nil {
		return nil, err
	}
	all := []Listed{}
	for _, place := range s.places() {
		place.followRename()
		listed := Listed{Root: place.Root, Data: place.Data, Programs: []string{}, DiskBytes: place.diskBytes(), Gone: !exists(place.Root)}
		for _, program := range programs {
			if place.records(program) {
				listed.Programs = append(listed.Programs, program.Name)
			}
		}
		if parent := place.parent(); parent != nil {
			parent.followRename()
			listed.WorktreeOf = parent.Root
		}
		all = append(all, listed)
	}
	slices.SortFunc(all, func(a, b Listed) int { return cmp.Or(cmp.Compare(a.Root, b.Root), cmp.Compare(a.Data, b.Data)) })
	return all, nil
}

// places returns each project once. One that is damaged says so when it is used.
func (s state) places() (places []*Place) {
	seen := map[string]bool{}
	add := func(place *Place, _ error) {
		if place != nil && !seen[workspace.RealPath(place.Data)] {
			seen[workspace.RealPath(place.Data)] = true
			places = append(places, place)
		}
	}
	for _, data := range s.entries(projectsDir) {
		add(readPlace(data))
	}
	for _, path := range s.entries(indexDir) {
		var entry pointer
		if readJSON(path, &entry) {
			add(entry.follow(entry.Root))
		}
	}
	return places
}

func (s state) entries(dir string) (paths []string) {
	dir = filepath.Join(string(s), dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

func (p *Place) diskBytes() (size int64) {
	// A file that goes during the walk takes no space.
	_ = filepath.WalkDir(p.Data, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size
}
