package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// retry is one run that is asked for again, and what came of that.
type retry struct {
	Name    string       `json:"name"`
	Target  string       `json:"target"`
	EventID string       `json:"event_id,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
}

func (a *app) retryCommand() *cobra.Command {
	var actor string
	var since moment
	var allThreads bool
	cmd := &cobra.Command{
		Use:   "retry NAME [run:N...]",
		Short: "Queue the events of failed runs again",
		Long: `Queue the events of failed runs again. A run is retried once, however often it is asked
for. One that is refused does not keep the others from being queued.`,
		Example: `  unstitch retry pricing run:7 run:9
  unstitch retry support --since 2h`,
		Args: takes(1, many),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) (err error) {
			name, from := args[0], time.Time(since)
			var retries []retry
			for _, target := range args[1:] {
				retries = append(retries, retry{Name: name, Target: target})
			}
			named, timed := len(retries) > 0, !from.IsZero()
			if named == timed || named && allThreads {
				return usagef("name the runs, or else give --since")
			}
			if timed {
				if retries, err = failedSince(ctx, l, name, from, allThreads); err != nil {
					return err
				}
			}
			return a.retry(ctx, l, retries, actor)
		}),
	}
	cmd.Flags().Var(&since, "since", "every run that failed since then, and was neither interrupted nor undone")
	allThreadsFlag(cmd, &allThreads)
	actorFlag(cmd, &actor)
	return cmd
}

// failedSince returns the runs to retry, oldest first.
func failedSince(ctx context.Context, l *link, name string, since time.Time, allThreads bool) (retries []retry, err error) {
	across, err := listsThreads(ctx, l, name, 0)
	if err != nil {
		return nil, err
	}
	for before := int64(0); ; {
		page, err := l.Runs(ctx, name, service.RunsQuery{AllThreads: allThreads || across, Before: before, Limit: pageSize})
		if err != nil || len(page) == 0 {
			slices.Reverse(retries)
			return retries, err
		}
		for _, run := range slices.Backward(page) {
			if run.Timestamp.Before(since) {
				slices.Reverse(retries)
				return retries, nil
			}
			if run.Status == "failed" && run.ErrorType != record.FailureInterrupted && len(run.Undone) == 0 {
				retries = append(retries, retry{Name: record.Within(name, run.Thread), Target: fmt.Sprint("run:", run.Number)})
			}
		}
		before = cmp.Or(page[0].Cursor, page[0].Number)
	}
}

func (a *app) retry(ctx context.Context, l *link, retries []retry, actor string) (err error) {
	result := struct {
		// EventID is the first one's.
		EventID string  `json:"event_id,omitempty"`
		Retries []retry `json:"retries"`
	}{Retries: []retry{}}
	refused := 0
	for _, r := range retries {
		r.EventID, err = l.Retry(ctx, r.Name, r.Target, actor)
		if err != nil && (len(retries) == 1 || fault.Transient(err)) {
			return err
		}
		if err != nil {
			r.Error = fault.As(err)
			refused++
		}
		result.EventID, result.Retries = cmp.Or(result.EventID, r.EventID), append(result.Retries, r)
	}
	if err := a.print(result, func() { a.printRetries(result.Retries) }); err != nil || refused == 0 {
		return err
	}
	return fault.New(fault.InvalidState, "%d of the %d runs were not retried", refused, len(retries))
}

func (a *app) printRetries(retries []retry) {
	if len(retries) == 0 {
		a.out.Linef("No run has failed since then.")
	}
	for _, r := range retries {
		what := r.Target
		if record.IsThread(r.Name) {
			what += " in " + render.Whole(r.Name)
		}
		if r.Error != nil {
			a.out.Linef("Did not retry %s: %s", what, render.Whole(fault.Explain(r.Error)))
		} else {
			a.out.Linef("Queued the event of %s again, as %s.", what, render.Whole(r.EventID))
		}
	}
}
