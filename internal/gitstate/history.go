package gitstate

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// history answers a plan's questions about commits. It keeps its first error, and answers
// with nothing from then on, so that the rules can be read without error handling.
type history struct {
	ctx     context.Context
	repo    Repo
	err     error
	reflogs *reflogs
}

// reflogs is what the work trees' HEAD reflogs say of commits.
type reflogs struct {
	visitedHere   map[string]bool
	madeHere      map[string]bool
	madeElsewhere map[string]bool
}

// makesCommit matches the reflog messages of the commands that create a commit.
var makesCommit = regexp.MustCompile(
	`^(commit|cherry-pick|revert|am)\b|\((pick|reword|edit|squash|fixup|continue|merge)\): |: Merge made by `)

func (h *history) git(stdin []string, args ...string) string {
	if h.err != nil {
		return ""
	}
	c := command{args: args}
	if len(stdin) > 0 {
		c.stdin = strings.Join(stdin, "\n") + "\n"
	}
	output, err := h.repo.run(h.ctx, c)
	h.err = err
	return output
}

// existing returns those of the objects that the repository still has. It does not ask
// `git cat-file`, which fails in a partial clone when it may not fetch.
func (h *history) existing(ids ...string) map[string]bool {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" })
	if len(ids) == 0 {
		return nil
	}
	return set(split(h.git(ids, "rev-list", "--objects", "--no-walk", "--no-object-names",
		"--filter=tree:0", "--missing=allow-any", "--ignore-missing", "--stdin"), "\n"))
}

// commits lists, newest first, what is reachable from tip and from none of the excluded.
func (h *history) commits(tip string, excluded ...[]string) []string {
	if tip == "" {
		return nil
	}
	revisions := []string{tip}
	for _, id := range slices.Concat(excluded...) {
		if id != "" {
			revisions = append(revisions, "^"+id)
		}
	}
	return split(h.git(revisions, "rev-list", "--topo-order", "--missing=allow-any", "--ignore-missing", "--stdin"), "\n")
}

func (h *history) logs() *reflogs {
	if h.reflogs != nil {
		return h.reflogs
	}
	h.reflogs = &reflogs{
		visitedHere:   map[string]bool{},
		madeHere:      map[string]bool{},
		madeElsewhere: map[string]bool{},
	}
	for _, dir := range append(h.repo.otherGitDirs(), h.repo.GitDir) {
		for _, line := range h.headLog(dir) {
			id, message, _ := strings.Cut(line, " ")
			made := makesCommit.MatchString(message) && !strings.HasSuffix(message, ": fast-forward")
			if dir == h.repo.GitDir {
				h.reflogs.visitedHere[id] = true
				h.reflogs.madeHere[id] = h.reflogs.madeHere[id] || made
			} else if made {
				h.reflogs.madeElsewhere[id] = true
			}
		}
	}
	return h.reflogs
}

// headLog returns a work tree's HEAD reflog as lines of an id and a message. Git refuses to
// list it while HEAD is unborn, which only leaves us with less evidence.
func (h *history) headLog(gitDir string) []string {
	repo := h.repo
	repo.GitDir = gitDir
	output, _ := repo.git(h.ctx, "log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--")
	return split(output, "\n")
}

// made lists, newest first, the commits under tip that the step created and did not pull.
func (h *history) made(step Step, tip string) []string {
	known := slices.Concat(step.Before.localTips(), values(step.Before.Refs), step.Before.remoteTips())
	added := h.commits(tip, known)
	if len(added) == 0 {
		return nil
	}
	// What no other repository has was made here. The rest was either pushed or pulled.
	local := set(h.commits(tip, known, step.After.remoteTips()))
	if len(local) == len(added) {
		return added
	}
	logs := h.logs()
	if !logs.visitedHere[tip] {
		// Without a reflog, go by who committed.
		for _, id := range h.committedByUser(added) {
			local[id] = true
		}
	}
	return slices.DeleteFunc(added, func(id string) bool {
		return !local[id] && !logs.madeHere[id] && !logs.madeElsewhere[id]
	})
}

func (h *history) committedByUser(commits []string) []string {
	email := strings.TrimSpace(h.git(nil, "config", "--default=", "--get", "user.email"))
	var own []string
	for _, line := range split(h.git(commits, "log", "--no-walk", "--format=%H %ce", "--stdin"), "\n") {
		id, committer, _ := strings.Cut(line, " ")
		if email == "" || strings.EqualFold(committer, email) {
			own = append(own, id)
		}
	}
	return own
}

// pushedTo names a remote-tracking branch that has, or had, a commit which the step made
// under tip. It prefers the one named like ref, and returns "" if there is none.
func (h *history) pushedTo(step Step, now State, ref, tip string) string {
	made := h.made(step, tip)
	if len(made) == 0 {
		return ""
	}
	unpushed := set(h.commits(tip, step.Before.localTips(), values(step.After.Remotes), values(now.Remotes)))
	pushed := slices.DeleteFunc(made, func(id string) bool { return unpushed[id] })
	if len(pushed) == 0 {
		return ""
	}
	name := "a remote"
	holders := h.git(nil, "for-each-ref", "--format=%(refname)", "--contains="+pushed[0], remotePrefix)
	for _, holder := range slices.Backward(split(holders, "\n")) {
		if strings.HasSuffix(holder, "/"+shortName(ref)) {
			return shortName(holder)
		}
		if now.Remotes[holder] != "" {
			name = shortName(holder)
		}
	}
	return name
}

// paths returns what the commits changed. A merge counts for what differs from all its parents.
func (h *history) paths(commits []string) []string {
	if len(commits) == 0 {
		return nil
	}
	return split(h.git(commits, "diff-tree", "--stdin", "-r", "-z", "-c", "--root",
		"--name-only", "--no-commit-id", "--no-renames", "--ignore-submodules=none"), "\x00")
}

// treeChange is one path in two commits, as index entries. Nil means that it is absent.
type treeChange struct {
	from []Entry
	to   []Entry
}

// diff compares two commits' trees. An empty id stands for the empty tree.
func (h *history) diff(from, to string) map[string]treeChange {
	if from == to {
		return nil
	}
	trees := []string{from, to}
	found := h.existing(from, to)
	for i, id := range trees {
		if !found[id] {
			trees[i] = strings.TrimSpace(h.git(nil, "hash-object", "-t", "tree", "--no-filters", "--stdin"))
		}
	}
	output := h.git(nil, "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames",
		"--ignore-submodules=none", trees[0], trees[1], "--")
	changes := map[string]treeChange{}
	// Each change is ":MODE MODE ID ID STATUS" and then its path.
	for record := range slices.Chunk(split(output, "\x00"), 2) {
		fields := strings.Fields(strings.TrimPrefix(record[0], ":"))
		if len(record) == 2 && len(fields) == 5 {
			changes[record[1]] = treeChange{
				from: treeEntry(record[1], fields[0], fields[2]),
				to:   treeEntry(record[1], fields[1], fields[3]),
			}
		}
	}
	return changes
}

func treeEntry(path, mode, id string) []Entry {
	bits, err := strconv.ParseUint(mode, 8, 32)
	if err != nil || bits == 0 {
		return nil
	}
	return []Entry{{Path: path, Mode: uint32(bits), ID: id}}
}

func set(items []string) map[string]bool {
	members := make(map[string]bool, len(items))
	for _, item := range items {
		members[item] = true
	}
	return members
}
