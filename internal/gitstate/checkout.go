package gitstate

import (
	"fmt"
	"maps"
	"slices"
)

// claim says who has a say over what is checked out: HEAD, the index and an operation.
type claim int

const (
	// untouched: the step's checkout is still in place.
	untouched claim = iota
	// switched: someone has checked out something else, and HEAD stays there.
	switched
	// busy: someone is in the middle of a merge or rebase, and nothing moves under it.
	busy
	// overwritten: one of those two by a person, who has said to go ahead.
	overwritten
)

func (p *planner) claimOnCheckout(step Step) claim {
	current := p.want
	name := operation(current.Unfinished)
	othersOperation := name != "" &&
		!maps.Equal(current.Unfinished, step.After.Unfinished) &&
		!maps.Equal(current.Unfinished, step.Before.Unfinished)
	if othersOperation {
		byKeptTurn := slices.ContainsFunc(p.kept, func(kept Step) bool {
			return !maps.Equal(kept.Before.Unfinished, kept.After.Unfinished) &&
				maps.Equal(kept.After.Unfinished, current.Unfinished)
		})
		switch {
		case !changesCheckout(step):
		case byKeptTurn:
			p.stay("merge", name, "a later turn left it unfinished")
		case p.overwrite:
			return overwritten
		default:
			p.conflict("merge", name, "begun or continued since, and not finished")
		}
		return busy
	}

	if current.Head.Ref == step.After.Head.Ref || current.Head.place() == step.Before.Head.place() {
		return untouched
	}
	byKeptTurn := slices.ContainsFunc(p.kept, func(kept Step) bool {
		return kept.Before.Head.Ref != kept.After.Head.Ref && kept.After.Head.Ref == current.Head.Ref
	})
	switch {
	case byKeptTurn:
		p.stay("head", "HEAD", "a later turn checked out %s", current.Head)
	case !p.overwrite:
		p.conflict("head", "HEAD", fmt.Sprintf("%s has been checked out since; the turn ended on %s", current.Head, step.After.Head))
	case step.Before.Head.place() != step.After.Head.place():
		return overwritten
	default:
		p.stay("head", "HEAD", "%s has been checked out since", current.Head)
	}
	return switched
}

func changesCheckout(step Step) bool {
	return step.Before.Head != step.After.Head ||
		!slices.Equal(step.Before.Index, step.After.Index) ||
		!maps.Equal(step.Before.Unfinished, step.After.Unfinished)
}

func (p *planner) conflict(kind, name, text string) {
	noted := slices.ContainsFunc(p.conflicts, func(a Action) bool { return a.Kind == kind })
	if !noted {
		p.conflicts = append(p.conflicts, Action{Kind: kind, Name: name, Text: text})
	}
}

// takeBackHead runs after the refs are planned. Start is HEAD from before that.
func (p *planner) takeBackHead(step Step, claim claim, start Head) {
	target := step.Before.Head
	moves := target.place() != step.After.Head.place() || claim == overwritten
	switch {
	case !moves || claim == switched || start.place() == target.place():
	case claim != overwritten && start.Commit != step.After.Head.Commit:
		p.stay("head", "HEAD", "%s has other commits than the turn left on it", start)
	case p.now.isElsewhere(target.Ref):
		p.stay("head", "HEAD", "another worktree has %s checked out", target)
	case target.Ref != "" && target.Commit != "" && p.want.Refs[target.Ref] == "":
		p.stay("head", "HEAD", "%s no longer exists", target)
	case target.Ref == "" && len(p.history.existing(target.Commit)) == 0:
		p.gone("head", "HEAD", target.Commit)
	default:
		p.want.Head = target
	}

	ref := p.want.Head.Ref
	if ref == "" {
		return
	}
	if p.want.Refs[ref] == "" && ref == start.Ref && ref != target.Ref && start.Commit != "" {
		p.want.Refs[ref] = start.Commit
		p.stay("branch", shortName(ref), "it is checked out")
	}
	p.want.Head.Commit = p.want.Refs[ref]
}

