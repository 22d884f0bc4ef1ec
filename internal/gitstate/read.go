package gitstate

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// Read returns the repository's present state. It writes nothing.
func (r Repo) Read(ctx context.Context) (State, error) {
	s, err := r.readRefs(ctx)
	if err != nil {
		return State{}, err
	}
	if !inProgress(s.Unfinished) {
		clear(s.Unfinished)
	}
	index, err := r.readIndex(ctx)
	if err != nil {
		return State{}, err
	}
	s.Index = index.entries
	s.Fetched = r.readFetched()
	s.Upstreams, err = r.readUpstreams(ctx)
	if err != nil {
		return State{}, err
	}
	if len(s.Encode()) > MaxEncoded {
		return State{}, tooLarge()
	}
	return s, nil
}

// readRefs reads all but the index and the last fetch. Unfinished includes leftovers.
func (r Repo) readRefs(ctx context.Context) (State, error) {
	output, err := r.git(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(symref)",
		branchPrefix, tagPrefix, remotePrefix, rewrittenPrefix, stashRef)
	if err != nil {
		return State{}, err
	}
	s := State{Refs: map[string]string{}, Remotes: map[string]string{}}
	s.Unfinished, err = r.readUnfinishedFiles()
	if err != nil {
		return State{}, err
	}
	for _, line := range split(output, "\n") {
		id, rest, _ := strings.Cut(line, " ")
		ref, target, _ := strings.Cut(rest, " ")
		switch {
		case target != "": // An alias follows the ref that it names.
		case ref == stashRef:
			s.Stashes, err = r.readStashes(ctx)
			if err != nil {
				return State{}, err
			}
		case strings.HasPrefix(ref, remotePrefix):
			s.Remotes[ref] = id
		case strings.HasPrefix(ref, rewrittenPrefix):
			s.Unfinished[ref] = id
		case isLocalRef(ref):
			s.Refs[ref] = id
		}
	}

	top, err := r.readTopRefs(ctx, append([]string{"HEAD"}, unfinishedRefs...))
	if err != nil {
		return State{}, err
	}
	for _, name := range unfinishedRefs {
		if top[name] != "" {
			s.Unfinished[name] = top[name]
		}
	}
	s.Head.Ref, err = r.checkedOut(ctx)
	if err != nil {
		return State{}, err
	}
	s.Head.Commit = top["HEAD"]
	if s.Head.Ref != "" {
		s.Head.Commit = s.Refs[s.Head.Ref]
	}
	s.Elsewhere = r.readElsewhere(ctx)
	return s, ctx.Err()
}

func (r Repo) usesReftable() bool { return isDir(filepath.Join(r.CommonDir, "reftable")) }

// readTopRefs returns the ids of refs outside refs/, such as HEAD. Where they are plain
// files, reading them saves a process.
func (r Repo) readTopRefs(ctx context.Context, names []string) (map[string]string, error) {
	var lines []string
	if r.usesReftable() {
		output, err := r.run(ctx, command{
			args:  []string{"cat-file", "--batch-check=%(objectname)"},
			stdin: strings.Join(names, "\n") + "\n",
		})
		if err != nil {
			return nil, err
		}
		lines = split(output, "\n")
	} else {
		for _, name := range names {
			lines = append(lines, readLine(filepath.Join(r.GitDir, name)))
		}
	}
	ids := map[string]string{}
	for i, line := range lines {
		if i < len(names) && isID(line) {
			ids[names[i]] = line
		}
	}
	return ids, nil
}

// checkedOut returns the branch that HEAD names, or "" if it is detached.
func (r Repo) checkedOut(ctx context.Context) (string, error) {
	if !r.usesReftable() {
		line := readLine(filepath.Join(r.GitDir, "HEAD"))
		if isID(line) {
			return "", nil
		}
		if strings.HasPrefix(line, "ref: "+branchPrefix) && !r.isAlias(line[len("ref: "):]) {
			return line[len("ref: "):], nil
		}
	}
	output, err := r.git(ctx, "symbolic-ref", "-q", "HEAD")
	if answeredNo(err) {
		return "", nil
	}
	return strings.TrimSuffix(output, "\n"), err
}

func (r Repo) isAlias(ref string) bool {
	return strings.HasPrefix(readLine(filepath.Join(r.CommonDir, ref)), "ref: ")
}

// readElsewhere returns the branches that other worktrees are on, or are rebasing.
func (r Repo) readElsewhere(ctx context.Context) []string {
	var refs []string
	for _, dir := range r.otherGitDirs() {
		if dir == r.CommonDir && r.isBare() {
			continue
		}
		other := r
		other.GitDir = dir
		ref, _ := other.checkedOut(ctx) // A broken worktree holds no branch.
		refs = append(refs, ref)
		for _, name := range rebasedBranchFiles {
			refs = append(refs, readLine(filepath.Join(dir, name)))
		}
	}
	refs = slices.DeleteFunc(refs, func(ref string) bool { return !strings.HasPrefix(ref, branchPrefix) })
	slices.Sort(refs)
	return slices.Compact(refs)
}

// readFetched reads FETCH_HEAD, whose lines are an id, a mark, and words such as
// "tag 'v1' of URL". A URL may hold a password, and is not kept.
func (r Repo) readFetched() map[string]string {
	fetched := map[string]string{}
	for _, line := range split(readLine(filepath.Join(r.GitDir, "FETCH_HEAD")), "\n") {
		fields := strings.SplitN(line, "\t", 3)
		if len(fields) < 3 || !isID(fields[0]) {
			continue
		}
		tag, isTag := strings.CutPrefix(fields[2], "tag '")
		if isTag {
			name, _, _ := strings.Cut(tag, "' of ")
			fetched[tagPrefix+name] = fields[0]
		} else {
			fetched[fields[0]] = fields[0]
		}
	}
	return fetched
}
