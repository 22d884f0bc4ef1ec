package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) alarmCommand() *cobra.Command {
	var by service.Settlement
	lift := &cobra.Command{
		Use:     "clear NAME TOOL",
		Short:   "Let a tool whose alarm is raised run unasked again",
		Long:    "Let a tool whose alarm is raised run unasked again. The calls that already wait go on waiting.",
		Example: "  unstitch alarm clear support cancel_order",
		Args:    takes(2, 2),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			status, err := l.ClearAlarm(ctx, args[0], args[1], by)
			if err != nil {
				return err
			}
			return a.print(status, func() { a.out.Linef("%s runs unasked again. The calls that already wait go on waiting.", args[1]) })
		}),
	}
	actorFlag(lift, &by.Actor)
	lift.Flags().StringVar(&by.Note, "note", "", "why, for those who are notified")
	cmd := &cobra.Command{Use: "alarm", Short: "Clear a tool's alarm", Example: lift.Example}
	cmd.AddCommand(lift)
	return cmd
}

// printAlarms says which tools' calls wait, and what to do about each.
func (a *app) printAlarms(s service.Status) {
	for _, alarm := range s.Alarms {
		a.out.Linef("Alarm: %s was called too often, so its calls wait for approval.", alarm.Tool)
		a.out.Indented().Linef("To take those runs back: %s",
			a.suggest("revert %s --all-threads --tool %s --since %s --compensate --interrupt", s.Name, alarm.Tool, alarm.Since.Format(time.RFC3339Nano)))
		a.out.Indented().Linef("To let it run again: %s", a.suggest("alarm clear %s %s", s.Name, alarm.Tool))
	}
}
