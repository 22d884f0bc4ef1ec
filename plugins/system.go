package plugins

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// clockStep is how far the guest's clock moves each time it is read. Real time
// would make a retried call differ from the first attempt.
const clockStep = time.Microsecond

// systemConfig is the guest's view of WASI: none of the host's environment, no sockets,
// and a clock and random bytes that depend only on the call.
func (in *instance) systemConfig() (wazero.ModuleConfig, error) {
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().
		WithWalltime(in.walltime, 1).WithNanotime(in.nanotime, 1).WithNanosleep(in.sleep).
		WithRandSource(rand.NewChaCha8(in.call.Seed)).
		WithStdout(&in.stdout).WithStderr(&in.stderr).WithFSConfig(fileSystems(in.call))
	for _, name := range slices.Sorted(maps.Keys(in.call.Plugin.Env)) {
		config = config.WithEnv(name, in.call.Plugin.Env[name])
	}
	args := []string{cmp.Or(in.call.Plugin.Name, "plugin")}
	if in.call.Plugin.Command {
		rest, err := commandArgs(in.call)
		if err != nil {
			return nil, err
		}
		args = append(args, rest...)
		in.stdout.checkSize = in.checkOutputSize
		config = config.WithStdin(bytes.NewReader(in.call.Input))
	}
	return config.WithArgs(args...), nil
}

func (in *instance) nanotime() int64 {
	in.elapsed += clockStep
	return int64(in.elapsed)
}

func (in *instance) walltime() (sec int64, nsec int32) {
	start := in.call.Now
	if start.IsZero() {
		start = time.Unix(0, 0)
	}
	now := start.Add(in.elapsed)
	in.elapsed += clockStep
	return now.Unix(), int32(now.Nanosecond())
}

// sleep takes real time, since a guest sleeps to wait for something outside.
func (in *instance) sleep(ns int64) {
	timer := time.NewTimer(time.Duration(ns))
	defer timer.Stop()
	select {
	case <-timer.C:
		in.elapsed += max(0, time.Duration(ns))
	case <-in.ctx.Done():
		in.checkRunning()
	}
}

// systemGuard watches one WASI function. One such call can take long, so each
// checks for the end of the call; and descriptors cost the host, so they are counted.
type systemGuard struct{ name string }

func newSystemGuard(f api.FunctionDefinition) experimental.FunctionListener {
	return systemGuard{name: f.Name()}
}

func (g systemGuard) Before(ctx context.Context, _ api.Module, _ api.FunctionDefinition, params []uint64, _ experimental.StackIterator) {
	in := instanceOf(ctx)
	in.checkRunning()
	switch g.name {
	case "path_open":
		if in.openFiles >= maxOpenFiles {
			in.failf("the tool has too many open files: the limit is %d", maxOpenFiles)
		}
	case "fd_renumber":
		// wazero's table of descriptors grows to hold the highest number.
		if to := api.DecodeU32(params[1]); to > 4*maxOpenFiles {
			in.failf("the tool asked for file descriptor %d, over the limit of %d", to, 4*maxOpenFiles)
		}
	}
}

func (g systemGuard) After(ctx context.Context, _ api.Module, _ api.FunctionDefinition, results []uint64) {
	switch {
	case g.name == "path_open" && api.DecodeU32(results[0]) == 0:
		instanceOf(ctx).openFiles++
	case g.name == "fd_close" && api.DecodeU32(results[0]) == 0:
		instanceOf(ctx).openFiles--
	}
}

func (systemGuard) Abort(context.Context, api.Module, api.FunctionDefinition, error) {}
