package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

func (a *app) threadsCommand() *cobra.Command {
	var q service.ThreadQuery
	limit := count(50)
	cmd := &cobra.Command{
		Use:   "threads NAME",
		Short: "List an agent's threads, the most recent first",
		Long:  "List an agent's threads, the most recent first. Every command takes one as NAME/KEY.",
		Example: `  unstitch send support/c_42 "Where is my order?"
  unstitch threads support --awaiting-approval`,
		Args: takes(1, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			q.Limit = min(int(limit), pageSize)
			threads, err := l.Threads(ctx, args[0], q)
			if err != nil {
				return err
			}
			return a.print(map[string][]service.Status{"threads": threads}, func() { a.printThreads(args[0], threads, q) })
		}),
	}
	flags := cmd.Flags()
	flags.VarP(&limit, "limit", "n", "how many threads to show, up to 500")
	flags.Int64Var(&q.Before, "before", 0, "the `cursor` at which the previous page ended")
	flags.BoolVar(&q.AwaitingApproval, "awaiting-approval", false, "only threads in which a call waits for a person")
	flags.BoolVar(&q.Stuck, "stuck", false, "only threads in which a step keeps failing")
	cmd.MarkFlagsMutuallyExclusive("awaiting-approval", "stuck")
	return cmd
}

func (a *app) printThreads(agent string, threads []service.Status, q service.ThreadQuery) {
	if len(threads) == 0 {
		a.out.Linef("%s has no threads to show.", agent)
	}
	var rows [][]string
	for _, s := range threads {
		rows = append(rows, []string{render.Whole(s.Thread), s.State, render.Time(s.Active), fmt.Sprint(s.Runs), fmt.Sprint(s.Queued), fmt.Sprint(s.OpenEffects)})
	}
	a.out.Table([]string{"THREAD", "STATE", "ACTIVE", "RUNS", "QUEUED", "OPEN EFFECTS"}, rows)
	for _, s := range threads {
		a.printNeeds(s)
	}
	if len(threads) >= q.Limit {
		a.notes.Linef("For older ones, add: --before %d", threads[len(threads)-1].Cursor)
	}
}

func allThreadsFlag(cmd *cobra.Command, all *bool) {
	cmd.Flags().BoolVar(all, "all-threads", false, "the agent and all its threads")
}

// listsThreads reports whether a list that ends before something covers the threads of a name.
func listsThreads(ctx context.Context, l *link, name string, before int64) (bool, error) {
	if name == service.Project || record.IsThread(name) || service.IsOwnPosition(before) {
		return false, nil
	}
	s, err := l.Status(ctx, name)
	return s.HasThreads, err
}

// noteThreads says that what is shown of an agent is its own, since each of its threads has one too.
func (a *app) noteThreads(ctx context.Context, l *link, name, what string) {
	// The command itself reports a name that is wrong.
	if status, _ := l.Status(ctx, name); status.HasThreads {
		a.notes.Linef("Each thread has %s of its own, under %s/KEY. For the runs of all, see: %s", what, name, a.suggest("runs %s", name))
	}
}

// threadTotals adds up an agent's threads. Count, Runs and Rewinds are those of the most recent page,
// and More reports that there are older ones.
type threadTotals struct {
	Count   int64 `json:"count"`
	More    bool  `json:"more,omitempty"`
	Runs    int64 `json:"invocation_count"`
	Rewinds int64 `json:"rewind_count"`
	journal.Backlog
}

func sumThreads(ctx context.Context, l *link, agent service.Status) (sum threadTotals, err error) {
	sum.Backlog = agent.InThreads
	page, err := l.Threads(ctx, agent.Name, service.ThreadQuery{Limit: pageSize})
	for _, thread := range page {
		sum.Count++
		sum.Runs += thread.Runs
		sum.Rewinds += thread.Rewinds
	}
	if len(page) >= pageSize {
		var older []service.Status
		older, err = l.Threads(ctx, agent.Name, service.ThreadQuery{Before: page[len(page)-1].Cursor, Limit: 1})
		sum.More = len(older) > 0
	}
	return sum, err
}

// figure writes a total, with a plus sign if it leaves threads out.
func (t threadTotals) figure(n int64) string {
	if t.More {
		return fmt.Sprint(n, "+")
	}
	return fmt.Sprint(n)
}
