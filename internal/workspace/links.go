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

// expecting returns the workspace as an operation sees it that knows of the symlinks and hard
// links among some changes.
func (w *Workspace) expecting(changes []tree.Change) *Workspace {
	view := w.withLinks(map[string]bool{})
	view.hardLinks = map[string]bool{}
	view.twins = twinsIn(changes)
	for _, c := range changes {
		for _, side := range []tree.Version{c.Before, c.After} {
			if side.Link {
				view.links[c.Path] = true
			}
			if side.Hard {
				view.hardLinks[side.Hash] = true
			}
		}
	}
	return view
}

func changesIn(histories []tree.History) (changes []tree.Change) {
	for _, h := range histories {
		for _, step := range h.Steps {
			changes = append(changes, tree.Change{Path: h.Path, Before: step.Before, After: step.After})
		}
	}
	return changes
}
