package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/gitstate"
)

// skipFile, at the root, lists what is not worth saving. It has the syntax of a .gitignore.
const skipFile = ".unstitchignore"

// rebuildable holds the names of the directories that a tool makes again.
var rebuildable = strings.Fields(`node_modules bower_components __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox
	.gradle .next .nuxt .svelte-kit .turbo .parcel-cache .dart_tool .zig-cache`)

// markers are the files by which a directory says that it can be rebuilt.
var markers = []string{"CACHEDIR.TAG", "pyvenv.cfg"}

// buildFiles are those beside which a directory named target is a build's.
var buildFiles = []string{"Cargo.toml", "pom.xml", "build.sbt", "project.clj"}

// SkipRules returns the text of the workspace's .unstitchignore.
func (w *Workspace) SkipRules() string {
	file, _, err := w.open(skipFile)
	if err != nil {
		return ""
	}
	return readAndClose(file)
}

// skips returns why an entry is left out on purpose, if it is. An agent can write a rule or a
// marker, so neither takes away what is saved already until a person confirms it.
func (d *scannedDir) skips(f walked, old *indexed) omission {
	isDir := f.info.IsDir()
	switch {
	case d.inStore, old.saved() && !d.Confirm:
		return notOmitted
	case d.skipRules.ignore(f.name, isDir):
		return omitListed
	case !isDir:
		return notOmitted
	case d.w.policy.attached && isLinkedWorktree(filepath.Join(d.w.Path(), f.name)):
		return omitWorktree
	case old != nil && old.omitted == omitRebuildable && old.Inode == stampOf(f.info).Inode && !d.Confirm:
		return omitRebuildable
	case d.canBeRebuilt(f) && !d.repo.tracksUnder(f.name):
		return omitRebuildable
	}
	return notOmitted
}

func (d *scannedDir) canBeRebuilt(f walked) bool {
	name := f.info.Name()
	exists := func(name string) bool {
		_, err := d.root.Lstat(name)
		return err == nil
	}
	if name == "target" && (d.rules.ignore(f.name, true) || slices.ContainsFunc(buildFiles, exists)) {
		return true
	}
	return IsRebuildable(filepath.Join(d.w.Path(), f.name))
}

func isLinkedWorktree(dir string) bool {
	repo, ok := gitstate.Find(dir)
	return ok && repo.GitDir != repo.CommonDir
}

// IsRebuildable reports whether a directory's name or a marker in it says that a tool makes it again.
func IsRebuildable(dir string) bool {
	return slices.Contains(rebuildable, filepath.Base(dir)) || slices.ContainsFunc(markers, func(marker string) bool {
		_, err := os.Lstat(filepath.Join(dir, marker))
		return err == nil
	})
}
