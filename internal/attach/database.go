package attach

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/unstitch-dev/unstitch/internal/devdb"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
	"github.com/unstitch-dev/unstitch/journal"
)

// dumpPatience is how long a hook gives a dump.
const dumpPatience = 15 * time.Second

func (p *Place) dumps() devdb.Store {
	return devdb.Store{Dir: p.path("database"), MaxBytes: p.MaxBytes, MaxAge: p.MaxAge}
}

// CoverDatabase has a development database dumped around commands from now on, and returns its name.
func (p *Project) CoverDatabase(ctx context.Context, address string) (string, error) {
	if parsed, err := url.Parse(address); err == nil && p.holds(p.Data) {
		if _, has := parsed.User.Password(); has || parsed.Query().Has("password") {
			return "", fault.New(fault.InvalidField, "the password would be stored in %s, inside the project", p.Data).
				WithHint("Leave it out of the URL, and put it in ~/.pgpass.")
		}
	}
	return p.dumps().Cover(ctx, address)
}

// lookAtDatabase returns what has changed in the covered database, if a report is one at which to look.
func (p *Project) lookAtDatabase(ctx context.Context, r turn.Report) []tree.Unsaved {
	at := devdb.Between
	switch inCall := r.Moment == turn.CallBegan || r.Moment == turn.CallEnded; {
	case !p.dumps().Covers() || inCall && !r.Call.Unseen:
		return nil
	case r.Moment == turn.CallBegan:
		at = devdb.BeforeCommand
	case inCall:
		at = devdb.AfterCommand
	}
	if r.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, dumpPatience)
		defer cancel()
	}
	// A dump that failed matters only if the database then changes, and that change says so.
	change, _ := p.dumps().Look(ctx, at)
	if change == nil {
		return nil
	}
	return []tree.Unsaved{*change}
}

// PrepareRestore finds the dump from before a turn.
func (p *Project) PrepareRestore(ctx context.Context, target string) (devdb.Restoration, error) {
	agents, err := p.turns.Core.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return devdb.Restoration{}, cmp.Or[error](err, fault.New(fault.NotFound, "nothing is recorded here"))
	}
	dump, err := undo.Read(ctx, p.core, agents[0], func(tx *journal.Snapshot) (string, error) { return rewind.DumpBefore(tx, target) })
	if err != nil {
		return devdb.Restoration{}, err
	}
	return p.dumps().Prepare(ctx, dump)
}

// Restore puts a dump back as a turn of its own, so that what it replaces can be restored in turn.
func (p *Project) Restore(ctx context.Context, target string, r devdb.Restoration) (number int64, err error) {
	var failure error
	recorded, err := p.Record(ctx, "unstitch database restore "+target, nil, func() error {
		failure = r.Apply(ctx)
		return failure
	})
	return recorded.Turn, cmp.Or(failure, err)
}
