package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// started is the result of start.
type started struct {
	Host      hostfile.Info      `json:"host"`
	Processes []service.Deployed `json:"processes"`
}

func (a *app) startCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start [FILE|NAME]...",
		Short: "Start the host if none runs, and deploy manifests",
		Long: `Start the host if none runs, and deploy manifests. A process that exists keeps its
history, and what changed takes effect at its next run. A name starts a stopped
process. With no arguments, the host carries on with what was deployed.`,
		Example: `  unstitch start pricing.agent --detach
  unstitch start pricing --fresh
  unstitch start --temporal localhost:7233 --journal postgres://localhost/unstitch`,
	}
	var detach bool
	var opts service.StartOptions
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "run the host in the background, and return when it is ready")
	cmd.Flags().BoolVar(&opts.Fresh, "fresh", false, "empty the conversation and the state, by a rewind that can be undone")
	actorFlag(cmd, &opts.Actor)
	h := newHosting(cmd)
	h.flag(&h.apiPort, "api-port", "UNSTITCH_API_PORT", "9784", "the API's `port`; 0 picks a free one")
	h.flag(&h.temporalPort, "temporal-port", "UNSTITCH_TEMPORAL_PORT", "7233", "the embedded Temporal's `port`")
	h.flag(&h.uiPort, "ui-port", "UNSTITCH_UI_PORT", "8233", "the `port` of its web UI")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		config, err := h.resolve(a, hostconfig.Full)
		if err != nil {
			return err
		}
		if opts.Fresh && len(args) == 0 {
			return usagef("--fresh needs the manifests or names of the processes that should forget")
		}
		subjects, err := a.check(ctx, args, config.Logger)
		if err != nil {
			return err
		}
		l, err := a.running(ctx)
		switch {
		case err != nil:
			return err
		case l == nil && detach:
			return a.startInBackground(ctx, h.given(), args, opts)
		case l == nil:
			var d Daemon
			d, l, err = a.startOrJoin(ctx, config)
			if err != nil {
				return err
			}
			if d != nil {
				return a.serve(ctx, d, config.Logger, h.logsOnly(a), subjects, opts)
			}
		}
		if unused := h.given(); len(unused) > 0 || cmd.Flags().Changed("journal") {
			a.notes.Linef("A host is running already, and keeps its own journal, ports and other settings.")
		}
		result := started{Host: *l.info}
		if result.Processes, err = deploy(ctx, l.remote, subjects, opts); err != nil {
			return err
		}
		return a.printStarted(result)
	}
	return hostOnly(cmd)
}

// serve deploys, opens the host to others, and returns when it should end.
func (a *app) serve(ctx context.Context, d Daemon, log hclog.Logger, logsOnly bool, subjects []subject, opts service.StartOptions) (err error) {
	result := started{Host: d.Info()}
	if result.Processes, err = deploy(ctx, d, subjects, opts); err != nil {
		return err
	}
	if err := d.Serve(); err != nil {
		return err
	}
	log.Info("the host is ready", "pid", d.Info().PID, "api_url", d.Info().APIURL, "temporal_address", d.Info().TemporalAddress)
	if logsOnly {
		for _, p := range result.Processes {
			for _, warning := range p.Warnings {
				log.Warn(warning, "process", p.Name)
			}
		}
	} else if err := a.printStarted(result); err != nil {
		return err
	}
	err = d.Wait(ctx)
	log.Info("the host is shutting down")
	return err
}

func (a *app) printStarted(result started) error {
	result.Host.Token = ""
	return a.print(result, func() {
		a.printHost(&result.Host)
		for _, p := range result.Processes {
			news := ""
			if p.Created {
				news = " (new)"
			} else if p.Changed {
				news = " (changed; this takes effect at its next run)"
			}
			a.out.Linef("%s is %s%s.", p.Name, p.State, news)
			for _, url := range p.Webhooks {
				a.out.Indented().Linef("webhook: %s", url)
			}
			if p.Problem != "" {
				a.out.Indented().Linef("problem: %s", render.Whole(p.Problem))
			}
			a.notes.Warnings(p.Warnings)
		}
	})
}

