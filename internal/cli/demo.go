package cli

import (
	"os"

	"github.com/spf13/cobra"
)

func (a *app) demoCommand() *cobra.Command {
	return hostOnly(&cobra.Command{
		Use:   "demo",
		Short: "Watch two agents go wrong and be rewound, with no key and no network",
		Long: `Watch two agents go wrong and be rewound, on a real Temporal server inside this
process. It uses a temporary directory and free ports. At a terminal it stays up, so
that you can open the console.`,
		Example: "  unstitch demo",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.host.Demo(cmd.Context(), a.output(), !a.json && isTerminal(os.Stdout))
		},
	})
}
