package turn

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// The attached programs of a journal share one workspace and one index of it. So a scan for
// one of them finds the changes of all, and each change goes to a call that was in flight.

// recentThreads is how many threads of each program are asked for calls in flight.
const recentThreads = 32

// AttachedThreads returns the newest threads of each agent, the one that reported last first.
func AttachedThreads(tx *journal.Snapshot, agents []string, limit int) (threads []*journal.Snapshot) {
	for _, name := range agents {
		agent, ok := tx.Join(name)
		if !ok {
			continue
		}
		for _, name := range agent.Threads(journal.AllThreads, journal.End, limit) {
			if thread, ok := tx.Join(name); ok && thread.P.Attached != nil {
				threads = append(threads, thread)
			}
		}
	}
	slices.SortFunc(threads, func(a, b *journal.Snapshot) int { return b.P.Attached.Heard.Compare(a.P.Attached.Heard) })
	return threads
}

// scanRequest is a scan of the attached programs' workspace.
type scanRequest struct {
	agent string
	// moment is zero unless a report asks for it.
	moment Moment
	// ending is the call that has just ended, or nil.
	ending   *ending
	confirm  bool
	patience time.Duration
	progress func(files int)
	// watch holds paths outside the project, and scanned is told what is saved before the commit.
	watch   []string
	scanned func(workspace.Index)
	// elsewhere is as in [Report].
	elsewhere []tree.Unsaved
}

// ending is a call whose end is being reported.
type ending struct {
	thread string
	call   ReportedCall
}

// finding is a scan that is still to be committed.
type finding struct {
	*placing.Scan
	req    scanRequest
	agents []string
}

func (f *finding) isEmpty() bool { return f == nil || len(f.Changes)+len(f.Unsaved) == 0 }

// scan scans the workspace, and runs commit in a transaction of the request's agent before
// anyone else can scan.
func (rec Recorder) scan(ctx context.Context, req scanRequest, commit func(*journal.Tx, *finding) error) error {
	w, unlock, err := rec.lockWorkspace(ctx, req.agent)
	if err != nil {
		return err
	}
	defer unlock()
	found := &finding{req: req}
	if found.agents, err = rec.Core.AttachedAgents(ctx); err != nil {
		return err
	}
	asked, err := undo.Read(ctx, rec.Core, req.agent, func(tx *journal.Snapshot) (placing.ScanRequest, error) { return found.request(tx), nil })
	if err != nil {
		return err
	}
	if w == nil && !asked.InCall {
		// The project may only have been moved, so all that is saved of it stays.
		return rec.Core.Store.Write(ctx, req.agent, func(tx *journal.Tx) error { return commit(tx, nil) })
	}
	if found.Scan, err = rec.Core.Files.Scan(ctx, w, asked); err != nil {
		return err
	}
	found.Unsaved = slices.Concat(req.elsewhere, found.Unsaved)
	if req.scanned != nil {
		req.scanned(found.Index)
	}
	if err := rec.dropPlaced(ctx, found); err != nil {
		return err
	}
	err = found.InBatches(ctx, func(tx *journal.Tx, site tree.Site, changes []tree.Change) { found.attribute(tx, site, changes, nil) })
	if err != nil {
		return err
	}
	return rec.Core.Store.Write(ctx, req.agent, func(tx *journal.Tx) error { return commit(tx, found) })
}

// lockWorkspace opens an agent's workspace for the caller alone. It is nil if it has been removed.
func (rec Recorder) lockWorkspace(ctx context.Context, agent string) (w *workspace.Workspace, release func(), err error) {
	d, err := undo.Read(ctx, rec.Core, agent, func(tx *journal.Snapshot) (*manifest.Deployment, error) { return tx.Deployment(tx.P.Deployment) })
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(d.Manifest.Workspace.Path); errors.Is(err, fs.ErrNotExist) {
		return nil, func() {}, nil
	}
	w, err = rec.Core.Files.Workspace(d)
	if err != nil {
		return nil, nil, err
	}
	unlock, err := rec.Core.Files.Lock(ctx, w)
	if err != nil {
		return nil, nil, errors.Join(err, w.Close())
	}
	return w, func() {
		unlock()
		_ = w.Close() // It was only read.
	}, nil
}