// subject is an argument of start: a manifest's absolute path, or else a process's name.
type subject struct{ path, name string }

// deployer is a host, or a client of one.
type deployer interface {
	Deploy(ctx context.Context, path string, opts service.StartOptions) (service.Deployed, error)
	Start(ctx context.Context, name string, opts service.StartOptions) (service.Status, error)
	Processes(ctx context.Context) ([]service.Status, error)
}

// deploy starts each subject. With none, it lists what was deployed before.
func deploy(ctx context.Context, to deployer, subjects []subject, opts service.StartOptions) (all []service.Deployed, err error) {
	all = []service.Deployed{}
	if len(subjects) == 0 {
		statuses, err := to.Processes(ctx)
		for _, s := range statuses {
			all = append(all, service.Deployed{Status: s, Warnings: []string{}})
		}
		return all, err
	}
	for _, s := range subjects {
		one := service.Deployed{Warnings: []string{}}
		if s.path != "" {
			one, err = to.Deploy(ctx, s.path, opts)
		} else {
			one.Status, err = to.Start(ctx, s.name, opts)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}

// check finds what is wrong with the arguments before anything starts. It compiles
// their plugins too, where the user can see that happen.
func (a *app) check(ctx context.Context, args []string, log hclog.Logger) (subjects []subject, err error) {
	checker, err := a.host.Validator(ctx, log)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, checker.Close()) }()
	files := map[string]string{}
	for _, arg := range args {
		if info, err := os.Stat(arg); namesProcess(arg) && (err != nil || info.IsDir()) {
			if err := a.checkName(ctx, arg); err != nil {
				return nil, err
			}
			subjects = append(subjects, subject{name: arg})
			continue
		}
		path, err := filepath.Abs(arg)
		if err != nil {
			return nil, err
		}
		// A remote host reads the path on its own disk.
		subjects = append(subjects, subject{path: path})
		if a.url != "" {
			continue
		}
		name, err := a.checkManifest(ctx, checker, arg)
		if err != nil {
			return nil, err
		}
		if other, taken := files[name]; taken {
			return nil, fault.New(fault.InvalidManifest, "%s and %s both have the name %s", other, arg, name).WithHint("Rename one of them.")
		}
		files[name] = arg
	}
	return subjects, nil
}

// namesProcess reports whether an argument has the form NAME or NAME/KEY. One that ends as a
// manifest's file does is taken for a path.
func namesProcess(arg string) bool {
	agent, _, _ := record.SplitName(arg)
	return manifest.CheckName(agent) == nil && !slices.Contains([]string{".agent", ".yaml", ".yml"}, filepath.Ext(arg))
}

// checkManifest returns a manifest's name. It leaves one with servers to a host that is running,
// which has their secrets, and may have the one copy of them that can run.
func (a *app) checkManifest(ctx context.Context, checker Validator, path string) (string, error) {
	m, _, err := manifest.Load(path)
	if err != nil {
		return "", err
	}
	if len(m.Servers) > 0 {
		l, err := a.running(ctx)
		if l != nil || err != nil {
			return m.Name, err
		}
	}
	_, err = checker.Validate(ctx, path)
	return m.Name, err
}

func (a *app) checkName(ctx context.Context, name string) error {
	l, err := a.connect(ctx, false)
	if err == nil {
		// A thread is made when it is started.
		_, err = l.Status(ctx, record.AgentOf(name))
	}
	if fault.Is(err, fault.ProcessNotFound) {
		hint := "List the processes with: " + a.suggest("status")
		if file := name + ".agent"; !missing(file) {
			hint = "To deploy the manifest, name it: " + file
		}
		return fault.New(fault.ProcessNotFound, "%s is neither a file nor a process", name).WithHint("%s", hint)
	}
	// A database that is still coming up gets its time when the host starts.
	if fault.Is(err, fault.Unavailable) {
		err = nil
	}
	return errors.Join(err, a.close())
}
