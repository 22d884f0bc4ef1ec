package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// withLinks returns the workspace as an operation sees it that knows of symlinks at some
// paths. Those are saved and replaced like files whose content is their target, and
// nothing is under them. Any other symlink is a person's, and stays an obstacle.
func (w *Workspace) withLinks(paths map[string]bool) *Workspace {
	view := *w
	view.links = paths
	return &view
}

func linksInChanges(changes []tree.Change) map[string]bool {
	paths := map[string]bool{}
	for _, c := range changes {
		if c.Before.Link || c.After.Link {
			paths[c.Path] = true
		}
	}
	return paths
}

func linksInHistories(histories []tree.History) map[string]bool {
	paths := map[string]bool{}
	for _, h := range histories {
		for _, step := range h.Steps {
			if step.Before.Link || step.After.Link {
				paths[h.Path] = true
			}
		}
	}
	return paths
}

// knowsLink reports whether a symlink at name is treated as a file. So is any that lies
// in a staging directory.
func (w *Workspace) knowsLink(name string) bool {
	return w.links[name] || strings.HasPrefix(name, stagePrefix) && strings.Count(name, "/") == 1
}

func isLink(mode fs.FileMode) bool { return mode&fs.ModeSymlink != 0 }

// linkVersionAt returns the version of a symlink, and its target.
func (w *Workspace) linkVersionAt(name string) (tree.Version, []byte, error) {
	target, err := w.root.Readlink(name)
	if os.IsNotExist(err) {
		return tree.Version{}, nil, nil
	}
	if err != nil {
		return tree.Version{}, nil, err
	}
	content := []byte(filepath.ToSlash(target))
	return tree.Version{Hash: tree.Hash(content), Link: true}, content, nil
}
