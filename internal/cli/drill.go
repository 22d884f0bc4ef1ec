package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
)

func (a *app) drillCommand() *cobra.Command {
	cmd := hostOnly(&cobra.Command{
		Use:   "drill FILE TOOL [ARGS]",
		Short: "Try a tool's reverse for real, and show what does not come back",
		Long: `Read the record, make the call, reverse it, read again, and compare. The call is real, and
skips its approval and its hold, so give it a record that is there for testing. It needs no host.`,
		Example: `  unstitch drill shop.agent set_address '{"id":"test-1","address":"1 Test St"}'`,
		Args:    takes(2, 3),
	})
	yes := cmd.Flags().BoolP("yes", "y", false, "make the call without asking")
	thread := cmd.Flags().String("thread", "", "the `key` that {{thread}} stands for")
	metadata := cmd.Flags().String("metadata", "", "the `JSON` that {{metadata.…}} refers to")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		asked := service.Drill{Tool: args[1], Args: json.RawMessage(cmp.Or(strings.Join(args[2:], ""), "{}")), Thread: *thread, Metadata: json.RawMessage(*metadata)}
		if err := strictjson.Check(asked.Args); err != nil {
			return usageError{err}
		}
		if !*yes {
			if err := confirm(cmd.Context(), fmt.Sprintf("This calls %s for real, and then its reverse. Go on?", render.Whole(asked.Tool))); err != nil {
				return err
			}
		}
		drilled, err := a.host.Drill(cmd.Context(), args[0], asked)
		if err != nil {
			return err
		}
		return errors.Join(a.print(drilled, func() { a.printDrill(drilled) }), drillFailure(drilled))
	}
	return cmd
}

func (a *app) printDrill(d service.Drilled) {
	for _, e := range d.Effects {
		a.out.Linef("%s: %s", render.Whole(e.Description), strings.TrimSuffix(strings.ReplaceAll(e.Status, "_", " ")+": "+render.Whole(e.Note), ": "))
	}
	a.printFields("The call changed:", d.Changed)
	a.printFields("These did not come back:", d.NotBack)
	switch {
	case drillFailure(d) != nil:
	case len(d.Changed) > 0 || slices.ContainsFunc(d.Effects, func(e service.Effect) bool { return *e.Checked }):
		a.out.Linef("All of it came back.")
	case d.Compared:
		a.out.Linef("The call changed nothing that the read shows, so this proves nothing. Try other values.")
	default:
		a.out.Linef("The reverse was sent, and not checked, since the tool has no before. Look at the service.")
	}
}

func (a *app) printFields(heading string, fields []record.Field) {
	if len(fields) == 0 {
		return
	}
	show := func(value json.RawMessage) string { return render.Brief(cmp.Or(string(value), "(absent)")) }
	var rows [][]string
	for _, f := range fields {
		rows = append(rows, []string{render.Brief(f.Path), show(f.Before), "->", show(f.Found)})
	}
	a.out.Linef("%s", heading)
	a.out.Indented().Table(nil, rows)
}

func drillFailure(d service.Drilled) error {
	if len(d.NotBack) == 0 && !slices.ContainsFunc(d.Effects, func(e service.Effect) bool { return e.Status != record.Compensated }) {
		return nil
	}
	return fault.New(fault.EffectStands, "the reverse did not take the call back").
		WithHint("Put the record right by hand. Then correct the tool's compensate, and drill again.")
}
