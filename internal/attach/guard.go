package attach

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/guard"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// RulesFile returns where the user can add to the guard's table, or allow a row of it.
func RulesFile() string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		home, _ := os.UserHomeDir() // Without one there is no such file.
		dir = filepath.Join(home, ".config")
	}
	return filepath.Join(dir, "unstitch", "guard.yaml")
}

// guarded is a call on which the guard has a say.
type guarded struct {
	*guard.Case
	program Program
	// asked is what a person would approve.
	asked Ask
	// gap is what went wrong in the guard itself, if anything.
	gap error

	// A hook that has given up on its journal may decide while that work goes on.
	once     sync.Once
	decision turn.Decision
	answer   permission
}

// permission is what a program is told of a call. It is never "allow", so its own rules always apply.
type permission struct {
	decision string
	reason   string
}

// The decisions.
const (
	askPerson = "ask"
	deny      = "deny"
)

// guardFor returns nil for an event that is not the beginning of a guarded call.
func (p Program) guardFor(place *Place, e event, report turn.Report) (g *guarded) {
	a, _ := place.attachment(p.Name)
	if a.NoGuard || !report.Call.Writes || report.Moment != turn.CallBegan {
		return nil
	}
	input := p.input(e)
	dir := cmp.Or(e.Dir, place.Root)
	if named := cmp.Or(input.WorkDir, input.DirPath); filepath.IsAbs(named) {
		dir = named
	} else {
		dir = filepath.Join(dir, named)
	}
	g = &guarded{program: p, asked: Ask{Program: p.Name, Data: place.Data, Dir: dir, Command: input.Command}}
	judge := place.guard()
	switch {
	case !report.Call.Unseen:
		paths := absolutePaths(place.Root, report.Call.Paths)
		g.asked.Command = e.Tool + " " + strings.Join(paths, " ")
		g.Case = judge.Edit(paths)
	case input.Command != "":
		judge.Table, g.gap = guard.LoadTable(RulesFile())
		judge.PowerShell = p.usesPowerShell(e.Tool)
		g.Case = judge.Command(input.Command, dir)
	default:
		return nil
	}
	if g.Unread != nil {
		g.gap = errors.Join(g.gap, fmt.Errorf("a command was not read to its end, since %w", g.Unread))
	}
	return g
}

func absolutePaths(root string, paths []string) (all []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		all = append(all, path)
	}
	return all
}

func (p *Place) guard() guard.Guard {
	home, _ := os.UserHomeDir() // Without one, no path is in it.
	own := []string{p.Data, RulesFile()}
	if s, err := userState(); err == nil {
		own = append(own, string(s))
	}
	for i := range own {
		own[i], _ = realDir(own[i])
	}
	return guard.Guard{Root: p.Root, Home: workspace.RealPath(home), Own: own, Env: os.LookupEnv, Recorded: isRecorded}
}

func isRecorded(dir string) bool {
	place, _ := findIndexed(dir) // One that cannot be read is no help.
	return place != nil && place.stored != "" && sameFile(place.Root, dir)
}

// Watch is for [turn.Guard].
func (g *guarded) Watch() []string { return g.Case.Watch }

// Decide is for [turn.Guard]. Only its first call counts.
func (g *guarded) Decide(saved workspace.Index) turn.Decision {
	g.once.Do(func() { g.decision = g.settle(g.Case.Decide(saved)) })
	return g.decision
}

// settle works out what the program is told.
func (g *guarded) settle(verdict guard.Verdict) turn.Decision {
	decision := turn.Decision{Leaves: strings.Join(verdict.Reasons, "; "), Contained: verdict.Contained}
	if len(verdict.Reasons) == 0 {
		return decision
	}
	reason := record.GuardSays + decision.Leaves + "."
	switch {
	case verdict.Forbidden:
		g.answer = permission{deny, reason}
	case g.program.asks:
		g.answer = permission{askPerson, reason}
	case !g.asked.takeApproval():
		g.asked.Reason = decision.Leaves
		g.gap = errors.Join(g.gap, g.asked.save())
		g.answer = permission{deny, fmt.Sprintf("%s Do not work around this. Tell the user, who can let it run once with `unstitch approve %s` "+
			"in their own terminal. Then make the very same call again.", reason, g.asked.ID())}
	}
	if g.answer.decision == deny {
		decision.Refusal = g.answer.reason
	}
	return decision
}

// outcome returns what the program is told, and what went wrong in the guard. A journal that fails
// does not switch the table off.
func (g *guarded) outcome() (told permission, gap error) {
	g.Decide(nil)
	return g.answer, g.gap
}