func (p *planner) takeBackUnfinished(step Step, claim claim) {
	before := step.Before.Unfinished
	after := step.After.Unfinished
	if maps.Equal(p.want.Unfinished, before) || maps.Equal(before, after) && claim != overwritten {
		return
	}
	// An operation can end wherever its branch is, but can only resume at its own commit.
	fits := p.want.Head.place() == step.Before.Head.place()
	if len(before) > 0 {
		fits = p.want.Head == step.Before.Head
	}
	switch {
	case fits && (claim == overwritten || maps.Equal(p.want.Unfinished, after)):
		p.want.Unfinished = before
	case operation(p.want.Unfinished) != "":
		p.stay("merge", operation(p.want.Unfinished), "HEAD does not go back")
	case operation(before) != "":
		p.stay("merge", operation(before), "it has ended, and cannot be resumed from here")
	}
}

// takeBackIndex runs after HEAD is planned. Start is HEAD's commit from before that.
//
// A path returns to its entry from before the step. But where HEAD ends up with another
// version than it had then, the index follows HEAD, so that a restored file shows as an
// uncommitted change and nothing is staged that nobody staged.
func (p *planner) takeBackIndex(step Step, start string) {
	if slices.Equal(step.Before.Index, step.After.Index) && start == p.want.Head.Commit {
		return
	}
	before := groupByPath(step.Before.Index)
	after := groupByPath(step.After.Index)
	current := groupByPath(p.want.Index)
	committed := p.history.diff(step.Before.Head.Commit, p.want.Head.Commit)
	moved := p.history.diff(start, p.want.Head.Commit)

	paths := slices.AppendSeq(changedPaths(before, after), maps.Keys(moved))
	slices.Sort(paths)
	edits := byPath{}
	for _, path := range slices.Compact(paths) {
		target := before[path]
		change, isCommitted := committed[path]
		if isCommitted {
			target = withFlagsOf(current[path], change.to)
		}
		move, isMoved := moved[path]
		unstaged := isMoved && slices.Equal(current[path], withFlagsOf(current[path], move.from))
		switch {
		case slices.Equal(current[path], target):
		case slices.Equal(current[path], after[path]), unstaged, p.overwrite && !p.keptTurnStaged(path):
			edits[path] = target
		default:
			p.stay("index", path, "it has been staged since")
		}
	}
	p.dropPrunedEdits(edits)

	var blocked []string
	p.want.Index, blocked = edited(current, edits)
	for _, path := range blocked {
		p.stay("index", path, "a path staged since is in the way")
	}
}

// withFlagsOf gives a tree's entry the lasting flags of the index's entry for that path.
func withFlagsOf(index, tree []Entry) []Entry {
	if len(index) == 0 || len(tree) == 0 {
		return tree
	}
	entry := tree[0]
	entry.Flags = index[0].Flags &^ IntentToAdd
	return []Entry{entry}
}

func (p *planner) keptTurnStaged(path string) bool {
	return slices.ContainsFunc(p.kept, func(kept Step) bool {
		return !slices.Equal(entriesAt(kept.Before.Index, path), entriesAt(kept.After.Index, path))
	})
}

// dropPrunedEdits leaves out the entries whose content the repository no longer has.
func (p *planner) dropPrunedEdits(edits byPath) {
	var needed []Entry
	var ids []string
	for _, path := range slices.Sorted(maps.Keys(edits)) {
		for _, entry := range edits[path] {
			// A partial clone rightly lacks the files outside its sparse checkout.
			if entry.Mode != modeSubmodule && entry.Flags&(IntentToAdd|SkipWorktree) == 0 {
				needed = append(needed, entry)
				ids = append(ids, entry.ID)
			}
		}
	}
	existing := p.history.existing(ids...)
	for _, entry := range needed {
		if !existing[entry.ID] && edits[entry.Path] != nil {
			delete(edits, entry.Path)
			p.gone("index", entry.Path, entry.ID)
		}
	}
}
