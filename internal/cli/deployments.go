package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) deploymentsCommand() *cobra.Command {
	var diff count
	cmd := &cobra.Command{
		Use:   "deployments NAME",
		Short: "List the versions of an agent's manifest",
		Example: `  unstitch deployments support
  unstitch deployments support --diff 3`,
		Args: takes(1, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			all, err := l.Deployments(ctx, args[0])
			reply := api.DeploymentsReply{Deployments: all}
			if err == nil && diff > 0 {
				reply.Diff, err = l.DiffDeployment(ctx, args[0], int64(diff))
			}
			if err != nil {
				return err
			}
			return a.print(reply, func() {
				switch {
				case diff == 0:
					a.printDeployments(reply.Deployments)
				case reply.Diff == "":
					a.out.Linef("Its settings and plugins are those of the one before.")
				default:
					a.out.Diff(reply.Diff)
				}
			})
		}),
	}
	cmd.Flags().Var(&diff, "diff", "show what the deployment with this number changed")
	return cmd
}

func (a *app) printDeployments(all []service.Deployment) {
	var rows [][]string
	for _, d := range all {
		when, note := "unknown", ""
		if !d.Time.IsZero() {
			when = render.Time(d.Time)
		}
		if d.Current {
			note = "current"
		} else if d.Pruned {
			note = "pruned"
		}
		rows = append(rows, []string{fmt.Sprint(d.Number), when, render.Brief(d.Reason), note})
	}
	a.out.Table([]string{"DEPLOYMENT", "TIME", "REASON", ""}, rows)
}

func (a *app) rollbackCommand() *cobra.Command {
	var actor string
	cmd := &cobra.Command{
		Use:   "rollback NAME N",
		Short: "Return to an earlier deployment, from the next run on",
		Long: `Return to an earlier deployment, from each thread's next run on. It takes nothing back:
for that, revert the runs of the bad one.`,
		Example: `  unstitch rollback support 2
  unstitch revert support --all-threads --deployment 3`,
		Args: takes(2, 2),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			var number count
			if err := number.Set(args[1]); err != nil {
				return usagef("%q is not the number of a deployment", args[1])
			}
			s, err := l.Rollback(ctx, args[0], int64(number), actor)
			if err != nil {
				return err
			}
			return a.print(s, func() {
				a.out.Linef("%s is on deployment %d, which has the manifest and plugins of %d.", s.Name, s.Deployment, number)
			})
		}),
	}
	actorFlag(cmd, &actor)
	return cmd
}
