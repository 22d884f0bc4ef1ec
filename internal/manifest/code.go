package manifest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// RunsCommands reports whether the manifest has the host start programs, and names the first
// part of it that does.
func (m *Manifest) RunsCommands() (what string, runs bool) {
	if m.Shell != nil {
		return "the shell", true
	}
	for _, s := range m.Servers {
		if s.Command != "" {
			return "the server " + s.Name, true
		}
	}
	return "", false
}

// Code returns the paths of what the host loads or runs for the manifest, which no tool may write.
func (m *Manifest) Code() []string {
	var paths []string
	if m.Path != "" {
		paths = append(paths, m.Path)
	}
	for _, p := range m.Plugins {
		if !strings.HasPrefix(p.Wasm, "builtin:") {
			paths = append(paths, p.Wasm)
		}
		paths = slices.AppendSeq(paths, maps.Values(p.Mounts))
	}
	if script, ok := m.Script(); ok {
		paths = append(paths, script)
	}
	for _, s := range m.Servers {
		paths = append(paths, s.files()...)
	}
	return paths
}

// files returns the files that a server's command line names. Any of them may be its program,
// as in `python3 server.py`.
func (s *Server) files() []string {
	var paths []string
	if filepath.IsAbs(s.Command) {
		paths = append(paths, s.Command)
	}
	for _, path := range s.Args {
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.Dir, path)
		}
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
		}
	}
	return paths
}
