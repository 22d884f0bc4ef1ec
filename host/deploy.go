package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// build is a manifest with all that it names loaded.
type build struct {
	deployment *manifest.Deployment
	contents   [][]byte
	warnings   []string
}

func (h *Host) build(ctx context.Context, path string) (*build, error) {
	m, warnings, err := manifest.Load(path)
	if err != nil {
		return nil, err
	}
	return h.buildManifest(ctx, m, warnings)
}

func (h *Host) buildManifest(ctx context.Context, m *manifest.Manifest, warnings []string) (_ *build, err error) {
	if h.runner.Rig != nil {
		if err := h.runner.Rig.Adjust(m); err != nil {
			return nil, err
		}
	}
	b := &build{warnings: append([]string{}, warnings...)}
	for _, name := range m.Secrets() {
		// A model server of one's own may need no key.
		provider, isKey := strings.CutSuffix(name, "_API_KEY")
		optional := isKey && strings.HasPrefix(m.Model, strings.ToLower(provider)+":") &&
			(m.ModelOptions.BaseURL != "" || os.Getenv(provider+"_BASE_URL") != "")
		if _, err := h.core.Secrets.Expand("${" + name + "}"); err != nil && !optional {
			b.warnings = append(b.warnings, fmt.Sprintf("the secret ${%s} is not set", name))
		}
	}
	b.deployment, b.contents, err = h.runner.Build(ctx, m)
	if err != nil {
		return nil, err
	}
	b.warnings = append(b.warnings, serverHints(b.deployment)...)
	b.warnings = append(b.warnings, h.serverChanges(ctx, b.deployment)...)
	return b, nil
}

// Validate checks a manifest with its plugins, and changes nothing.
func (h *Host) Validate(ctx context.Context, path string) (Validated, error) {
	b, err := h.build(ctx, path)
	if err != nil {
		return Validated{}, err
	}
	d := b.deployment
	return Validated{Name: d.Manifest.Name, Tools: service.Offered(d), Unguarded: d.Unguarded(), Warnings: b.warnings}, nil
}

// Drill makes one call of a manifest's tool for real, reverses it, and compares the record. It
// deploys the manifest, so it is for a host from [Open] with a journal in memory.
func (h *Host) Drill(ctx context.Context, path string, asked service.Drill) (service.Drilled, error) {
	m, _, err := manifest.Load(path)
	if err != nil {
		return service.Drilled{}, err
	}
	if _, err := h.Status(ctx, m.Name); h.online() == nil || !fault.Is(err, fault.ProcessNotFound) {
		return service.Drilled{}, fault.New(fault.InvalidState, "a drill needs a host with no Temporal, and an empty journal")
	}
	return h.runner.Drill(ctx, m, asked)
}

// Deploy starts the process of the manifest at a path. If the process exists it keeps
// its history, and what changed takes effect at its next run. A suspended one stays
// suspended.
func (h *Host) Deploy(ctx context.Context, path string, opts StartOptions) (out Deployed, err error) {
	if err := h.online(); err != nil {
		return out, err
	}
	m, warnings, err := manifest.Load(path)
	if err != nil {
		return out, err
	}
	return h.deployManifest(ctx, m, warnings, opts)
}

// DeployText is [Host.Deploy] for a manifest's text. Its paths are relative to dir, on this
// host's disk. One that runs commands needs [Options.AllowCommands].
func (h *Host) DeployText(ctx context.Context, text, dir string, opts StartOptions) (Deployed, error) {
	if err := h.online(); err != nil {
		return Deployed{}, err
	}
	m, warnings, err := manifest.Parse([]byte(text), filepath.Join(cmp.Or(dir, "."), "manifest"))
	if err != nil {
		return Deployed{}, err
	}
	if err := h.checkSent(m, "Save the manifest there and deploy it by its path"); err != nil {
		return Deployed{}, err
	}
	// No file holds it.
	m.Path = ""
	return h.deployManifest(ctx, m, warnings, opts)
}

func (h *Host) deployManifest(ctx context.Context, m *manifest.Manifest, warnings []string, opts StartOptions) (Deployed, error) {
	// A server's code may have been edited since it was started.
	h.runner.EndServers(m.Name)
	b, err := h.buildManifest(ctx, m, warnings)
	if err != nil {
		return Deployed{}, err
	}
	return h.deploy(ctx, b, opts)
}

func (h *Host) deploy(ctx context.Context, b *build, opts StartOptions) (out Deployed, err error) {
	m := &b.deployment.Manifest
	if m.Journal.Retention != (manifest.Retention{}) && h.core.DataDir == "" {
		return out, undo.ErrNoArchive()
	}
	if m.Workspace != nil {
		if err := os.MkdirAll(m.Workspace.Path, 0o755); err != nil {
			return out, fault.New(fault.InvalidManifest, "cannot make the workspace: %v", err).WithHint("Check workspace.path.")
		}
	}
	want := m.Triggers
	if fork, _ := read(ctx, h, m.Name, func(tx *journal.Snapshot) (*record.Fork, error) { return tx.P.Fork, nil }); fork != nil && fork.NoTriggers {
		want = nil
	}
	err = h.triggers.claim(ctx, m.Name, want, func() error {
		out.Created, out.Changed, err = h.runner.Deploy(ctx, b.deployment, b.contents)
		if err != nil || out.Created {
			return err
		}
		return h.core.Start(ctx, m.Name, h.core.Actor(opts.Actor), opts.Fresh)
	})
	if err != nil {
		return out, err
	}
	h.runner.Watch(m.Name)
	out.Warnings = b.warnings
	out.Status, err = h.started(ctx, m.Name)
	return out, err
}
