package workspace

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// maxGuards keeps a sandbox within the arguments that bubblewrap takes.
const maxGuards = 2000

// GuardKind is what a native program must not do to a path.
type GuardKind int

// The kinds of guard.
const (
	// Hidden is neither read nor written.
	Hidden GuardKind = iota + 1
	ReadOnly
	// Pinned is a directory above a guarded path. It must not be moved, since the rules go by
	// name and would lose sight of what it holds.
	Pinned
)

// Guard is a path that a sandbox has to keep from a native program.
type Guard struct {
	Path string
	Kind GuardKind
	Dir  bool
}

// Guards lists what stands at the protected paths, also within ignored directories. Unlike a
// tool, a program may read .git. Code holds the absolute paths of more files that it must not
// change. Symlinks are left out, since their targets are judged by their own names.
func (w *Workspace) Guards(ctx context.Context, code []string) ([]Guard, error) {
	g := guardWalk{ctx: ctx, root: w.Path(), policy: w.policy}
	g.policy.readOnly = slices.Concat(g.policy.readOnly, inside(g.root, code))
	entries, err := os.ReadDir(g.root)
	if err != nil {
		return nil, unavailable(g.root, err)
	}
	return g.found, g.walk(".", entries)
}

type guardWalk struct {
	ctx    context.Context
	root   string
	policy policy
	found  []Guard
}

func (g *guardWalk) walk(dir string, entries []fs.DirEntry) error {
	for _, entry := range entries {
		guard := Guard{Path: path.Join(dir, entry.Name()), Dir: entry.IsDir()}
		switch base := strings.ToLower(entry.Name()); {
		case isLink(entry.Type()) || strings.HasPrefix(base, stagePrefix):
		case base == ".git":
			guard.Kind = ReadOnly
		case g.policy.hidesEntry(guard.Path):
			guard.Kind = Hidden
		case g.policy.keepsReadOnly(guard.Path) || !guard.Dir && path.Ext(base) == ".agent":
			guard.Kind = ReadOnly
		case guard.Dir:
			var err error
			if guard.Kind, err = g.descend(guard.Path); err != nil {
				return err
			}
		}
		if guard.Kind != 0 {
			g.found = append(g.found, guard)
		}
	}
	if len(g.found) > maxGuards {
		return fault.New(fault.TooLarge, "the workspace has over %d protected paths, too many to hide from a command", maxGuards).
			WithHint("Protect their directory instead of each file.")
	}
	return g.ctx.Err()
}

// descend walks a directory, and returns the guard that it needs itself, if any.
func (g *guardWalk) descend(dir string) (GuardKind, error) {
	before := len(g.found)
	entries, err := os.ReadDir(filepath.Join(g.root, dir))
	switch {
	case missing(err):
		return 0, nil
	case err != nil:
		// Anything could be in it.
		return Hidden, nil
	}
	if err := g.walk(dir, entries); err != nil || len(g.found) == before {
		return 0, err
	}
	return Pinned, nil
}
