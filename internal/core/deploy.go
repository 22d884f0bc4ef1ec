package core

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
	"github.com/unstitch-dev/unstitch/plugins"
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

// Build loads what a manifest names, and checks it. It returns the deployment and
// the contents that go with it.
func (c *Core) Build(ctx context.Context, m *manifest.Manifest) (*manifest.Deployment, [][]byte, error) {
	d := &manifest.Deployment{Manifest: *m}
	var contents [][]byte
	owners := map[string]string{}
	for _, spec := range m.Plugins {
		plugin, wasm, err := c.buildPlugin(ctx, spec)
		if f := fault.As(err); f != nil {
			return nil, nil, &fault.Error{Code: f.Code, Message: fmt.Sprintf("plugin %s: %s", spec.Name, f.Message), Hint: f.Hint}
		} else if err != nil {
			return nil, nil, fmt.Errorf("plugin %s: %w", spec.Name, err)
		}
		for _, tool := range plugin.Tools {
			if other, taken := owners[tool.Name]; taken {
				return nil, nil, fault.New(fault.InvalidManifest, "the plugins %s and %s both have a tool %s", other, spec.Name, tool.Name).
					WithHint("Remove one of them, or declare the tool under another name with `export`.")
			}
			owners[tool.Name] = spec.Name
		}
		d.Plugins, contents = append(d.Plugins, plugin), append(contents, wasm)
	}
	if path, ok := scriptPath(m); ok {
		script, err := readSource(path, fault.InvalidManifest)
		if err != nil {
			return nil, nil, err
		}
		if err := model.CheckScript(script); err != nil {
			return nil, nil, fault.New(fault.InvalidManifest, "%s: %s", path, c.Explain(err))
		}
		d.Script, contents = tree.Hash(script), append(contents, script)
	}
	return d, contents, nil
}

func scriptPath(m *manifest.Manifest) (string, bool) { return strings.CutPrefix(m.Model, "scripted:") }

func (c *Core) buildPlugin(ctx context.Context, spec manifest.Plugin) (plugin manifest.Module, wasm []byte, err error) {
	if name, ok := strings.CutPrefix(spec.Wasm, "builtin:"); ok {
		if wasm, plugin.Digest, ok = builtin.Module(name); !ok {
			return plugin, nil, fault.New(fault.InvalidPlugin, "there is no built-in %q", name)
		}
	} else if wasm, err = readSource(spec.Wasm, fault.InvalidPlugin); err != nil {
		return plugin, nil, err
	} else {
		plugin.Digest = tree.Hash(wasm)
	}
	if spec.SHA256 != "" && !strings.EqualFold(spec.SHA256, plugin.Digest) {
		return plugin, nil, fault.New(fault.InvalidPlugin, "%s has the sha256 %s, and the manifest pins %s", spec.Wasm, plugin.Digest, spec.SHA256).
			WithHint("If the change is yours, update the pin.")
	}
	module, err := c.Sandbox.Load(ctx, plugin.Digest, func() ([]byte, error) { return wasm, nil })
	if err == nil {
		plugin.Tools, err = module.Tools(ctx, spec)
	}
	return plugin, wasm, err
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

// Module returns a plugin from the journal, compiled.
func (c *Core) Module(ctx context.Context, digest string) (*plugins.Module, error) {
	return c.Sandbox.Load(ctx, digest, func() ([]byte, error) { return c.Store.Blob(context.WithoutCancel(ctx), digest) })
}

// Learn makes a deployment's secrets known, so that they are redacted.
func (c *Core) Learn(d *manifest.Deployment) {
	c.Secrets.Learn(d.Manifest.Secrets()...)
	for _, value := range d.Manifest.LiteralSecrets() {
		c.Secrets.Know(value)
	}
}

// Watch says that this host has the files that a process was deployed from.
func (c *Core) Watch(name string) { c.sources.watched.Store(name, true) }

// Reload deploys a process's manifest again if a plugin or script has changed on
// disk. A broken one leaves the old one in place. Where the journal is shared, only
// the host that deployed the process does this, since another's copy may be stale.
func (c *Core) Reload(ctx context.Context, name, digest string, d *manifest.Deployment) error {
	if _, watched := c.sources.watched.Load(name); c.Shared && !watched {
		return nil
	}
	stamp, changed := c.changedSources(name, d)
	if !changed {
		return nil
	}
	built, contents, err := c.Build(ctx, &d.Manifest)
	if Transient(err) {
		return err
	}
	if err != nil {
		c.Log.Warn("a changed file is not usable, so the old one stays", "process", name, "error", c.Explain(err))
	} else if err := c.Store.Write(ctx, name, func(tx *journal.Tx) error {
		if tx.P.Deployment == digest {
			tx.Deploy(built, contents, "a file changed")
		}
		return nil
	}); err != nil {
		return err
	}
	c.sources.stamps.Store(name, stamp)
	return nil
}

// changedSources reads the files only when their sizes or times have moved.
func (c *Core) changedSources(name string, d *manifest.Deployment) (stamp string, changed bool) {
	digests := map[string]string{}
	var paths []string
	for i, spec := range d.Manifest.Plugins {
		if !strings.HasPrefix(spec.Wasm, "builtin:") {
			paths, digests[spec.Wasm] = append(paths, spec.Wasm), d.Plugins[i].Digest
		}
	}
	if path, ok := scriptPath(&d.Manifest); ok {
		paths, digests[path] = append(paths, path), d.Script
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return "", false
		}
		stamp += fmt.Sprintln(path, info.Size(), info.ModTime().Format(time.RFC3339Nano))
	}
	if last, _ := c.sources.stamps.Load(name); last == stamp {
		return stamp, false
	}
	for _, path := range paths {
		if content, err := readSource(path, fault.InvalidPlugin); err == nil && tree.Hash(content) != digests[path] {
			return stamp, true
		}
	}
	c.sources.stamps.Store(name, stamp)
	return stamp, false
}
