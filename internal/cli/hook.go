package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

func (a *app) hookCommand() *cobra.Command {
	var user bool
	cmd := &cobra.Command{
		Use:   "hook claude|codex|gemini|copilot|opencode",
		Short: "Journal one event of an attached agent",
		Long: `Journal one hook event, which is JSON on standard input. The hooks that attach adds run
this. It needs no host, and does nothing outside attached projects. It succeeds whatever
happens, so that the agent goes on: trouble goes to standard error, and shows in later plans.`,
		Example: `  echo '{"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Hi"}' | unstitch hook claude`,
		// A usage error has status 2, which would block the agent's call.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		Annotations:        map[string]string{findsOwnData: "yes"},
		RunE: func(cmd *cobra.Command, args []string) error {
			a.printed = true
			program, err := attach.ProgramNamed(strings.Join(args, " "))
			if err == nil && user {
				err = program.UserHook(cmd.Context(), os.Stdin, os.Stdout)
			} else if err == nil {
				err = program.Hook(cmd.Context(), a.namedData, os.Stdin, os.Stdout)
			}
			if err != nil {
				a.report(explain(err, fault.Internal, ""))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&user, "user", false, "this is the hook in the user's own settings")
	return cmd
}
