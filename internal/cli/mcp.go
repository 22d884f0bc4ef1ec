package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) mcpCommand() *cobra.Command {
	return hostOnly(&cobra.Command{
		Use:   "mcp NAME|FILE",
		Short: "Serve a process's tools to an MCP client",
		Long: `Serve a process's tools over MCP, on standard input and output. Each call is a run
with no model, which undo and revert can take back. A manifest is deployed first. If
no host runs, one runs until the client leaves.`,
		Example: `  unstitch mcp coder --data ~/project/.unstitch
  unstitch mcp support/c_42
  unstitch mcp coder.agent`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Standard output is the protocol's, so not even --json may put an error there.
			a.printed = true
			client, name, err := a.startProcess(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.host.ServeMCP(cmd.Context(), client, name, buildVersion().Version)
		},
	})
}
