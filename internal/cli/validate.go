package cli

import (
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

func (a *app) validateCommand() *cobra.Command {
	return hostOnly(&cobra.Command{
		Use:     "validate FILE",
		Short:   "Check a manifest with its plugins, and list its tools",
		Example: "  unstitch validate pricing.agent",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := a.host.Validator(cmd.Context(), QuietLogger(hclog.Info))
			if err != nil {
				return err
			}
			a.onClose(h.Close)
			valid, err := h.Validate(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(valid, func() {
				a.out.Linef("%s is valid: the process %s, with %s.", args[0], valid.Name, printable.Count(len(valid.Tools), "tool"))
				var rows [][]string
				for _, tool := range valid.Tools {
					rows = append(rows, []string{tool.Name, render.Brief(tool.Description)})
				}
				a.out.Indented().Table(nil, rows)
				if len(valid.Unguarded) > 0 {
					a.out.Linef("These can change the world, and the manifest gives them no reverse, hold or approval:")
					a.out.Indented().Linef("%s", strings.Join(valid.Unguarded, "\n"))
				}
				a.notes.Warnings(valid.Warnings)
			})
		},
	})
}
