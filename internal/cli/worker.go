package cli

import (
	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Share the work of a host, on PostgreSQL and a Temporal cluster",
		Long: `Share the work of a host. A worker takes manifests and plugins from the journal, and
serves no triggers. It needs the same secrets as the host, and the same workspaces.`,
		Example: `  unstitch worker --temporal localhost:7233 --journal postgres://localhost/unstitch
  unstitch worker --api-port 9785 --log-format json`,
		Args: takes(0, 0),
	}
	h := newHosting(cmd)
	h.flag(&h.apiPort, "api-port", "UNSTITCH_WORKER_PORT", "", "a `port` for health and metrics; none by default")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := h.resolve(a, hostconfig.Worker)
		if err != nil {
			return err
		}
		if config.Temporal == "" || !hostconfig.Shared(config.Journal) {
			return usageError{fault.New(fault.MissingField, "a worker needs a Temporal cluster and a PostgreSQL journal").
				WithHint("Give it the host's --temporal and --journal. On one machine, use: unstitch start")}
		}
		if missing(config.DataDir) {
			config.DataDir = ""
		}
		d, err := a.host.Start(cmd.Context(), config)
		if err != nil {
			return err
		}
		a.onClose(d.Close)
		if err := d.Serve(); err != nil {
			return err
		}
		info := d.Info()
		info.Token = ""
		config.Logger.Info("the worker is ready", "pid", info.PID, "api_url", info.APIURL, "temporal_address", info.TemporalAddress)
		if a.json {
			if err := a.print(info, nil); err != nil {
				return err
			}
		}
		return d.Wait(cmd.Context())
	}
	return hostOnly(cmd)
}
