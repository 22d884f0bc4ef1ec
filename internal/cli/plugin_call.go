package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// PluginCall holds the arguments and flags of plugin call.
type PluginCall struct {
	Source string
	Tool   string
	Input  string

	Settings  []string
	State     string
	Workspace string
	Write     bool
	Allow     []string
	Send      bool
	Response  string
	Timeout   time.Duration

	// The rest are for a WASI command.
	Command   bool
	Argv      []string
	Mounts    []string
	Env       []string
	ExitCodes []int
}

func (a *app) pluginCallCommand() *cobra.Command {
	o := PluginCall{Input: "{}", Timeout: manifest.DefaultLimits().Timeout}
	cmd := &cobra.Command{
		Use:   "call FILE TOOL [JSON]",
		Short: "Run one tool, and show its result, writes and effects",
		Long: `Run one tool with no host, and show its result, writes and effects. No file changes
without --write. No request leaves unless --allow covers it, and no effect without
--send as well. A request that stays here is answered with 200 and --response.`,
		Example: `  unstitch plugin call greeter.wasm greet '{"name": "Ada"}' --state '{"greetings": 2}'
  unstitch plugin call billing.wasm charge '{"amount": 500}' --response '{"id": "ch_1"}'
  unstitch plugin call builtin:files read_file '{"path": "README.md"}' --workspace .
  unstitch plugin call python.wasm greet '{"name": "Ada"}' --mount /tool=tool --arg /tool/main.py`,
		Args: takes(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Source = args[0]
			o.Tool = args[1]
			if len(args) == 3 {
				o.Input = args[2]
			}
			return a.host.CallPlugin(cmd.Context(), a.output(), o)
		},
	}
	flags := cmd.Flags()
	configFlag(cmd, &o.Settings)
	flags.StringVar(&o.State, "state", "{}", "the state to begin with, as a JSON `object`")
	flags.StringVar(&o.Workspace, "workspace", "", "a `directory` that the tool sees at /")
	flags.BoolVar(&o.Write, "write", false, "make the tool's changes to the workspace; they cannot be undone")
	flags.StringArrayVar(&o.Allow, "allow", nil, "send the reads under this `URL`")
	flags.BoolVar(&o.Send, "send", false, "send the effects that --allow covers too")
	flags.StringVar(&o.Response, "response", "{}", "the `body` that answers a request which is not sent")
	flags.BoolVar(&o.Command, "command", false, "run the module as a WASI command, even if it looks like a plugin")
	flags.StringArrayVar(&o.Argv, "arg", nil, "an `argument` for the command line of a WASI command")
	flags.StringArrayVar(&o.Mounts, "mount", nil, "a directory that a WASI command can read, as `/PATH=DIR`")
	flags.StringArrayVar(&o.Env, "env", nil, "a variable of a WASI command, as `NAME=VALUE`")
	flags.IntSliceVar(&o.ExitCodes, "exit-codes", nil, "the `statuses` with which a WASI command succeeds, besides 0")
	flags.Var((*duration)(&o.Timeout), "timeout", "how long the call may take")
	return hostOnly(cmd)
}
