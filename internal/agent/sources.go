package agent

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// sourcePath is a file or a mount that a deployment was built from, with the digest that it had.
type sourcePath struct {
	path, digest string
	isMount      bool
}

func sourcesOf(d *manifest.Deployment) []sourcePath {
	var all []sourcePath
	for i, spec := range d.Manifest.Plugins {
		if !strings.HasPrefix(spec.Wasm, "builtin:") {
			all = append(all, sourcePath{path: spec.Wasm, digest: d.Plugins[i].Digest})
		}
		for _, at := range slices.Sorted(maps.Keys(spec.Mounts)) {
			all = append(all, sourcePath{path: spec.Mounts[at], digest: d.Plugins[i].Mounts[at], isMount: true})
		}
	}
	if path, ok := d.Manifest.Script(); ok {
		all = append(all, sourcePath{path: path, digest: d.Script})
	}
	return all
}

func (s sourcePath) stamp(dataDir string) (string, error) {
	if s.isMount {
		return guest.StampMount(s.path, dataDir)
	}
	info, err := os.Stat(s.path)
	if err != nil {
		return "", err
	}
	return fmt.Sprintln(s.path, info.Size(), info.ModTime().Format(time.RFC3339Nano)), nil
}

func (s sourcePath) read(dataDir string) ([]byte, error) {
	if s.isMount {
		return guest.PackMount(s.path, dataDir)
	}
	return readSource(s.path, fault.InvalidPlugin)
}

// changedSources reads the files only when their sizes or times have moved.
func (r *Runner) changedSources(name string, d *manifest.Deployment) (stamp string, changed bool) {
	all := sourcesOf(d)
	for _, source := range all {
		own, err := source.stamp(r.core.DataDir)
		if err != nil {
			return "", false
		}
		stamp += own
	}
	if last, _ := r.sources.stamps.Load(name); last == stamp {
		return stamp, false
	}
	for _, source := range all {
		content, err := source.read(r.core.DataDir)
		if err == nil && tree.Hash(content) != source.digest {
			return stamp, true
		}
	}
	r.sources.stamps.Store(name, stamp)
	return stamp, false
}
