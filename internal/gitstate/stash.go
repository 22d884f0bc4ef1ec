package gitstate

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// readStashes returns the stash list, oldest first. The stash's ref must exist.
func (r Repo) readStashes(ctx context.Context) ([]Stash, error) {
	output, err := r.git(ctx, "log", "--walk-reflogs", "--date=raw",
		"--format=%H%x00%gn%x00%ge%x00%gd%x00%gs", stashRef, "--")
	if err != nil {
		return nil, err
	}
	var stashes []Stash
	for _, line := range slices.Backward(split(output, "\n")) {
		fields := strings.SplitN(line, "\x00", 5)
		if len(fields) < 5 {
			continue
		}
		_, date, _ := strings.Cut(fields[3], "@{")
		stashes = append(stashes, Stash{
			Commit:  fields[0],
			Name:    fields[1],
			Email:   fields[2],
			Date:    strings.TrimSuffix(date, "}"),
			Message: fields[4],
		})
	}
	return stashes, nil
}

func hasStash(list []Stash, stash Stash) bool {
	return slices.ContainsFunc(list, func(other Stash) bool { return other.Commit == stash.Commit })
}

// branch returns the ref that the stash was made on, from "WIP on main: …" or "On main: …".
func (s Stash) branch() string {
	label, _, _ := strings.Cut(s.Message, ":")
	return branchPrefix + label[strings.LastIndex(label, " ")+1:]
}

// mergeStashes makes the change between from and want to the list now. What someone else
// has dropped stays dropped, and what they have stashed stays on top.
func mergeStashes(from, want, now []Stash) []Stash {
	if slices.Equal(from, want) {
		return now
	}
	var merged []Stash
	for _, stash := range want {
		if hasStash(now, stash) || !hasStash(from, stash) {
			merged = append(merged, stash)
		}
	}
	for _, stash := range now {
		if !hasStash(from, stash) && !hasStash(merged, stash) {
			merged = append(merged, stash)
		}
	}
	// Git logs no entry for the commit that is already on top.
	return slices.CompactFunc(merged, func(a, b Stash) bool { return a.Commit == b.Commit })
}

// applyStashes turns the list now into want. Git can only add on top, so a stash returns to
// its place by being added, with copies of those above it, before the originals are dropped.
// At no point is a wanted stash missing from the list.
func (r Repo) applyStashes(ctx context.Context, want, now []Stash) error {
	top := ""
	if len(now) > 0 {
		top = now[len(now)-1].Commit
	}
	if len(want) == 0 && top != "" {
		return r.moveRefs(ctx, []refMove{{ref: stashRef, from: top}})
	}
	var unwanted []int
	placed := 0
	for i, stash := range now {
		if placed < len(want) && stash.Commit == want[placed].Commit {
			placed++
		} else {
			unwanted = append(unwanted, i)
		}
	}
	for _, stash := range want[placed:] {
		if err := r.pushStash(ctx, stash, top); err != nil {
			return err
		}
		top = stash.Commit
	}
	for _, i := range slices.Backward(unwanted) {
		if err := r.dropStash(ctx, now[i], i); err != nil {
			return err
		}
	}
	return nil
}

func (r Repo) pushStash(ctx context.Context, stash Stash, top string) error {
	args := []string{"update-ref", "--create-reflog"}
	if stash.Message != "" {
		args = append(args, "-m", stash.Message)
	}
	return r.write(ctx, command{
		args: append(args, stashRef, stash.Commit, top),
		env: []string{
			"GIT_COMMITTER_NAME=" + stash.Name,
			"GIT_COMMITTER_EMAIL=" + stash.Email,
			"GIT_COMMITTER_DATE=@" + stash.Date,
		},
	})
}

// dropStash drops the entry at a position counted from the oldest, if it is still there.
func (r Repo) dropStash(ctx context.Context, stash Stash, position int) error {
	list, err := r.readStashes(ctx)
	if err != nil || position >= len(list) || list[position].Commit != stash.Commit {
		return err
	}
	entry := fmt.Sprintf("%s@{%d}", stashRef, len(list)-1-position)
	return r.write(ctx, command{args: []string{"reflog", "delete", "--updateref", "--rewrite", entry}})
}
