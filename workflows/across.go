package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

// changeThreads applies an operation to an agent's threads, a batch at a time, and shows how
// far it has got. Each thread changes whole, under a hold of its own.
func (r *rewind) changeThreads(ctx workflow.Context, progress wire.Progress) error {
	for !progress.Done {
		counts := fmt.Sprintf("%d of %d threads", progress.Seen, progress.Seen+progress.Left)
		workflow.SetCurrentDetails(ctx, fmt.Sprintf("**In progress:** %s looked at, %d changed, %d failed.", counts, progress.Changed, progress.Failed.Total))
		var next wire.Progress
		in := wire.AcrossInput{RewindInput: r.RewindInput, Progress: progress}
		if err := start(ctx, wire.AcrossActivity, "after "+counts, r.request.Wait, in).Get(ctx, &next); err != nil {
			return err
		}
		progress = next
	}
	r.outcome.Summary = fmt.Sprintf("applied across threads: %d changed, %d failed", progress.Changed, progress.Failed.Total)
	for _, failed := range progress.Failed.Items {
		r.outcome.Warnings = append(r.outcome.Warnings, fmt.Sprintf("%s was not changed (%s).", failed.Name, failed.Code))
	}
	return nil
}
