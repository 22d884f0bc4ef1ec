package gitstate

import (
	"maps"
	"slices"
	"strings"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	remotePrefix = "refs/remotes/"
	stashRef     = "refs/stash"
)

// State is a repository as one work tree sees it. Refs go by their full names, and objects
// by their ids in hex. The zero State stands for no repository.
type State struct {
	Head Head
	// Refs holds the local branches and the tags.
	Refs map[string]string
	// Stashes is the stash list, oldest first.
	Stashes []Stash
	// Index is sorted by path, then by stage.
	Index []Entry
	// Unfinished holds the files and refs of a merge, rebase, cherry-pick or revert that
	// has stopped, by their names in the git directory.
	Unfinished map[string]string
	// Upstreams holds the settings that say what the branches track, by their keys. They come and
	// go only with their branch.
	Upstreams map[string]string

	// The rest tells whose a change was, and is never restored.

	// Remotes holds the remote-tracking branches.
	Remotes map[string]string
	// Fetched holds what the last fetch brought: a tag by its ref, and all else by its id.
	Fetched map[string]string
	// Elsewhere lists, sorted, the branches that other worktrees have checked out.
	Elsewhere []string
}

// Head is what is checked out.
type Head struct {
	// Ref is the branch, or "" if HEAD is detached.
	Ref string
	// Commit is "" on a branch that has no commit yet.
	Commit string
}

// Stash is one entry of the stash list.
type Stash struct {
	Commit  string
	Message string
	Name    string
	Email   string
	// Date is in git's raw form, as in "1700000000 +0100".
	Date string
}

// Entry is one entry of the index, without its cached stat data.
type Entry struct {
	Path string
	Mode uint32
	ID   string
	// Stage is 0, or 1 to 3 for the sides of a conflict.
	Stage uint8
	Flags Flags
}

// Flags are the marks that a person can put on an index entry.
type Flags uint8

// The flags, named after the options that set them.
const (
	AssumeUnchanged Flags = 1 << iota
	SkipWorktree
	IntentToAdd
)

// modeSubmodule marks an entry whose id is a commit of another repository.
const modeSubmodule = 0o160000

// Same reports whether two states agree in all that can be restored. A push, or a fetch
// that brings no tag, leaves a state the same, though its encoding changes.
func (s State) Same(other State) bool {
	return s.Head == other.Head &&
		maps.Equal(s.Refs, other.Refs) &&
		slices.Equal(s.Stashes, other.Stashes) &&
		slices.Equal(s.Index, other.Index) &&
		maps.Equal(s.Unfinished, other.Unfinished)
}

func (s State) exists() bool { return s.Head != Head{} }

func (s State) isElsewhere(ref string) bool { return slices.Contains(s.Elsewhere, ref) }

// localTips returns the commits of HEAD and of the local branches.
func (s State) localTips() []string {
	tips := []string{s.Head.Commit}
	for ref, id := range s.Refs {
		if strings.HasPrefix(ref, branchPrefix) {
			tips = append(tips, id)
		}
	}
	return tips
}

// remoteTips returns the commits that other repositories are known to have.
func (s State) remoteTips() []string {
	return slices.Concat(values(s.Remotes), values(s.Fetched))
}

// place is the branch that is checked out, or the commit if there is no branch.
func (h Head) place() string {
	if h.Ref != "" {
		return h.Ref
	}
	return h.Commit
}

// String names the place as a person would.
func (h Head) String() string {
	if h.Ref != "" {
		return shortName(h.Ref)
	}
	return shortID(h.Commit)
}

func shortID(id string) string { return id[:min(len(id), 7)] }

func shortName(ref string) string {
	for _, prefix := range []string{branchPrefix, tagPrefix, remotePrefix} {
		if strings.HasPrefix(ref, prefix) {
			return ref[len(prefix):]
		}
	}
	return ref
}

// isID reports whether text is a full SHA-1 or SHA-256 id.
func isID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

func values(m map[string]string) []string { return slices.Collect(maps.Values(m)) }

// differing returns, sorted, the keys whose values differ or that only one map has.
func differing(a, b map[string]string) []string {
	var keys []string
	for key, value := range a {
		other, ok := b[key]
		if !ok || other != value {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if _, ok := a[key]; !ok {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
