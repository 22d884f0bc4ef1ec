package attach

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// searchedThreads is how many threads of each program a command with no name looks through.
const searchedThreads = 200

// readThreads gives fn the newest threads of an agent, or of all for "", the one that ran last first.
func (p *Project) readThreads(ctx context.Context, agent string, fn func([]*journal.Snapshot)) error {
	agents, err := p.turns.Core.AttachedAgents(ctx)
	agents = slices.DeleteFunc(agents, func(name string) bool { return agent != "" && name != agent })
	if err != nil || len(agents) == 0 {
		return err
	}
	return p.core.Store.Read(ctx, agents[0], func(tx *journal.Tx) error {
		fn(turn.AttachedThreads(tx.Snapshot, agents, searchedThreads))
		return nil
	})
}

// CatchUp journals the hooks that were missed, and what calls in flight have changed so far.
func (p *Project) CatchUp(ctx context.Context) error {
	agents, err := p.turns.Core.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return err
	}
	if err := p.journalMissed(ctx); err != nil {
		return err
	}
	return p.turns.CatchUp(ctx)
}

// A Rank returns when a thread last did what a command is about, or the zero time.
type Rank func(*journal.Snapshot) time.Time

// Thread returns the name of the thread that ranks highest, or else of the one that ran last,
// or else "". An agent limits it to that one's.
func (p *Project) Thread(ctx context.Context, agent string, rank Rank) (name string, err error) {
	err = p.readThreads(ctx, agent, func(threads []*journal.Snapshot) {
		var best time.Time
		for i, thread := range threads {
			if at := rank(thread); i == 0 || at.After(best) {
				name, best = thread.P.Title(), at
			}
		}
	})
	return name, err
}

// Ran ranks threads by when they last reported.
func Ran(tx *journal.Snapshot) time.Time { return tx.P.Attached.Heard }

// Changed ranks threads by their last change to files that still stands.
func Changed(tx *journal.Snapshot) time.Time {
	e, _ := rewind.LastChange(tx, journal.End)
	// What a killed session changed may be found much later.
	if e.Timestamp.After(Ran(tx)) {
		return Ran(tx)
	}
	return e.Timestamp
}

// Undone ranks threads by their last operation that can be redone.
func Undone(tx *journal.Snapshot) time.Time {
	op, ok := rewind.Redoable(tx)
	if !ok {
		return time.Time{}
	}
	e, _ := tx.Entry(op.Seq)
	return e.Timestamp
}

// Wrote ranks threads by their last change to a path that still stands.
func Wrote(path string) Rank {
	return func(tx *journal.Snapshot) time.Time {
		e, _ := tx.FileAuthor(path)
		return e.Timestamp
	}
}

// Has ranks first the threads that have an entry whose id starts so.
func Has(id string) Rank {
	return func(tx *journal.Snapshot) time.Time {
		if len(tx.FindPrefix(rewind.Digits(id), 1)) == 0 {
			return time.Time{}
		}
		return Ran(tx)
	}
}

// Path returns a path as the project's journal names it. A relative one starts at the working
// directory, as git's do, or at the project's root if that directory lies outside.
func (p *Place) Path(given string) string {
	abs, err := filepath.Abs(given)
	if err != nil || given == "" || !filepath.IsAbs(given) && !p.holds(".") {
		return given
	}
	if workspace.RealPath(abs) == p.Root {
		return "."
	}
	// The last name may be a symlink, which is a file of its own.
	return path.Join(inProject(p.Root, filepath.Dir(abs)), filepath.Base(abs))
}
