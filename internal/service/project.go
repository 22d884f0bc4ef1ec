package service

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Project stands for all the sessions of an attached project, in place of a process's name. Plan,
// Apply, Operation, Status, Timeline, Steps, Runs, Run, Search and Blame take it, and a run's number is then its turn's.
const Project = "."

// projectAgent returns a process through which the project's journal can be reached.
func (s *Service) projectAgent(ctx context.Context) (string, error) {
	agents, err := s.core.AttachedAgents(ctx)
	if err != nil {
		return "", err
	}
	if len(agents) == 0 {
		return "", fault.New(fault.ProcessNotFound, "this journal is not an attached project's")
	}
	return agents[0], nil
}

// aim returns the process that is asked for an operation, and the request as it takes it.
func (s *Service) aim(ctx context.Context, name string, req wire.Request) (string, wire.Request, error) {
	if name != Project {
		return name, req, nil
	}
	req.Project = true
	// A project's operation covers all of its threads as it is.
	req.Threads = ""
	agent, err := s.projectAgent(ctx)
	return agent, req, err
}

func readProject[T any](ctx context.Context, s *Service, fn func(*journal.Snapshot) (T, error)) (none T, err error) {
	agent, err := s.projectAgent(ctx)
	if err != nil {
		return none, err
	}
	return read(ctx, s, agent, fn)
}

func (s *Service) projectRuns(ctx context.Context, before int64, limit int) ([]Run, error) {
	return readProject(ctx, s, func(tx *journal.Snapshot) ([]Run, error) {
		runs := []Run{}
		for turn := range tx.Turns(before) {
			if runs = append(runs, turn.Describe()); len(runs) == limit {
				break
			}
		}
		slices.Reverse(runs)
		return runs, nil
	})
}

func (s *Service) projectRun(ctx context.Context, number int64, q RunQuery) (RunDetail, error) {
	return readProject(ctx, s, func(tx *journal.Snapshot) (RunDetail, error) {
		if _, _, err := rewind.ProjectTarget(tx, fmt.Sprintf("run:%d", number)); err != nil {
			return RunDetail{}, err
		}
		turn, _ := tx.Turn(number)
		return s.detail(turn.Session, turn.Describe(), turn.Runs, q), nil
	})
}

// searchProject orders matches by time, which is also their cursor.
func (s *Service) searchProject(ctx context.Context, q SearchQuery) ([]Match, error) {
	return readProject(ctx, s, func(tx *journal.Snapshot) ([]Match, error) {
		limit := page(q.Limit)
		matches := []Match{}
		for _, session := range tx.Sessions(time.Time{}) {
			upTo := session.P.Head
			if next, ok := session.FindTime(time.UnixMicro(q.Before)); ok && q.Before != 0 {
				upTo = next.Seq - 1
			}
			for _, e := range session.SearchUpTo(upTo, q.Text, q.IncludeUndone, limit) {
				match := Match{Entry: e, Text: session.Searchable(e), Thread: session.P.Title(), Cursor: e.Timestamp.UnixMicro()}
				match.Run = turnOf(session, e)
				matches = append(matches, match)
			}
		}
		slices.SortStableFunc(matches, func(a, b Match) int { return a.Timestamp.Compare(b.Timestamp) })
		return matches[max(0, len(matches)-limit):], nil
	})
}

// turnOf returns the number in the project of the turn that an entry belongs to, or zero.
func turnOf(session *journal.Snapshot, e Entry) int64 {
	run, _ := session.Run(e.Run)
	return run.Turn
}

func (s *Service) blameInProject(ctx context.Context, name string) (Blame, error) {
	return readProject(ctx, s, func(tx *journal.Snapshot) (Blame, error) {
		b := Blame{Kind: "file", Name: path.Clean(name)}
		for _, session := range tx.Sessions(time.Time{}) {
			e, written := session.FileAuthor(b.Name)
			if !written || b.Entry != nil && e.Timestamp.Before(b.Entry.Timestamp) {
				continue
			}
			b = Blame{Kind: b.Kind, Name: b.Name, Entry: new(session.Shown(e))}
			if turn, ok := tx.Turn(turnOf(session, e)); ok {
				b.Run = new(turn.Describe())
			}
			if b.Run != nil && e.Seq >= session.P.Horizon {
				b.Revert = fmt.Sprintf("run:%d", b.Run.Number)
			}
		}
		if b.Entry == nil {
			return b, fault.New(fault.NotFound, "no turn that stands has changed %.200q", name).
				WithHint("List all its versions with: unstitch history PATH")
		}
		return b, nil
	})
}

func (s *Service) projectStatus(ctx context.Context) (Status, error) {
	return readProject(ctx, s, func(tx *journal.Snapshot) (Status, error) {
		return Status{Name: Project, State: record.Running, Attached: true, Runs: tx.LastTurn(), Workspace: s.status(tx).Workspace}, nil
	})
}

// projectTimeline orders turns and operations by time, which is also their cursor.
func (s *Service) projectTimeline(ctx context.Context, before int64, limit int) ([]Step, error) {
	return readProject(ctx, s, func(tx *journal.Snapshot) (steps []Step, _ error) {
		for _, session := range tx.Sessions(time.Time{}) {
			if len(steps) >= limit && session.P.Clock < steps[limit-1].Cursor {
				break
			}
			upTo := int64(journal.End)
			if next, ok := session.FindTime(time.UnixMicro(before)); ok && before != 0 {
				upTo = next.Seq
			}
			for _, step := range s.asSteps(session, session.Milestones(upTo, limit)) {
				listed := slices.ContainsFunc(steps, func(other Step) bool { return other.ID == step.ID })
				if step, shown := inProject(session, step); shown && !listed {
					steps = append(steps, step)
				}
			}
			slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(b.Cursor, a.Cursor) })
		}
		return steps[:min(len(steps), limit)], nil
	})
}

// inProject gives a step of a session's timeline the project's numbers. The project shows only the
// first run of each turn, and operations.
func inProject(session *journal.Snapshot, step Step) (_ Step, shown bool) {
	step.Cursor = step.Timestamp.UnixMicro()
	if step.Target != nil {
		step.Target.Run = turnOf(session, *step.Target)
	}
	if step.Opened == nil {
		return step, step.Type == record.TypeRewind.String()
	}
	turn, ok := session.Turn(step.Opened.Turn)
	if !ok || turn.Runs[0].Number != step.Run {
		return step, false
	}
	step.Opened = new(turn.Describe())
	return step, true
}

func (s *Service) projectSteps(ctx context.Context, number, after int64, limit int) (run Run, steps []Step, err error) {
	steps, err = readProject(ctx, s, func(tx *journal.Snapshot) ([]Step, error) {
		if _, _, err := rewind.ProjectTarget(tx, fmt.Sprintf("run:%d", number)); err != nil {
			return nil, err
		}
		turn, _ := tx.Turn(number)
		run = turn.Describe()
		var entries []Entry
		for _, part := range turn.Runs {
			entries = append(entries, turn.Session.Steps(part, after, limit)...)
		}
		return s.asSteps(turn.Session, entries[:min(len(entries), limit)]), nil
	})
	return run, steps, err
}
