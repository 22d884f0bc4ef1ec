package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) pluginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugin",
		Short: "Write, inspect and try plugins, with no host",
		Example: `  unstitch plugin new greeter --lang go
  unstitch plugin inspect greeter.wasm
  unstitch plugin call greeter.wasm greet '{"name": "Ada"}'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.pluginNewCommand(), a.pluginInspectCommand(), a.pluginCallCommand())
	return cmd
}

func configFlag(cmd *cobra.Command, settings *[]string) {
	cmd.Flags().StringArrayVar(settings, "config", nil, "a setting of the plugin, as `KEY=VALUE`")
}

func (a *app) pluginInspectCommand() *cobra.Command {
	var settings []string
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show a module's tools, its imports, and the grants that they need",
		Example: `  unstitch plugin inspect greeter.wasm
  unstitch plugin inspect builtin:files --json`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.host.InspectPlugin(cmd.Context(), a.output(), args[0], settings)
		},
	}
	configFlag(cmd, &settings)
	return hostOnly(cmd)
}
