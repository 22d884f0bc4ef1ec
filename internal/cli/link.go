package cli

import (
	"context"
	"io"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// backend is what both [service.Service] and [api.Client] can do.
type backend interface {
	Processes(ctx context.Context) ([]service.Status, error)
	Status(ctx context.Context, name string) (service.Status, error)
	Threads(ctx context.Context, name string, q service.ThreadQuery) ([]service.Status, error)
	State(ctx context.Context, name, at string) (service.State, error)
	Journal(ctx context.Context, name string, q service.JournalQuery) ([]service.Entry, error)
	Follow(ctx context.Context, name string, f service.Follower) error
	Runs(ctx context.Context, name string, q service.RunsQuery) ([]service.Run, error)
	Run(ctx context.Context, name string, number int64, q service.RunQuery) (service.RunDetail, error)
	Search(ctx context.Context, name string, q service.SearchQuery) ([]service.Match, error)
	Blame(ctx context.Context, name, keyOrPath string) (service.Blame, error)
	Usage(ctx context.Context, name string, days int) ([]service.DayUsage, error)

	Plan(ctx context.Context, name string, req wire.Request) (journal.Plan, error)
	Apply(ctx context.Context, name string, req wire.Request) (journal.Result, error)

	Suspend(ctx context.Context, name string, opts service.ControlOptions) (service.Status, error)
	Resume(ctx context.Context, name string, opts service.ControlOptions) (service.Status, error)
	Stop(ctx context.Context, name string, opts service.ControlOptions) (service.Status, error)
	Queue(ctx context.Context, name string, limit int) ([]service.Queued, error)
	Drop(ctx context.Context, name, eventID, actor string) error
	Retry(ctx context.Context, name, target, actor string) (eventID string, err error)

	Effects(ctx context.Context, name string, q service.EffectQuery) ([]service.Effect, error)
	PlanCompensation(ctx context.Context, name string, which service.Selection) (service.CompensationPlan, error)
	Compensate(ctx context.Context, name string, which service.Selection, by service.Settlement) ([]service.Effect, error)
	Resolve(ctx context.Context, name string, ids []string, by service.Settlement) ([]service.Effect, error)
	Release(ctx context.Context, name string, ids []string, by service.Settlement) ([]service.Effect, error)
	Cancel(ctx context.Context, name string, ids []string, by service.Settlement) ([]service.Effect, error)
	Allow(ctx context.Context, name string, ids []string, by service.Settlement) ([]service.Effect, error)
	ClearAlarm(ctx context.Context, name, tool string, by service.Settlement) (service.Status, error)
	Approve(ctx context.Context, name, id string, by service.Settlement) error
	Deny(ctx context.Context, name, id string, by service.Settlement) error

	Deployments(ctx context.Context, name string) ([]service.Deployment, error)
	DiffDeployment(ctx context.Context, name string, number int64) (string, error)
	Rollback(ctx context.Context, name string, number int64, actor string) (service.Status, error)
	Prune(ctx context.Context, name string, opts service.PruneOptions) (service.Pruned, error)
	Verify(ctx context.Context, name string) (journal.Report, error)
	Delete(ctx context.Context, name string, opts service.DeleteOptions) (service.Deleted, error)
	Export(ctx context.Context, name string, w io.Writer) error
	Import(ctx context.Context, r io.Reader, name string) (service.Status, error)
}

// link is a command's way to the processes. Its backend is either local or remote, and the
// other of the two is nil.
type link struct {
	backend
	local  *service.Service
	remote *api.Client
	// info goes with remote. It holds only the address and token of a host that --url names.
	info *hostfile.Info
	// absent reports that there is no journal, so an empty one stands in.
	absent bool
}

func localLink(core *undo.Core) *link {
	local := service.New(core, service.NoHost{})
	return &link{backend: local, local: local}
}

func linkTo(info hostfile.Info) *link {
	remote := api.NewClient(info.APIURL, info.Token)
	return &link{backend: remote, remote: remote, info: &info}
}

func (l *link) jobs(ctx context.Context) ([]service.Job, error) {
	if l.local != nil {
		return l.local.Jobs(), nil
	}
	return l.remote.Jobs(ctx)
}
