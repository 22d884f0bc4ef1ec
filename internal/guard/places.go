package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/shellcmd"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// caches are the directories in a home that tools fill again.
var caches = strings.Fields(`.cache Library/Caches .npm .pnpm-store .m2/repository .cargo/registry go/pkg/mod`)

// touchesOwn reports whether a target is one of our own paths, lies in one, or would take one with it.
func (g Guard) touchesOwn(t shellcmd.Target, exists bool) bool {
	return slices.ContainsFunc(g.Own, func(own string) bool {
		if workspace.Within(t.Path, own) {
			return true
		}
		rest, _ := filepath.Rel(t.Path, own) // It matters only where own lies within.
		_, err := os.Lstat(own)
		destroys := t.Harm == shellcmd.Remove || t.Harm == shellcmd.Overwrite
		return exists && err == nil && destroys && workspace.Within(own, t.Path) && mayFit(t.Named, filepath.ToSlash(rest))
	})
}

// gitsOwn matches what a repository holds besides its branches and commits, and that comes back only
// with the whole of it.
var gitsOwn = lazy.Regexp(`/\.git/(config|hooks|modules|lfs|objects|worktrees)(/|$)`)

func isGitsOwn(name string) bool {
	return gitsOwn().MatchString(filepath.ToSlash(name)) && !strings.HasSuffix(name, ".lock")
}

// Temporary returns those of some paths that lie outside the project, and are not worth saving.
func (g Guard) Temporary(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !workspace.IsOutside(name) || !g.isTemporary(name) })
}

// isTemporary reports whether a path outside the project is not worth saving.
func (g Guard) isTemporary(name string) bool {
	if workspace.Within(g.Root, name) {
		return false
	}
	for _, system := range []string{"/dev", "/proc"} {
		if workspace.Within(name, system) {
			return true
		}
	}
	for _, cache := range caches {
		if workspace.Within(name, filepath.Join(g.Home, cache)) {
			return true
		}
	}
	// What holds the project or the home is no build's output, whatever its name.
	for dir := name; !workspace.Within(g.Root, dir) && !workspace.Within(g.Home, dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if workspace.IsRebuildable(dir) {
			return true
		}
	}
	return slices.ContainsFunc([]string{os.TempDir(), "/tmp", "/var/tmp"}, func(dir string) bool { return g.isScratch(name, workspace.RealPath(dir)) })
}

// isScratch reports whether a path is in a temporary directory. Whoever keeps a project or a home
// in one cares about what lies beside it.
func (g Guard) isScratch(name, temporary string) bool {
	rest, err := filepath.Rel(temporary, name)
	if err != nil || !filepath.IsLocal(rest) || workspace.Within(name, g.Home) && !workspace.Within(temporary, g.Home) {
		return false
	}
	first, _, _ := strings.Cut(filepath.ToSlash(rest), "/")
	top := filepath.Join(temporary, first)
	return !workspace.Within(g.Root, top) && !workspace.Within(g.Home, top)
}
