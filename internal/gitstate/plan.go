package gitstate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Step is what one turn did to the repository. What changed between two steps, or since the
// last, is a person's. A step that made or removed the whole repository is passed over.
type Step struct {
	Before State
	After  State
	// Keep marks a later turn, whose changes must survive.
	Keep bool
}

// Plan says what taking steps back comes to.
type Plan struct {
	// Want is the state to give to Apply.
	Want State
	// Actions is how Want differs from the present state.
	Actions []Action
	// Stays is what the steps changed and the plan does not take back.
	Stays []Action
	// Conflicts is what a person must decide first. It is empty under overwrite.
	Conflicts []Action
	// KeepPaths lists, sorted, the files that only pulled commits changed, where those
	// commits stay checked out. Restoring them would revert other people's work. It also has
	// those that came with a switch to a branch on which HEAD stays.
	KeepPaths []string
}

// Action is one line of a plan. Name and Text may hold a repository's own text, unescaped.
type Action struct {
	// Kind is "branch", "tag", "head", "stash", "index" or "merge". The last is for any
	// unfinished operation, and Name says which.
	Kind string `json:"kind"`
	Name string `json:"name"`
	Text string `json:"text"`
}

// Plan works out how to take back the steps, given oldest first. It changes nothing.
//
// Overwrite lets it go ahead although a person has since checked out something else, begun
// a merge, or staged the same file. It never takes a branch away from their commits.
func (r Repo) Plan(ctx context.Context, steps []Step, now State, overwrite bool) (Plan, error) {
	p := planner{
		history:     &history{ctx: ctx, repo: r},
		now:         now,
		overwrite:   overwrite,
		want:        now,
		pulledPaths: map[string]bool{},
	}
	p.want.Refs = maps.Clone(now.Refs)
	p.want.Upstreams = map[string]string{}
	maps.Copy(p.want.Upstreams, now.Upstreams)
	for _, step := range slices.Backward(steps) {
		switch {
		case !now.exists() || !step.Before.exists() || !step.After.exists():
		case step.Keep:
			p.kept = append(p.kept, step)
		default:
			p.takeBack(step)
		}
	}
	if p.history.err != nil {
		return Plan{}, p.history.err
	}
	for _, path := range p.ownPaths {
		delete(p.pulledPaths, path)
	}
	for _, path := range p.switchedPaths {
		p.pulledPaths[path] = true
	}
	return Plan{
		Want:      p.want,
		Actions:   describe(now, p.want),
		Stays:     p.stays,
		Conflicts: p.conflicts,
		KeepPaths: slices.Sorted(maps.Keys(p.pulledPaths)),
	}, ctx.Err()
}

// planner takes steps back one at a time, newest first, each from where the last left want.
type planner struct {
	history   *history
	now       State
	overwrite bool
	// kept holds the steps to keep that are later than the one at hand.
	kept []Step

	want        State
	stays       []Action
	conflicts   []Action
	pulledPaths map[string]bool
	ownPaths    []string
	// switchedPaths holds the files that differ between a branch that a step left, and the one that stays.
	switchedPaths []string
}

func (p *planner) takeBack(step Step) {
	start := p.want.Head
	claim := p.claimOnCheckout(step)
	p.takeBackRefs(step, claim)
	p.takeBackStashes(step)
	if claim == busy {
		return
	}
	p.takeBackHead(step, claim, start)
	p.takeBackUnfinished(step, claim)
	p.takeBackIndex(step, start.Commit)
	p.notePulledPaths(step)
	if to := step.After.Head.Ref; to != step.Before.Head.Ref && to == p.want.Head.Ref && step.Before.Refs[to] != "" {
		p.switchedPaths = slices.AppendSeq(p.switchedPaths, maps.Keys(p.history.diff(step.Before.Head.Commit, step.Before.Refs[to])))
	}
}

// stay notes why something is not taken back. The first reason for it is the one shown.
func (p *planner) stay(kind, name, format string, args ...any) {
	noted := slices.ContainsFunc(p.stays, func(a Action) bool { return a.Kind == kind && a.Name == name })
	if !noted {
		p.stays = append(p.stays, Action{Kind: kind, Name: name, Text: "stays: " + fmt.Sprintf(format, args...)})
	}
}

// gone notes that something cannot come back, since git has pruned its object.
func (p *planner) gone(kind, name, id string) {
	text := fmt.Sprintf("cannot be restored: %s is no longer in the repository", shortID(id))
	p.stays = append(p.stays, Action{Kind: kind, Name: name, Text: text})
}

func refKind(ref string) string {
	if strings.HasPrefix(ref, tagPrefix) {
		return "tag"
	}
	return "branch"
}

