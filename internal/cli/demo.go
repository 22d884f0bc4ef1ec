package cli

import (
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch two agents go wrong and be rewound, with no key and no network",
		Long: `Watch two agents go wrong and be rewound, on a real Temporal server inside this
process. It uses a temporary directory and free ports. At a terminal it stays up, so
that you can open the console.`,
		Example: "  unstitch demo",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := demo.Start(cmd.Context(), a.prose(), quietLogger(hclog.Error))
			if err != nil {
				return err
			}
			a.onClose(d.Close)
			story, err := d.Play(cmd.Context())
			if err != nil {
				return err
			}
			if a.json {
				return a.print(story, nil)
			}
			if !isTerminal(os.Stdout) {
				return nil
			}
			return d.Linger(cmd.Context())
		},
	}
}
