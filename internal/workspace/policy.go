package workspace

import (
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	maxPathLength = 1024
	maxNameLength = 255
)

// policy says which paths are off limits. It ignores case, as some file systems
// do, and how accents are written. It holds everything as canonical gives it.
type policy struct {
	globs            []protectGlob
	hidden, readOnly []string
	// attached is [Config.Attached].
	attached bool
}

type protectGlob struct {
	glob
	exception bool
}

func canonical(name string) string { return norm.NFC.String(strings.ToLower(name)) }

func newPolicy(root string, cfg Config) (policy, error) {
	p := policy{attached: cfg.Attached}
	for _, written := range cfg.Protect {
		pattern, exception := strings.CutPrefix(canonical(written), "!")
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return policy{}, fault.New(fault.InvalidManifest, "the protect pattern %q is invalid", written).
				WithHint(`Write a glob relative to the workspace, such as "secrets/**" or "*.pem".`)
		}
		g := newGlob(path.Clean(pattern))
		g.anyDepth = !strings.Contains(strings.TrimSuffix(pattern, "/"), "/")
		p.globs = append(p.globs, protectGlob{g, exception})
	}
	p.hidden, p.readOnly = inside(root, cfg.Hidden), inside(root, cfg.ReadOnly)
	if slices.Contains(p.hidden, ".") {
		return policy{}, fault.New(fault.InvalidManifest, "the workspace %s is a directory that the host keeps to itself", cfg.Root).
			WithHint("Give the workspace a directory apart from the host's data.")
	}
	return p, nil
}

// inside returns, relative to root, those of the paths that lie in it.
func inside(root string, paths []string) []string {
	var names []string
	for _, p := range paths {
		abs, err := filepath.Abs(p)
		if p == "" || err != nil {
			continue
		}
		if name, err := filepath.Rel(canonical(root), canonical(RealPath(abs))); err == nil && filepath.IsLocal(name) {
			names = append(names, filepath.ToSlash(name))
		}
	}
	return names
}

// RealPath resolves the symlinks and junctions in as much of an absolute path as exists.
func RealPath(abs string) string {
	if resolved, err := followLinks(abs); err == nil {
		return resolved
	}
	if dir := filepath.Dir(abs); dir != abs {
		return filepath.Join(RealPath(dir), filepath.Base(abs))
	}
	return abs
}

// hides reports whether name can be neither read nor written.
func (p policy) hides(name string) bool {
	for prefix := range prefixes(name) {
		if p.hidesEntry(prefix) {
			return true
		}
	}
	return false
}

// hidesEntry is hides for a path whose directory is known not to be hidden.
func (p policy) hidesEntry(name string) bool {
	name = canonical(name)
	base := path.Base(name)
	if base == ".git" || base == ".env" || strings.HasPrefix(base, stagePrefix) || slices.Contains(p.hidden, name) {
		return true
	}
	for _, g := range slices.Backward(p.globs) {
		if g.matches(name) {
			return !g.exception
		}
	}
	return false
}

// locks reports whether name cannot be written.
func (p policy) locks(name string) bool {
	return name == "." || p.hides(name) || p.keepsReadOnly(name)
}

// locksEntry is locks for a path whose directory is known not to be hidden.
func (p policy) locksEntry(name string) bool { return p.hidesEntry(name) || p.keepsReadOnly(name) }

func (p policy) keepsReadOnly(name string) bool {
	if len(p.readOnly) == 0 {
		return false
	}
	lower := canonical(name)
	return slices.ContainsFunc(p.readOnly, func(locked string) bool {
		return locked == "." || lower == locked || under(lower, locked)
	})
}

// permit checks a path from the journal against today's rules.
func (p policy) permit(name string) error {
	switch {
	case !recordable(name):
		return fault.New(fault.WriteDenied, "%q is not a path in the workspace", name).
			WithHint("A path is relative, valid UTF-8 and at most %d bytes long.", maxPathLength)
	case p.attached && !p.isOurs(name):
	case p.locks(name):
		return fault.New(fault.WriteDenied, "%s is protected, so it cannot be changed", name).
			WithHint("End workspace.protect with %q, or choose a mode that leaves files alone. "+
				"Manifests, plugins, .git, .env and the host's data are always protected.", "!"+name)
	}
	return nil
}

// recordable reports whether name is clean, local, and survives being journaled.
func recordable(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && len(name) <= maxPathLength &&
		!slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return len(part) > maxNameLength })
}

// prefixes yields a, a/b and a/b/c for a/b/c, and nothing for the root.
func prefixes(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(name) {
			if name[i] == '/' && !yield(name[:i]) {
				return
			}
		}
		if name != "." {
			yield(name)
		}
	}
}

func under(name, dir string) bool { return strings.HasPrefix(name, dir+"/") }

// isOurs reports whether a path is the root, or lies in the data directory or a staging one.
func (p policy) isOurs(name string) bool {
	name = canonical(name)
	return name == "." || strings.HasPrefix(name, stagePrefix) ||
		slices.ContainsFunc(p.hidden, func(hidden string) bool { return name == hidden || under(name, hidden) })
}