func (p *planner) takeBackRefs(step Step, claim claim) {
	changed := differing(step.Before.Refs, step.After.Refs)
	var targets, created, others []string
	for _, ref := range changed {
		targets = append(targets, step.Before.Refs[ref])
		if step.Before.Refs[ref] == "" {
			created = append(created, ref)
		} else {
			others = append(others, ref)
		}
	}
	existing := p.history.existing(targets...)
	// What the step created goes first, since it may be in the way of what it deleted.
	for _, ref := range slices.Concat(created, others) {
		before := step.Before.Refs[ref]
		if p.want.Refs[ref] == before || !p.isOwnRefChange(step, ref) {
			continue
		}
		reason := p.whyRefStays(step, ref, claim)
		switch {
		case reason != "":
			p.stay(refKind(ref), shortName(ref), "%s", reason)
		case before == "":
			delete(p.want.Refs, ref)
		case !existing[before]:
			p.gone(refKind(ref), shortName(ref), before)
		default:
			p.want.Refs[ref] = before
			for _, key := range upstreamKeys(ref) {
				if step.After.Refs[ref] == "" && step.Before.Upstreams[key] != "" {
					p.want.Upstreams[key] = step.Before.Upstreams[key]
				}
			}
		}
	}
}

// isOwnRefChange tells the step's changes from those of a fetch, or of another worktree.
func (p *planner) isOwnRefChange(step Step, ref string) bool {
	after := step.After.Refs[ref]
	if refKind(ref) == "tag" {
		if after == "" {
			return true
		}
		if step.After.Fetched[ref] == after && step.Before.Fetched[ref] != after {
			return false
		}
		// A second fetch erases the record of the first, whose tags lie on commits that
		// it brought.
		brought := p.history.commits(after, step.Before.localTips(), step.Before.remoteTips(), step.After.localTips())
		return len(brought) == 0 || len(p.history.commits(after, step.After.remoteTips())) > 0
	}
	if ref == step.Before.Head.Ref || ref == step.After.Head.Ref {
		return true
	}
	if step.Before.isElsewhere(ref) {
		return false
	}
	if len(step.Before.Elsewhere)+len(step.After.Elsewhere)+len(p.history.repo.otherGitDirs()) == 0 {
		return true
	}
	// Another worktree may have come to the branch, committed and left, all meanwhile.
	logs := p.history.logs()
	if !logs.madeElsewhere[after] || logs.visitedHere[after] {
		return true
	}
	return slices.Contains(step.Before.localTips(), after)
}

// whyRefStays returns "" if the ref may go back.
func (p *planner) whyRefStays(step Step, ref string, claim claim) string {
	after := step.After.Refs[ref]
	current := p.want.Refs[ref]
	switch {
	case current != after && current == "":
		return "it has been deleted since"
	case current != after:
		return "it has been moved since, to " + shortID(current)
	case p.now.isElsewhere(ref):
		return "another worktree has it checked out"
	case claim == busy && (ref == p.want.Head.Ref || ref == rebasedBranch(p.want.Unfinished)):
		return "it has an unfinished " + operation(p.want.Unfinished)
	case current == "" && inTheWay(p.want.Refs, ref) != "":
		return shortName(inTheWay(p.want.Refs, ref)) + " is in the way"
	}
	remote := p.history.pushedTo(step, p.now, ref, after)
	if remote != "" {
		return "its commit was pushed to " + remote
	}
	return ""
}

func (p *planner) takeBackStashes(step Step) {
	if slices.Equal(step.Before.Stashes, step.After.Stashes) {
		return
	}
	// All worktrees share the list. A stash on a branch that is out elsewhere is theirs.
	theirs := func(stash Stash) bool {
		ref := stash.branch()
		here := ref == step.Before.Head.Ref || ref == step.After.Head.Ref
		return !here && (step.Before.isElsewhere(ref) || step.After.isElsewhere(ref))
	}
	var target []Stash
	for _, stash := range step.Before.Stashes {
		switch {
		case hasStash(step.After.Stashes, stash):
			target = append(target, stash)
		case theirs(stash):
		case len(p.history.existing(stash.Commit)) == 0:
			p.gone("stash", stash.Message, stash.Commit)
		default:
			target = append(target, stash)
		}
	}
	for _, stash := range step.After.Stashes {
		if !hasStash(step.Before.Stashes, stash) && theirs(stash) {
			target = append(target, stash)
		}
	}
	p.want.Stashes = mergeStashes(step.After.Stashes, target, p.want.Stashes)
}

// notePulledPaths sorts the paths that the step's commits changed into pulled and own, for
// the commits that remain checked out.
func (p *planner) notePulledPaths(step Step) {
	h := p.history
	before := []string{step.Before.Head.Commit}
	tip := step.After.Head.Commit
	if p.want.Head.Ref != "" && p.want.Head.Ref == step.Before.Head.Ref {
		tip = step.After.Refs[p.want.Head.Ref]
	}
	if p.want.Head.Commit == before[0] || tip == before[0] {
		return
	}
	remaining := set(h.commits(p.want.Head.Commit, before))
	local := set(h.commits(tip, before, step.After.remoteTips()))
	made := set(h.made(step, tip))
	var own, pulled []string
	for _, id := range h.commits(tip, before) {
		switch {
		case made[id] || local[id]:
			own = append(own, id)
		case remaining[id]:
			pulled = append(pulled, id)
		}
	}
	p.ownPaths = append(p.ownPaths, h.paths(own)...)
	for _, path := range h.paths(pulled) {
		p.pulledPaths[path] = true
	}
}
