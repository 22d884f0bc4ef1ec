package hosttest

import (
	"context"
	"io/fs"
	"os"

	"github.com/unstitch-dev/unstitch/host"
)

// Ask sends a message, and returns its run. A run that fails also fails the test;
// to expect one, use [host.Host.Ask].
func (a *Agent) Ask(text string) host.Run {
	a.t.Helper()
	run := must(a, func(ctx context.Context) (host.Run, error) { return a.Host.Ask(ctx, a.Name, text) })
	if run.Status != "completed" {
		a.t.Fatalf("hosttest: run %d failed: %s", run.Number, run.Error)
	}
	return run
}

// Apply applies a rewind, revert, undo or redo.
func (a *Agent) Apply(op host.Operation) host.Result {
	a.t.Helper()
	return must(a, func(ctx context.Context) (host.Result, error) { return a.Host.Apply(ctx, a.Name, op) })
}

// State returns the context state, with each value as JSON text.
func (a *Agent) State() map[string]string {
	a.t.Helper()
	state := must(a, func(ctx context.Context) (host.State, error) { return a.Host.State(ctx, a.Name, "") })
	values := map[string]string{}
	for key, value := range state.Values {
		values[key] = string(value)
	}
	return values
}

// Effects returns the newest 500 effects, oldest first.
func (a *Agent) Effects() []host.Effect {
	a.t.Helper()
	return must(a, func(ctx context.Context) ([]host.Effect, error) {
		return a.Host.Effects(ctx, a.Name, host.EffectQuery{})
	})
}

// Files returns the content of each file in the workspace, by its slash-separated path.
func (a *Agent) Files() map[string]string {
	a.t.Helper()
	files := map[string]string{}
	if a.Workspace == "" {
		return files
	}
	workspace := os.DirFS(a.Workspace)
	a.check(fs.WalkDir(workspace, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(workspace, path)
		files[path] = string(content)
		return err
	}))
	return files
}
