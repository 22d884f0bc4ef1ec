package attach

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// Change is what attaching or detaching a program is about to do.
type Change struct {
	// Settings is the user's file for the program's hooks.
	Settings string
	// Edits are the changes to that file, and to the project's own settings.
	Edits []Edit
	// WasAttached says whether the program has been recorded in the project until now.
	WasAttached bool
	// Others counts the projects for which a detached program's hooks stay.
	Others int
	// NoGuard has attaching leave the guard off.
	NoGuard bool

	program Program
	place   *Place
	state   state
	// sandbox says that the edits turn on the program's sandbox.
	sandbox bool
}

func (p Program) newChange(place *Place) (*Change, error) {
	s, err := userState()
	if err != nil {
		return nil, err
	}
	settings, err := p.SettingsFile()
	if err != nil {
		return nil, err
	}
	c := &Change{Settings: settings, WasAttached: place.records(p), program: p, place: place, state: s}
	// Those of a worktree's parent are still the parent's to use.
	c.Edits = p.ownHooks(&Place{Root: place.Root})
	return c, nil
}

// records reports whether a program is attached to the project.
func (p *Place) records(program Program) bool {
	a, listed := p.attachment(program.Name)
	if listed {
		return a.Detached.IsZero()
	}
	return p.OwnHooks && len(program.ownHooks(p)) > 0
}

// PlanAttach returns the change that has a program recorded in a project, by hooks that run an
// executable. It writes nothing.
func (p Program) PlanAttach(place *Place, executable string) (*Change, error) {
	c, err := p.newChange(place)
	if err != nil {
		return nil, err
	}
	c.NoGuard = c.WasAttached && place.Programs[p.Name].NoGuard
	var edit Edit
	if p.plugin != nil {
		edit, _, err = p.pluginAt(c.Settings, executable)
	} else {
		edit, err = p.addHooks(c.Settings, p.command(executable))
	}
	if edit.Changes() {
		c.Edits = slices.Insert(c.Edits, 0, edit)
	}
	return c, err
}

// Attach saves the project, which the caller has opened, and then makes the change. So a project
// that cannot be saved gets no hooks.
func (c *Change) Attach(ctx context.Context, project *Project, progress func(files int)) error {
	name := c.program.Name
	before := maps.Clone(c.place.Programs)
	err := project.Attach(ctx, name, progress)
	if err == nil {
		err = c.applyAttach()
	}
	if err != nil {
		c.place.Programs = before
		return errors.Join(err, c.place.save())
	}
	a := c.place.Programs[name]
	if !slices.Contains(a.Settings, c.Settings) {
		a.Settings = append(a.Settings, c.Settings)
	}
	a.NoGuard = c.NoGuard
	a.Sandbox = a.Sandbox || c.sandbox
	c.place.Programs[name] = a
	return errors.Join(c.place.save(), c.state.enter(c.place))
}

func (c *Change) applyAttach() error {
	for _, edit := range c.Edits {
		if edit.Path == workspace.RealPath(c.Settings) {
			if err := c.state.noteOriginal(c.program, edit); err != nil {
				return err
			}
		}
		if err := edit.Apply(); err != nil {
			return err
		}
	}
	return nil
}

// PlanDetach returns the change that ends a program's recording in a project, and in its
// worktrees. The hooks go with the last project. It writes nothing.
func (p Program) PlanDetach(place *Place) (*Change, error) {
	c, err := p.newChange(place)
	if err != nil {
		return nil, err
	}
	var needed []string
	for _, other := range c.state.places() {
		a, listed := other.Programs[p.Name]
		if listed && a.Detached.IsZero() && !sameFile(other.Data, place.Data) {
			c.Others++
			for _, file := range a.Settings {
				needed = append(needed, workspace.RealPath(file))
			}
		}
	}
	for _, file := range append(slices.Clone(place.Programs[p.Name].Settings), c.Settings) {
		file = workspace.RealPath(file)
		if slices.Contains(needed, file) {
			continue
		}
		needed = append(needed, file)
		edit, err := c.state.restoration(p, file)
		if err != nil {
			return nil, err
		}
		if edit.Changes() {
			c.Edits = append(c.Edits, edit)
		}
	}
	return c, c.withoutSandbox()
}

// Detach makes the change.
func (c *Change) Detach(ctx context.Context) error {
	if c.WasAttached && (c.place.Parent != "" || exists(filepath.Join(c.place.Data, placeFile))) {
		a := c.place.Programs[c.program.Name]
		a.Detached = time.Now().UTC()
		a.Sandbox = false
		c.place.Programs[c.program.Name] = a
		// Opening saves the place, and notes a move or a new worktree.
		project, err := c.place.Open(ctx)
		if err != nil {
			return err
		}
		if err := project.Close(); err != nil {
			return err
		}
	}
	var failures error
	for _, edit := range c.Edits {
		failures = errors.Join(failures, edit.Apply())
	}
	return failures
}
