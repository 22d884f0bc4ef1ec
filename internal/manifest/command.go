package manifest

import (
	"io/fs"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
)

const maxMounts = 16

// readCommandKeys reads what only a WASI command can have.
func (m *Manifest) readCommandKeys(p *Plugin, f strictyaml.Fields) {
	for _, key := range []string{"mounts", "env", "exit_codes"} {
		if f.Get(key).IsSet() && !p.Command {
			f.Get(key).Fail("applies only to a WASI command").Hint("Add `command: true`, or pass settings in config.")
		}
	}
	p.Mounts = m.readMounts(f.Get("mounts"))
	checkVariables(f.Get("env"))
	p.Env = readMap(f.Get("env"), func(n node) string { return readUnexpanded(n, n.Text()) })
	for _, item := range f.Get("exit_codes").OneOrMore() {
		p.ExitCodes = append(p.ExitCodes, item.Int(0, 0, 255))
	}
}

// IsMountPoint reports whether a command can be shown a directory at a path.
func IsMountPoint(at string) bool {
	name, absolute := strings.CutPrefix(at, "/")
	return absolute && name != "." && fs.ValidPath(name) && !strings.ContainsRune(name, 0)
}

func (m *Manifest) readMounts(n node) map[string]string {
	entries := n.Entries()
	if len(entries) > maxMounts {
		n.Fail("lists %d directories, and the limit is %d", len(entries), maxMounts).Hint("Mount a directory that holds several of them.")
	}
	for _, e := range entries {
		if !IsMountPoint(e.Key) {
			e.Value.Fail("is not a place to mount a directory").
				Hint("Put the path that the command sees first, as in {/tool: ./tool}. It cannot be /, which is the workspace.")
		}
	}
	return readMap(n, func(source node) string {
		dir := m.resolve(source, source.Text())
		switch {
		case source.Text() == "":
			source.Fail("names no directory").Hint("Write it as in {/tool: ./tool}.")
		case m.Workspace != nil && holds(dir, m.Workspace.Path):
			source.Fail("holds the workspace, but a mount is read-only").Hint("Give the tool's code a directory of its own, as in ./tool.")
		}
		return dir
	})
}
