package workspace

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/gitstate"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// GitAction is something that an operation does to a repository, or leaves as it is.
type GitAction struct {
	gitstate.Action
	// Repository is its directory in the workspace.
	Repository string
	// Stays says that it is not taken back, and Conflict that it refuses the operation.
	Stays, Conflict bool
}

// gitResolution is what undoing some changes means for the repositories.
type gitResolution struct {
	actions  []GitAction
	changes  []tree.Change
	contents Contents
	// keep holds, by their absolute paths, the files that are to stay with the commits that changed them.
	keep map[string]bool
}

// onDisk returns the changes that are to files, and not to git's state.
func onDisk(changes []tree.Change) []tree.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c tree.Change) bool {
		_, isState := tree.RepositoryOf(c.Path)
		return isState
	})
}

func loadState(blobs Blobs, hash string) (gitstate.State, error) {
	content, err := blobs.load("git's state", hash)
	if err != nil {
		return gitstate.State{}, err
	}
	return gitstate.Decode(content)
}

// repositoryAt finds the repository of a directory. That of the root may start above it.
func (w *Workspace) repositoryAt(dir string) (gitstate.Repo, bool) {
	if dir == "." {
		return gitstate.Enclosing(w.Path())
	}
	return gitstate.Find(w.Abs(dir))
}

// resolveGit plans the histories of git's state. It leaves out a repository whose whole store is
// among the histories, since that comes back as it was.
func (w *Workspace) resolveGit(ctx context.Context, histories []tree.History, opts Options, blobs Blobs) (gitResolution, error) {
	r := gitResolution{contents: Contents{}, keep: map[string]bool{}}
	for _, h := range histories {
		dir, isState := tree.RepositoryOf(h.Path)
		if !isState || len(h.Steps) == 0 {
			continue
		}
		store := path.Join(dir, ".git")
		whole := slices.ContainsFunc(histories, func(other tree.History) bool { return other.Path != h.Path && under(other.Path, store) })
		repo, found := w.repositoryAt(dir)
		switch {
		case whole:
		case !found:
			r.stay(dir, "it is no longer there")
		default:
			if err := r.plan(ctx, repo, h, opts, blobs); err != nil {
				return r, err
			}
		}
	}
	return r, nil
}

// noteStaged names the files whose undone content someone has staged since. A commit would still take it.
func (r *gitResolution) noteStaged(ctx context.Context, w *Workspace, changes []tree.Change, contents Contents) {
	repo, found := w.repositoryAt(".")
	if !found || len(changes) == 0 || len(r.changes) > 0 {
		return
	}
	staged := repo.Staged(ctx)
	for _, c := range changes {
		name, _ := filepath.Rel(repo.WorkTree, w.Abs(c.Path)) // Both are absolute.
		if content := contents[c.Before.Hash]; content != nil && staged.Has(filepath.ToSlash(name), content) {
			action := gitstate.Action{Kind: "index", Name: c.Path, Text: "stays: it has been staged since, with what is undone"}
			r.actions = append(r.actions, GitAction{Action: action, Repository: ".", Stays: true})
		}
	}
}

func (r *gitResolution) stay(dir, why string) {
	action := gitstate.Action{Kind: "repository", Name: dir, Text: "stays: " + why}
	r.actions = append(r.actions, GitAction{Action: action, Repository: dir, Stays: true})
}

func (r *gitResolution) plan(ctx context.Context, repo gitstate.Repo, h tree.History, opts Options, blobs Blobs) error {
	dir, _ := tree.RepositoryOf(h.Path)
	steps, err := gitSteps(h, blobs)
	if errors.Is(err, ErrLost) {
		r.stay(dir, "its earlier state is no longer saved")
		return nil
	}
	if err != nil {
		return err
	}
	now, err := repo.Read(ctx)
	if err != nil {
		return err
	}
	plan, err := repo.Plan(ctx, steps, now, opts.Conflicts == overwrite)
	if err != nil {
		return err
	}
	for _, conflict := range plan.Conflicts {
		r.actions = append(r.actions, GitAction{Action: conflict, Repository: dir, Conflict: opts.Conflicts != keep, Stays: opts.Conflicts == keep})
	}
	if len(plan.Conflicts) > 0 {
		return nil
	}
	for _, action := range plan.Actions {
		r.actions = append(r.actions, GitAction{Action: action, Repository: dir})
	}
	for _, action := range plan.Stays {
		r.actions = append(r.actions, GitAction{Action: action, Repository: dir, Stays: true})
	}
	for _, name := range plan.KeepPaths {
		r.keep[filepath.Join(repo.WorkTree, name)] = true
	}
	if !plan.Want.Same(now) {
		r.changes = append(r.changes, tree.Change{Path: h.Path, Before: r.add(now), After: r.add(plan.Want), Private: true})
	}
	return nil
}

func (r *gitResolution) add(state gitstate.State) tree.Version {
	content := state.Encode()
	hash := tree.Hash(content)
	r.contents[hash] = content
	return tree.Version{Hash: hash}
}

// gitSteps loads a history's states. Steps that follow each other with no gap are one, so that a
// commit in one call and its push in the next are seen together.
func gitSteps(h tree.History, blobs Blobs) (steps []gitstate.Step, err error) {
	for _, step := range h.Steps {
		next := gitstate.Step{Keep: step.Keep}
		if next.Before, err = loadState(blobs, step.Before.Hash); err != nil {
			return nil, err
		}
		if next.After, err = loadState(blobs, step.After.Hash); err != nil {
			return nil, err
		}
		if last := len(steps) - 1; last >= 0 && steps[last].Keep == next.Keep && steps[last].After.Same(next.Before) {
			steps[last].After = next.After
		} else {
			steps = append(steps, next)
		}
	}
	return steps, nil
}

// PlaceGit makes those of some changes that are to git's state. It can be called again.
func (w *Workspace) PlaceGit(ctx context.Context, changes []tree.Change, blobs Blobs) error {
	return w.eachGitChange(changes, blobs, func(repo gitstate.Repo, from, want gitstate.State) error { return repo.Apply(ctx, from, want) })
}

func (w *Workspace) eachGitChange(changes []tree.Change, blobs Blobs, do func(repo gitstate.Repo, from, want gitstate.State) error) error {
	for _, c := range changes {
		dir, isState := tree.RepositoryOf(c.Path)
		if !isState {
			continue
		}
		repo, found := w.repositoryAt(dir)
		if !found {
			continue
		}
		steps, err := gitSteps(tree.History{Steps: []tree.Step{{Before: c.Before, After: c.After}}}, blobs)
		if err == nil {
			err = do(repo, steps[0].Before, steps[0].After)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
