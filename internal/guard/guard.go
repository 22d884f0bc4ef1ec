// Package guard owns promise 14: before an attached agent does what can be seen to be irreversible,
// what it would destroy is saved, or a person is asked. It reads a call, names the paths to save,
// and then holds the call against what has been saved. It runs nothing, and grants nothing.
package guard

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/shellcmd"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// Guard judges the calls in one project.
type Guard struct {
	// Root is the project's directory, and Home the user's. Neither passes through a symlink.
	Root string
	Home string
	// Own holds the paths without which nothing could be undone.
	Own   []string
	Table Table
	Env   func(name string) (string, bool)
	// Recorded reports a worktree that has a history of its own.
	Recorded func(dir string) bool
	// PowerShell says that commands are in its syntax, and not in bash's.
	PowerShell bool
}

// Case is one call, before its paths have been saved.
type Case struct {
	// Watch holds the paths outside the project that are to be saved.
	Watch []string
	// Unread is why a part of the command was not understood, or nil.
	Unread error

	guard     Guard
	verdict   Verdict
	allowance workspace.Allowance
	// atRisk holds the targets of which a copy is needed.
	atRisk []shellcmd.Target
}

// Verdict is what the guard makes of a call.
type Verdict struct {
	// Reasons say why a person is asked, as in: it deletes ~/videos, and it is too large to save.
	Reasons []string
	// Forbidden says that nobody is asked, since the call would answer for them.
	Forbidden bool
	// Contained says that the call plainly changes nothing but what is saved.
	Contained bool
}

// maxReasons is how many reasons are given.
const maxReasons = 5

// Command opens the case of a shell command that would run in a directory.
func (g Guard) Command(command, dir string) *Case {
	c := &Case{guard: g}
	reading, err := shellcmd.Read(command, shellcmd.Setting{Dir: dir, Env: g.Env, PowerShell: g.PowerShell})
	c.Unread = err
	c.verdict.Contained = !reading.Opaque
	for _, call := range reading.Calls {
		if strings.HasPrefix(call.Program, "unstitch") && slices.Contains(call.Args, "approve") {
			c.verdict.Forbidden = true
			c.ask("only a person can approve a command")
		}
		if r, found := g.Table.match(call); found {
			c.ask("%s (rule %s)", r.why, r.name)
		}
	}
	for _, program := range reading.Unknown {
		c.ask("%s is given a path that cannot be worked out beforehand", program)
	}
	for _, target := range reading.Targets {
		c.add(target)
	}
	return c
}

// Edit opens the case of a tool that writes some files, which are named by absolute paths.
func (g Guard) Edit(paths []string) *Case {
	c := &Case{guard: g, verdict: Verdict{Contained: true}}
	for _, name := range paths {
		c.add(shellcmd.Target{Path: name, Harm: shellcmd.Overwrite})
	}
	return c
}

func (c *Case) ask(format string, args ...any) {
	c.verdict.Contained = false
	reason := fmt.Sprintf(format, args...)
	if len(c.verdict.Reasons) < maxReasons && !slices.Contains(c.verdict.Reasons, reason) {
		c.verdict.Reasons = append(c.verdict.Reasons, reason)
	}
}

// add files a target by where it lies.
func (c *Case) add(t shellcmd.Target) {
	g := c.guard
	t.Path = landing(t)
	info, err := os.Lstat(t.Path)
	exists := err == nil
	harmless := t.Harm == shellcmd.Add || t.Harm == shellcmd.Copy
	switch {
	case t.Harm == shellcmd.Copy && (!exists || info.IsDir() || g.touchesOwn(t, exists)):
		// Any other source is saved, so that its copy is known to be private too.
	case g.touchesOwn(t, exists):
		c.ask("it %s %s, which holds unstitch's own history or rules", verb(t), g.shown(t.Path))
	case exists && !harmless && isGitsOwn(t.Path) && !g.isTemporary(t.Path):
		c.ask("it %s %s, which undo does not put back", verb(t), g.shown(t.Path))
	case workspace.Within(t.Path, g.Root):
		if exists && !harmless && t.Harm != shellcmd.Checkout {
			c.atRisk = append(c.atRisk, t)
		}
	case exists && info.Mode()&(os.ModeDevice|os.ModeNamedPipe|os.ModeSocket) != 0 || g.isTemporary(t.Path):
		// Nothing there is worth saving.
	case harmless && exists && info.IsDir():
		c.verdict.Contained = false
	default:
		c.watch(t, exists && !harmless)
	}
}