func (f *finding) request(tx *journal.Snapshot) placing.ScanRequest {
	calls := claims(tx, f.agents)
	asked := placing.ScanRequest{
		Process:    f.req.agent,
		IndexOwner: undo.ProjectIndexOwner(tx, f.agents),
		InCall:     f.req.ending != nil || len(calls) > 0,
		Progress:   f.req.progress,
		Patience:   f.req.patience,
		Confirm:    f.req.confirm,
		Watch:      f.req.watch,
	}
	for _, call := range calls {
		if asked.Since.IsZero() || call.Began.Before(asked.Since) {
			asked.Since = call.Began
		}
	}
	asked.BetweenTurns = f.req.confirm || slices.Contains([]Moment{Prompted, Replied, Failed, Left}, f.req.moment)
	return asked
}

// dropPlaced takes out of a finding what operations have put in place since the last scan, as
// when the agent itself runs an undo. That is no call's doing.
func (rec Recorder) dropPlaced(ctx context.Context, f *finding) error {
	if len(f.Changes) == 0 {
		return nil
	}
	return rec.Core.Store.Read(ctx, f.req.agent, func(tx *journal.Tx) error {
		placed := map[string]tree.Version{}
		for _, e := range placedSince(tx.Snapshot, f.LastScan()) {
			change := journal.Data[record.FileChange](tx, e)
			placed[change.Path] = change.After
		}
		for i, c := range f.Changes {
			after, wasPlaced := placed[c.Path]
			if _, isGitState := tree.RepositoryOf(c.Path); wasPlaced && isGitState {
				after = c.After
			}
			if wasPlaced {
				f.Changes[i].Before = after
			}
		}
		f.Changes = slices.DeleteFunc(f.Changes, func(c tree.Change) bool { return c.Before == c.After })
		return nil
	})
}

// placedSince returns the changes that operations have made since some time, oldest first.
func placedSince(tx *journal.Snapshot, since time.Time) (entries []journal.Entry) {
	for _, session := range tx.Sessions(since) {
		first, _ := session.FindTime(since)
		for _, e := range session.Within(span.Of(first.Seq, session.P.Head), record.TypeFileChange) {
			if e.Run == 0 {
				entries = append(entries, e)
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b journal.Entry) int { return a.Timestamp.Compare(b.Timestamp) })
	return entries
}

// Baseline saves the workspace as it is now, however long that takes. It is for a person to ask
// for, since it lets the rules take away what was saved before.
func (rec Recorder) Baseline(ctx context.Context, agent string, progress func(files int)) error {
	return rec.scan(ctx, scanRequest{agent: agent, confirm: true, progress: progress}, journalAll)
}

func journalAll(tx *journal.Tx, found *finding) error { return found.journal(tx) }

// Coverage returns what is saved of the workspace.
func (rec Recorder) Coverage(ctx context.Context) (workspace.Coverage, error) {
	agents, err := rec.Core.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return workspace.Coverage{}, err
	}
	return undo.Read(ctx, rec.Core, agents[0], func(tx *journal.Snapshot) (workspace.Coverage, error) {
		owner, _ := tx.Join(undo.ProjectIndexOwner(tx, agents))
		return workspace.Index(owner.ScanIndex()).Coverage(), nil
	})
}

// Saved returns a path as the last scan found it, and whether it is private.
func Saved(tx *journal.Snapshot, agents []string, path string) (version tree.Version, private bool) {
	owner, ok := tx.Join(undo.ProjectIndexOwner(tx, agents))
	if !ok {
		return tree.Version{}, false
	}
	return workspace.Index(owner.ScanIndex()).Lookup(path)
}
