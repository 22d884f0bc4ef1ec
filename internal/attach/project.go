package attach

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guard"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Project is an attached project whose journal is open. A host may have it open too.
type Project struct {
	*Place
	core  *undo.Core
	turns turn.Recorder
}

// Open opens the project's journal, and makes its data directory if there is none.
func (p *Place) Open(ctx context.Context) (*Project, error) {
	data, err := datadir.Make(p.Data)
	if err != nil {
		return nil, err
	}
	where, err := dsn.Parse("sqlite", data)
	if err != nil {
		return nil, err
	}
	core, err := undo.Open(ctx, &where, undo.Config{DataDir: data})
	if err != nil {
		return nil, err
	}
	core.Store.KeepContentIn(filepath.Join(data, "content"))
	project := &Project{Place: p, core: core, turns: turn.Recorder{Core: core}}
	if err := project.settle(ctx); err != nil {
		return nil, errors.Join(err, project.Close())
	}
	return project, nil
}

// settle notes where the project is now. The place is saved last, so a move that was only half
// noted is found again.
func (p *Project) settle(ctx context.Context) error {
	if p.moved {
		agents, err := p.turns.Core.AttachedAgents(ctx)
		for _, agent := range agents {
			err = errors.Join(err, p.turns.Attach(ctx, agent, p.Root))
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(p.identify(), p.save()); err != nil {
		return err
	}
	p.moved = false
	return nil
}

// Close closes the journal.
func (p *Project) Close() error { return errors.Join(p.core.Close(), p.core.Store.Close()) }

// Attach makes a program's agent, saves the project as it is, and applies the bounds. Progress
// is told how many files have been saved, every few thousand.
func (p *Project) Attach(ctx context.Context, agent string, progress func(files int)) error {
	if err := p.turns.Attach(ctx, agent, p.Root); err != nil {
		return err
	}
	if err := p.turns.Baseline(ctx, agent, progress); err != nil {
		return err
	}
	a := p.Programs[agent]
	a.Detached = time.Time{}
	p.Programs[agent] = a
	return errors.Join(p.save(), p.trim(ctx))
}

// observe journals a report, and makes its agent if there is none.
func (p *Project) observe(ctx context.Context, r turn.Report) (notice string, err error) {
	agents, err := p.turns.Core.AttachedAgents(ctx)
	if err == nil && !slices.Contains(agents, r.Agent) {
		err = p.turns.Attach(ctx, r.Agent, p.Root)
	}
	if err != nil {
		return "", err
	}
	r.Elsewhere = p.lookAtDatabase(ctx, r)
	return p.turns.Observe(ctx, r)
}

// trimmedFile's time is when the bounds were last applied.
const trimmedFile = "trimmed"

// trimIfDue applies the bounds if the history is too large, or may have grown too old.
func (p *Project) trimIfDue(ctx context.Context) error {
	last, err := os.Stat(p.path(trimmedFile))
	if err != nil || time.Since(last.ModTime()).Abs() > min(time.Hour, p.MaxAge/10) {
		return p.trim(ctx)
	}
	exceeds, err := p.turns.HistoryExceeds(ctx, p.MaxBytes)
	if err != nil || !exceeds {
		return err
	}
	return p.trim(ctx)
}

func (p *Project) trim(ctx context.Context) error {
	if err := p.turns.Trim(ctx, p.MaxAge, p.MaxBytes); err != nil {
		return err
	}
	return replaceFile(p.path(trimmedFile), nil, 0o600)
}

// Status is an attached project as it stands.
type Status struct {
	Root     string          `json:"root"`
	Data     string          `json:"data"`
	Programs []ProgramStatus `json:"programs"`
	// MissedTurns is [Place.MissedTurns].
	MissedTurns []string `json:"missed_turns,omitempty"`
	// RulesProblem is why the user's rules for the guard are not in use, if so.
	RulesProblem string `json:"rules_problem,omitempty"`
	// DiskFull says that nothing more is saved, since the disk is nearly full.
	DiskFull bool `json:"disk_full,omitempty"`
	// DiskBytes is the size of the data directory, and HistoryBytes the part that MaxBytes bounds.
	DiskBytes     int64   `json:"disk_bytes"`
	HistoryBytes  int64   `json:"history_bytes"`
	MaxBytes      int64   `json:"max_bytes"`
	MaxAgeSeconds float64 `json:"max_age_seconds"`
}

// ProgramStatus says whether a program's hooks are arriving.
type ProgramStatus struct {
	Name string `json:"name"`
	// Installed says that its hooks are in place, and act here. Otherwise Missing says why not.
	Installed bool   `json:"installed"`
	Missing   string `json:"missing,omitempty"`
	// Guard says that its calls are guarded. Sandbox is as [Program.Sandbox] has it.
	Guard   bool   `json:"guard"`
	Sandbox string `json:"sandbox,omitempty"`
	// LastHook is when one last arrived, in the thread Thread.
	LastHook time.Time `json:"last_hook,omitzero"`
	Thread   string    `json:"thread,omitempty"`
	// Problem is the newest gap in that thread's last turn.
	Problem string `json:"problem,omitempty"`
}

// Status returns the project's status.
func (p *Project) Status(ctx context.Context) (s Status, err error) {
	s = Status{Root: p.Root, Data: p.Data, Programs: []ProgramStatus{}, MaxBytes: p.MaxBytes, MaxAgeSeconds: p.MaxAge.Seconds()}
	if s.HistoryBytes, err = p.turns.HistorySize(ctx); err != nil {
		return s, err
	}
	s.DiskBytes = p.diskBytes()
	s.DiskFull = p.core.Files.Room(0).DiskFull
	s.MissedTurns = p.MissedTurns()
	if _, err := guard.LoadTable(RulesFile()); err != nil {
		s.RulesProblem = fault.Explain(err)
	}
	agents, err := p.turns.Core.AttachedAgents(ctx)
	for i := 0; i < len(agents) && err == nil; i++ {
		status := ProgramStatus{Name: agents[i]}
		err = p.readThreads(ctx, agents[i], func(threads []*journal.Snapshot) {
			if len(threads) > 0 {
				last := threads[0]
				status.LastHook, status.Thread, status.Problem = last.P.Attached.Heard, last.P.Title(), lastMissed(last)
			}
		})
		if program, unknown := ProgramNamed(agents[i]); unknown == nil {
			status.Missing = p.missingHooks(program)
			status.Installed = status.Missing == ""
			a, _ := p.attachment(program.Name)
			status.Guard = status.Installed && !a.NoGuard
			status.Sandbox = program.Sandbox(p.Place)
		}
		s.Programs = append(s.Programs, status)
	}
	return s, err
}

// Coverage returns what is saved of the project, and what is not.
func (p *Project) Coverage(ctx context.Context) (workspace.Coverage, error) {
	return p.turns.Coverage(ctx)
}
