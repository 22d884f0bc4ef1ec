package agent

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tools/shell"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
	"github.com/unstitch-dev/unstitch/plugins/builtin"
)

// maxSource is the size of the largest plugin or script that is read.
const maxSource = 256 << 20

// sources remembers which files each process was last built from.
type sources struct {
	// watched holds the processes that were deployed here, and stamps each one's
	// files as they were when last looked at.
	watched, stamps sync.Map
}

// buildWith is [Runner.Build] for servers and databases that are pinned already. It reports errs
// together with its own.
func (r *Runner) buildWith(ctx context.Context, pinned *manifest.Deployment, errs ...error) (*manifest.Deployment, [][]byte, error) {
	m := &pinned.Manifest
	d := &manifest.Deployment{Manifest: *m, Servers: pinned.Servers, Databases: pinned.Databases}
	var contents [][]byte
	owners := map[string]string{}
	if m.Shell != nil {
		owners[manifest.ShellTool] = "shell"
		if err := shell.Check(ctx, m.Shell, r.core.DataDir); err != nil {
			return nil, nil, err
		}
	}
	for _, spec := range m.Plugins {
		plugin, own, err := r.buildPlugin(ctx, spec)
		errs = append(errs, errorOf("plugin "+spec.Name, err))
		for _, tool := range plugin.Tools {
			if other, taken := owners[tool.Name]; taken {
				errs = append(errs, fault.New(fault.InvalidManifest, "the plugins %s and %s both have a tool %s", other, spec.Name, tool.Name).
					WithHint("Remove one of them, or declare the tool under another name with `export`."))
			}
			owners[tool.Name] = spec.Name
		}
		d.Plugins, contents = append(d.Plugins, plugin), append(contents, own...)
	}
	if path, ok := m.Script(); ok {
		script, err := r.readScript(path)
		d.Script, contents, errs = tree.Hash(script), append(contents, script), append(errs, err)
	}
	if err := fault.Join(slices.Concat(errs, serverClashes(d), databaseClashes(d))...); err != nil {
		return nil, nil, err
	}
	if err := fault.Join(d.CheckCalls()...); err != nil {
		return nil, nil, err
	}
	return d, contents, nil
}

func (r *Runner) readScript(path string) ([]byte, error) {
	script, err := readSource(path, fault.InvalidManifest)
	if err != nil {
		return nil, err
	}
	if err := model.CheckScript(script); err != nil {
		return nil, fault.New(fault.InvalidManifest, "%s: %s", path, r.core.Explain(err))
	}
	return script, nil
}

// buildPlugin also returns the contents that the plugin needs: its module, and its mounts.
func (r *Runner) buildPlugin(ctx context.Context, spec manifest.Plugin) (plugin manifest.Module, contents [][]byte, err error) {
	wasm, digest, err := readPlugin(spec.Wasm)
	plugin.Digest, contents = digest, [][]byte{wasm}
	if err != nil {
		return plugin, nil, err
	}
	if spec.SHA256 != "" && !strings.EqualFold(spec.SHA256, plugin.Digest) {
		return plugin, nil, fault.New(fault.InvalidPlugin, "%s has the sha256 %s, and the manifest pins %s", spec.Wasm, plugin.Digest, spec.SHA256).
			WithHint("If the change is yours, update the pin.")
	}
	for _, at := range slices.Sorted(maps.Keys(spec.Mounts)) {
		archive, err := guest.PackMount(spec.Mounts[at], r.core.DataDir)
		if err != nil {
			return plugin, nil, err
		}
		if plugin.Mounts == nil {
			plugin.Mounts = map[string]string{}
		}
		plugin.Mounts[at], contents = tree.Hash(archive), append(contents, archive)
	}
	module, err := r.Sandbox.Load(ctx, plugin.Digest, func() ([]byte, error) { return wasm, nil })
	if err == nil {
		plugin.Tools, err = module.Tools(ctx, spec)
	}
	return plugin, contents, err
}

func readPlugin(path string) (wasm []byte, digest string, err error) {
	name, isBuiltin := strings.CutPrefix(path, "builtin:")
	if !isBuiltin {
		wasm, err = readSource(path, fault.InvalidPlugin)
		return wasm, tree.Hash(wasm), err
	}
	wasm, digest, ok := builtin.Module(name)
	if !ok {
		return nil, "", fault.New(fault.InvalidPlugin, "there is no built-in %q", name)
	}
	return wasm, digest, nil
}

func readSource(path string, code fault.Code) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fault.New(code, "cannot read %s: %v", path, unwrapPath(err)).
			WithHint("Paths are relative to the manifest. A plugin has to be built first.")
	case !info.Mode().IsRegular() || info.Size() > maxSource:
		return nil, fault.New(code, "%s is not a file of at most %d MiB", path, maxSource>>20)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.New(code, "cannot read %s: %v", path, unwrapPath(err))
	}
	return content, nil
}

func unwrapPath(err error) error {
	if cause, ok := err.(*os.PathError); ok { //nolint:errorlint // Only the outer layer repeats the path.
		return cause.Err
	}
	return err
}

// Watch says that this host has the files that a process was deployed from.
func (r *Runner) Watch(name string) { r.sources.watched.Store(name, true) }

// Reload deploys a process's manifest again if a plugin, mount or script has changed on
// disk. A broken one leaves the old one in place. Where the journal is shared, only
// the host that deployed the process does this, since another's copy may be stale.
func (r *Runner) Reload(ctx context.Context, p *record.Process, d *manifest.Deployment) error {
	name, digest := p.Name, p.Deployment
	d = d.Stored()
	if _, watched := r.sources.watched.Load(name); p.Pinned || r.core.Shared && !watched {
		return nil
	}
	stamp, changed := r.changedSources(name, d)
	if !changed {
		return nil
	}
	built, contents, err := r.buildWith(ctx, d)
	if fault.Transient(err) {
		return err
	}
	if err != nil {
		r.core.Log.Warn("a changed file is not usable, so the old one stays", "process", name, "error", r.core.Explain(err))
		r.sources.stamps.Store(name, stamp)
		return nil
	}
	err = r.core.Store.Write(ctx, name, func(tx *journal.Tx) error {
		if tx.P.Deployment == digest {
			tx.Deploy(built, contents, "a file changed")
		}
		return nil
	})
	if err == nil {
		r.sources.stamps.Store(name, stamp)
	}
	return err
}

// Deploy makes a built deployment a process's present one, and creates and starts the
// process if there is none. Contents holds the deployment's plugins and script.
func (r *Runner) Deploy(ctx context.Context, d *manifest.Deployment, contents [][]byte) (created, changed bool, err error) {
	if w := d.Manifest.Workspace; w != nil && r.core.Store.IsShared() {
		dir := cmp.Or(w.Within, w.Path)
		if mark := workspace.Mark(dir); mark != "" {
			d.WorkspaceMark = &manifest.Mark{Dir: dir, Value: mark}
		}
	}
	err = r.core.Store.Upsert(ctx, d.Manifest.Name, func(tx *journal.Tx) error {
		created = tx.P.State == record.Created
		changed = tx.Deploy(d, contents, "deployed")
		process.Pin(tx, false)
		if created {
			process.Start(tx, "deployed")
		}
		return nil
	})
	return created, changed, err
}