// landing returns the path that is changed. A write goes through a symlink, and a removal does not.
func landing(t shellcmd.Target) string {
	if t.Harm != shellcmd.Remove || strings.HasSuffix(t.Path, string(filepath.Separator)) {
		return workspace.RealPath(filepath.Clean(t.Path))
	}
	return filepath.Join(workspace.RealPath(filepath.Dir(t.Path)), filepath.Base(t.Path))
}

// watch has a path outside the project saved, if it can be. Precious says that it would be lost otherwise.
func (c *Case) watch(t shellcmd.Target, precious bool) {
	var err error
	if !slices.Contains(c.Watch, t.Path) {
		err = c.take(t.Path)
	}
	switch {
	case err != nil && precious:
		c.ask("it %s %s, and %v", verb(t), c.guard.shown(t.Path), err)
	case err != nil:
		c.verdict.Contained = false
	case precious:
		c.atRisk = append(c.atRisk, t)
	}
	if precious && workspace.Within(c.guard.Root, t.Path) {
		t.Path = c.guard.Root
		c.atRisk = append(c.atRisk, t)
	}
}

// maxWatched is how many paths one call can have saved.
const maxWatched = 2000

func (c *Case) take(name string) error {
	if len(c.Watch) == maxWatched || name == filepath.Dir(name) {
		return workspace.ErrTooLarge
	}
	err := c.allowance.Take(name, c.guard.Root)
	if err == nil {
		c.Watch = append(c.Watch, name)
	}
	return err
}

// Decide holds the call against what has been saved. With nil it goes by the call alone.
func (c *Case) Decide(saved workspace.Index) Verdict {
	if saved == nil {
		c.verdict.Contained = false
		return c.verdict
	}
	for _, t := range c.atRisk {
		name := t.Path
		if workspace.Within(name, c.guard.Root) {
			name, _ = filepath.Rel(c.guard.Root, name) // Both are absolute.
		}
		for _, gap := range saved.Gaps(filepath.ToSlash(name)) {
			if !c.guard.spares(t, gap) && mayFit(t.Named, gap.Path) {
				c.ask("it %s %s, of which there is no copy: %s", verb(t), c.guard.shown(gap.Path), gap.Why)
			}
		}
	}
	return c.verdict
}

// spares reports whether a path that has no copy outlasts what is done to a target.
func (g Guard) spares(t shellcmd.Target, gap workspace.Gap) bool {
	if !gap.Worktree {
		return gap.Linked && t.Harm != shellcmd.Overwrite
	}
	dir := gap.Path
	if !workspace.IsOutside(dir) {
		dir = filepath.Join(g.Root, dir)
	}
	// A pattern most often comes from git clean or git checkout, which leave other checkouts alone.
	return t.Named != "" || t.Harm == shellcmd.Checkout || g.Recorded(dir)
}

// mayFit reports whether a path, or a directory above it, has a name that fits a pattern.
func mayFit(named, name string) bool {
	return named == "" || slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		fits, err := path.Match(named, part)
		return fits || err != nil
	})
}

func verb(t shellcmd.Target) string {
	switch {
	case t.Named != "" || t.Harm == shellcmd.Checkout:
		return "may destroy files in"
	case t.Harm == shellcmd.Remove:
		return "deletes or replaces"
	}
	return "writes to"
}

// shown returns a path as people write it.
func (g Guard) shown(name string) string {
	const longest = 200
	if rest, err := filepath.Rel(g.Home, name); err == nil && filepath.IsLocal(rest) {
		name = filepath.Join("~", rest)
	}
	return printable.Line(printable.Path(filepath.ToSlash(name)), longest)
}
