package cli

import (
	"os"

	"github.com/spf13/cobra"
)

func (a *app) chatCommand() *cobra.Command {
	var plain bool
	cmd := &cobra.Command{
		Use:   "chat NAME|FILE",
		Short: "Hold a conversation, with /undo, /redo and /rewind",
		Long: `Hold a conversation with a process, or with the one of a manifest, which is deployed
first. If no host runs, one runs until you leave. /help lists the commands.

From a pipe, each line is a message, a command or an answer, and waits for the turn
before it.`,
		Example: `  unstitch chat assistant.agent
  printf 'set discount_pct to 90\n/undo\n' | unstitch chat pricing`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.json {
				return usagef("chat has no JSON form; send, undo and redo do")
			}
			client, name, err := a.startProcess(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			fitsScreen := isTerminal(os.Stdin) && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb"
			return a.host.Chat(cmd.Context(), client, name, plain || !fitsScreen)
		},
	}
	cmd.Flags().BoolVar(&plain, "plain", false, "read and print lines, rather than taking the whole terminal")
	return hostOnly(cmd)
}
