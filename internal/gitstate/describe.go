package gitstate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// describe says in a person's words how want differs from now.
func describe(now, want State) []Action {
	var actions []Action
	add := func(kind, name, text string) {
		actions = append(actions, Action{Kind: kind, Name: name, Text: text})
	}

	switch {
	case now.Head.place() == want.Head.place():
	case want.Head.Ref == "":
		add("head", "HEAD", "back to "+want.Head.String()+", detached")
	default:
		add("head", "HEAD", "back on "+want.Head.String())
	}

	for _, ref := range differing(now.Refs, want.Refs) {
		switch {
		case want.Refs[ref] == "":
			add(refKind(ref), shortName(ref), "deleted; it was at "+shortID(now.Refs[ref]))
		case now.Refs[ref] == "":
			add(refKind(ref), shortName(ref), "restored at "+shortID(want.Refs[ref]))
		default:
			add(refKind(ref), shortName(ref), "back to "+shortID(want.Refs[ref]))
		}
	}

	if !maps.Equal(now.Unfinished, want.Unfinished) {
		from := operation(now.Unfinished)
		to := operation(want.Unfinished)
		if from != "" && from != to {
			add("merge", from, "no longer in progress")
		}
		if to != "" {
			add("merge", to, "back to where it had stopped")
		}
		if cmp.Or(from, to) == "" {
			add("merge", "message", "the prepared commit message is as before")
		}
	}

	count := len(actions)
	for _, stash := range now.Stashes {
		if !hasStash(want.Stashes, stash) {
			add("stash", stash.Message, "dropped; it was "+shortID(stash.Commit))
		}
	}
	for i, stash := range want.Stashes {
		if !hasStash(now.Stashes, stash) {
			add("stash", stash.Message, fmt.Sprintf("back as stash@{%d}", len(want.Stashes)-1-i))
		}
	}
	if len(actions) == count && !slices.Equal(now.Stashes, want.Stashes) {
		add("stash", "list", "back in its earlier order")
	}

	paths := changedPaths(groupByPath(now.Index), groupByPath(want.Index))
	if len(paths) == 1 {
		add("index", paths[0], "back as it was")
	} else if len(paths) > 1 {
		add("index", fmt.Sprintf("%d files", len(paths)), "back as they were")
	}
	return actions
}
