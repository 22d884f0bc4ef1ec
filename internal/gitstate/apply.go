package gitstate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	reflogMessage = "unstitch: restore"
	// undoneRef's reflog names all that Apply took a ref or a stash away from. That keeps it
	// from `git gc` for as long as git keeps reflogs, and out of `git log --all`.
	undoneRef = "UNSTITCH_HEAD"
)

// Apply moves what differs between from and want, wherever it is still as in from. What
// someone else has moved is left alone. After a failure or a kill, calling it again with the
// same states finishes the work. Two calls must not run at once in one work tree.
func (r Repo) Apply(ctx context.Context, from, want State) error {
	if from.Same(want) || !from.exists() || !want.exists() {
		return nil
	}
	if err := errors.Join(from.validate(), want.validate()); err != nil {
		return err
	}
	// The lock keeps commits and checkouts out meanwhile, and a stale one stops us at once.
	lock, err := r.lockIndex()
	if err != nil {
		return err
	}
	defer lock.release()
	now, err := r.readRefs(ctx)
	if err != nil {
		return err
	}

	// HEAD, the index and an unfinished operation belong to what is checked out. If someone
	// has changed that, or gone on with the operation, all three are theirs.
	ours := ownsCheckout(from, want, now)
	changesOperation := !maps.Equal(from.Unfinished, want.Unfinished)
	if changesOperation && !isBetween(from.Unfinished, want.Unfinished, now.Unfinished) {
		ours = false
	}
	head := now.Head
	if ours {
		head = want.Head
	}
	moves := refMoves(from, want, now)
	if !ours {
		moves = slices.DeleteFunc(moves, func(m refMove) bool { return m.ref == now.Head.Ref })
	}
	stashes := mergeStashes(from.Stashes, want.Stashes, now.Stashes)

	if err := r.keepReachable(ctx, abandoned(now, moves, stashes)); err != nil {
		return err
	}
	if err := r.applyUpstreams(ctx, moves, want); err != nil {
		return err
	}
	if err := r.applyRefs(ctx, moves, now.Head, head); err != nil {
		return err
	}
	if err := r.applyStashes(ctx, stashes, now.Stashes); err != nil {
		return err
	}
	if !ours {
		return nil
	}
	if changesOperation {
		if err := r.applyUnfinished(ctx, want.Unfinished, now.Unfinished); err != nil {
			return err
		}
	}
	return r.applyIndex(ctx, lock, from.Index, want.Index)
}

// ownsCheckout reports whether nobody else has moved HEAD, its branch, or the branch that it
// is to be on.
func ownsCheckout(from, want, now State) bool {
	place := now.Head.place()
	if place != from.Head.place() && place != want.Head.place() {
		return false
	}
	for _, ref := range []string{now.Head.Ref, want.Head.Ref} {
		if now.Refs[ref] != from.Refs[ref] && now.Refs[ref] != want.Refs[ref] {
			return false
		}
	}
	return want.Head.Ref == now.Head.Ref || !now.isElsewhere(want.Head.Ref)
}

// refMove is a compare-and-swap of one ref. An empty id means that the ref does not exist.
type refMove struct {
	ref  string
	from string
	to   string
}

func refMoves(from, want, now State) []refMove {
	var moves []refMove
	remaining := maps.Clone(now.Refs)
	for _, ref := range differing(from.Refs, want.Refs) {
		if now.Refs[ref] != from.Refs[ref] || now.isElsewhere(ref) {
			continue
		}
		moves = append(moves, refMove{ref: ref, from: from.Refs[ref], to: want.Refs[ref]})
		if want.Refs[ref] == "" {
			delete(remaining, ref)
		}
	}
	return slices.DeleteFunc(moves, func(m refMove) bool { return m.from == "" && inTheWay(remaining, m.ref) != "" })
}

// inTheWay returns a ref that cannot exist beside ref, as "a" cannot beside "a/b".
func inTheWay(refs map[string]string, ref string) string {
	found := ""
	for other := range refs {
		if strings.HasPrefix(other, ref+"/") || strings.HasPrefix(ref, other+"/") {
			found = max(found, other)
		}
	}
	return found
}

// abandoned returns the objects that may have no other reflog after the changes.
func abandoned(now State, moves []refMove, stashes []Stash) []string {
	var ids []string
	for _, move := range moves {
		if move.from != "" && (move.to == "" || strings.HasPrefix(move.ref, tagPrefix)) {
			ids = append(ids, move.from)
		}
	}
	for _, stash := range now.Stashes {
		if !hasStash(stashes, stash) {
			ids = append(ids, stash.Commit)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (r Repo) keepReachable(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	var script strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&script, "start\x00update %s\x00%s\x00\x00commit\x00", undoneRef, id)
	}
	return r.updateRefs(ctx, script.String())
}

// applyRefs moves the refs and HEAD. HEAD is detached before its branch moves, and attached
// after its new branch has, so that its reflog shows only where it really was.
func (r Repo) applyRefs(ctx context.Context, moves []refMove, now, want Head) error {
	if want.Ref == "" && now != want {
		args := []string{"update-ref", "--no-deref", "-m", reflogMessage, "HEAD", want.Commit}
		if now.Commit != "" {
			args = append(args, now.Commit)
		}
		if err := r.write(ctx, command{args: args}); err != nil {
			return err
		}
	}
	if err := r.moveRefs(ctx, moves); err != nil {
		return err
	}
	if want.Ref == "" || want.Ref == now.Ref {
		return nil
	}
	// Git has no compare-and-swap for this before version 2.46, so we look again.
	current, err := r.checkedOut(ctx)
	if err != nil || current != now.Ref {
		return err
	}
	return r.write(ctx, command{args: []string{"symbolic-ref", "-m", reflogMessage, "HEAD", want.Ref}})
}

// moveRefs deletes in one transaction and updates in a second, since git cannot replace
// "a" by "a/b" in one.
func (r Repo) moveRefs(ctx context.Context, moves []refMove) error {
	var deletes, updates string
	for _, move := range moves {
		switch {
		case move.to == "":
			deletes += fmt.Sprintf("delete %s\x00%s\x00", move.ref, move.from)
		case move.from == "":
			updates += fmt.Sprintf("create %s\x00%s\x00", move.ref, move.to)
		default:
			updates += fmt.Sprintf("update %s\x00%s\x00%s\x00", move.ref, move.to, move.from)
		}
	}
	for _, script := range []string{deletes, updates} {
		if script == "" {
			continue
		}
		// Without its last word, as after a kill, git drops the transaction.
		if err := r.updateRefs(ctx, "start\x00"+script+"commit\x00"); err != nil {
			return err
		}
	}
	return nil
}

func (r Repo) updateRefs(ctx context.Context, script string) error {
	return r.write(ctx, command{
		args:  []string{"update-ref", "--no-deref", "--create-reflog", "-m", reflogMessage, "-z", "--stdin"},
		stdin: script,
	})
}
