package full

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/cli"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/plugins"
	"github.com/unstitch-dev/unstitch/plugins/builtin"
)

// loaded is a module in a sandbox of its own.
type loaded struct {
	runtime *plugins.Runtime
	module  *plugins.Module
	// spec grants the state, the files and every topic, since none of them is real here.
	spec manifest.Plugin
	size int
}

// load compiles a .wasm file or a built-in. The settings are KEY=VALUE.
func load(ctx context.Context, out cli.Output, source string, settings []string) (p loaded, err error) {
	name, isBuiltin := strings.CutPrefix(source, "builtin:")
	p.spec = manifest.Plugin{
		Name: strings.TrimSuffix(filepath.Base(name), ".wasm"), Wasm: source, Config: map[string]string{},
		State: manifest.Write, Files: manifest.Write, Topics: []string{"*"}, Limits: manifest.DefaultLimits(),
	}
	for _, setting := range settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return p, cli.Misuse(fmt.Errorf("--config takes KEY=VALUE, not %.40q", setting))
		}
		p.spec.Config[key] = value
	}
	wasm, _, known := builtin.Module(name)
	if isBuiltin && !known {
		return p, fault.New(fault.InvalidPlugin, "there is no built-in %q", name).WithHint("They are state, files, http and messages.")
	} else if !isBuiltin {
		if wasm, err = readModule(source); err != nil {
			return p, err
		}
	}
	config := guest.Config{Logger: cli.QuietLogger(hclog.Info)}
	if dir, err := os.UserCacheDir(); err == nil {
		config.CacheDir = filepath.Join(dir, "unstitch")
	}
	p.runtime, p.size, p.spec.SHA256 = plugins.NewRuntime(config), len(wasm), tree.Hash(wasm)
	out.OnClose(func() error { return p.runtime.Close(context.WithoutCancel(ctx)) })
	p.module, err = p.runtime.Load(ctx, p.spec.SHA256, func() ([]byte, error) { return wasm, nil })
	return p, err
}

func readModule(path string) ([]byte, error) {
	const most = 256 << 20
	if info, err := os.Stat(path); err != nil {
		return nil, fault.New(fault.InvalidPlugin, "cannot read the plugin: %v", err).WithHint("Name a .wasm file. A plugin has to be built first.")
	} else if !info.Mode().IsRegular() || info.Size() > most {
		return nil, fault.New(fault.InvalidPlugin, "%s is not a file of at most %d MiB", path, most>>20).WithHint("Name a .wasm file.")
	}
	return os.ReadFile(path)
}
