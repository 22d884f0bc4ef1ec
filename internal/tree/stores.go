package tree

import (
	"path"
	"strings"
)

// gitStateName stands where no file of git's does.
const gitStateName = ".git/:state"

// GitState returns the path under which the branches, stashes and index of the repository in a
// directory are journaled, as if they were one file.
func GitState(dir string) string { return path.Join(dir, gitStateName) }

// RepositoryOf is the reverse of [GitState]. It reports false for any other path.
func RepositoryOf(name string) (dir string, ok bool) {
	if name == gitStateName {
		return ".", true
	}
	return strings.CutSuffix(name, "/"+gitStateName)
}

// IsStore reports whether a directory with some name is the store of a version control system.
func IsStore(name string) bool {
	return name == ".git" || name == ".jj" || name == ".hg" || name == ".svn"
}

// StoreOf returns the store that a path is, or lies in.
func StoreOf(name string) (store string, ok bool) {
	end := 0
	for part := range strings.SplitSeq(name, "/") {
		end += len(part)
		if IsStore(part) {
			return name[:end], true
		}
		end++
	}
	return "", false
}

// Shown returns the path by which people know a changed one. All that is in a store goes by the
// store's own name.
func Shown(name string) string {
	store, ok := StoreOf(name)
	if ok && store != name {
		return store + "/"
	}
	return name
}
