package manifest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
)

const (
	builtinState    = "builtin:state"
	builtinFiles    = "builtin:files"
	builtinHTTP     = "builtin:http"
	builtinMessages = "builtin:messages"

	// A module's memory is counted in pages of 64 KiB, and has 32-bit addresses.
	minMemory = 64 << 10
	maxMemory = 4 << 30
)

// DefaultLimits returns the limits of a plugin that sets none.
func DefaultLimits() Limits { return Limits{Timeout: 30 * time.Second, Memory: 256 << 20} }

var (
	digestPattern = lazy.Regexp(`^[0-9a-f]{64}$`)
	notInName     = lazy.Regexp(`[^a-zA-Z0-9_-]+`)
)

// readPlugins needs the context and the workspace to have been read.
func (m *Manifest) readPlugins(n node) []Plugin {
	var plugins []Plugin
	taken := map[string]bool{}
	for _, item := range n.List() {
		p := m.readPlugin(item)
		if p.Name != "" && taken[p.Name] {
			item.Fail("repeats the name %q", p.Name).Hint("A name scopes a plugin's variables, so each needs its own.")
		}
		taken[p.Name] = true
		plugins = append(plugins, p)
	}
	if m.Context.StateTool && !slices.ContainsFunc(plugins, func(p Plugin) bool { return p.Wasm == builtinState }) {
		plugins = append(plugins, Plugin{Wasm: builtinState, State: Write, Limits: DefaultLimits()})
	}
	// Written names are all known by now, so a derived one never takes their place.
	for i := range plugins {
		if p := &plugins[i]; p.Name == "" {
			p.Name = freeName(p.Wasm, taken)
			taken[p.Name] = true
		}
	}
	return plugins
}

func freeName(wasm string, taken map[string]bool) string {
	base, builtin := strings.CutPrefix(wasm, "builtin:")
	if !builtin {
		base = strings.TrimSuffix(filepath.Base(wasm), ".wasm")
		base = strings.TrimLeft(notInName().ReplaceAllString(base, "_"), "_-")
	}
	base = cmp.Or(base[:min(len(base), 56)], "plugin")
	name := base
	for i := 2; taken[name]; i++ {
		name = fmt.Sprintf("%s-%d", base, i)
	}
	return name
}

func (m *Manifest) readPlugin(n node) Plugin {
	f := n.Fields("wasm", "name", "sha256", "config", "state", "files", "http", "command", "args", "mounts", "env", "exit_codes",
		"topics", "databases", "limits", "tools")
	p := Plugin{
		Wasm:    m.readWasm(f.Need("wasm", "./tool.wasm")),
		SHA256:  readDigest(f.Get("sha256")),
		Config:  readMap(f.Get("config"), readConfigValue),
		Command: f.Get("command").Bool(false),
		Args:    f.Get("args").Texts(),
		Limits:  readLimits(f.Get("limits")),
	}
	if name := f.Get("name"); name.IsSet() {
		p.Name = readName(name)
	}
	p.readGrants(f)
	m.readCommandKeys(&p, f)
	for _, item := range f.Get("databases").OneOrMore() {
		if m.Database(item.Text()) == nil {
			item.Fail("names %s, which is not under the manifest's databases", strictyaml.Quote(item.Text())).Hint("Add it there, with its url.")
		}
		p.Databases = append(p.Databases, item.Text())
	}

	switch builtin := strings.HasPrefix(p.Wasm, "builtin:"); {
	case p.Files != None && m.Workspace == nil:
		f.Get("files").Fail("is granted, but the manifest has no workspace").Hint("Add `workspace: {path: ./work}`.")
	case builtin && p.Command:
		f.Get("command").Fail("does not apply to a built-in").Hint("Remove it.")
	case builtin && p.SHA256 != "":
		f.Get("sha256").Fail("does not apply to a built-in").Hint("Remove it: built-ins come with the binary.")
	case len(p.Args) > 0 && !p.Command:
		f.Get("args").Fail("applies only to a WASI command").Hint("Add `command: true`, or pass settings in config.")
	case p.Wasm == builtinHTTP && len(p.HTTP) == 0:
		f.Get("http").Warn("grants no URL, so every request will be refused")
	}

	for _, e := range f.Get("tools").Entries() {
		if p.Tools == nil {
			p.Tools = map[string]Tool{}
		}
		p.Tools[e.Key] = p.readTool(e.Key, e.Value)
	}
	return p
}

// readGrants gives a built-in that says nothing the least that makes it useful.
func (p *Plugin) readGrants(f strictyaml.Fields) {
	switch p.Wasm {
	case builtinState:
		p.State = Write
	case builtinFiles:
		p.Files = Read
	case builtinMessages:
		if !f.Get("topics").IsSet() {
			p.Topics = []string{"*"}
		}
	}
	p.State = readAccess(f.Get("state"), p.State)
	p.Files = readAccess(f.Get("files"), p.Files)
	for _, item := range f.Get("http").List() {
		p.HTTP = append(p.HTTP, readGrant(item))
	}
	for _, item := range f.Get("topics").OneOrMore() {
		if item.Text() == "*" {
			p.Topics = append(p.Topics, "*")
		} else {
			p.Topics = append(p.Topics, readTopic(item))
		}
	}
}

func readAccess(n node, fallback Access) Access {
	return Access(n.OneOf(string(fallback), string(Read), string(Write)))
}

func (m *Manifest) readWasm(n node) string {
	wasm := n.Text()
	switch {
	case strings.HasPrefix(wasm, "builtin:"):
		return n.OneOf("", builtinState, builtinFiles, builtinHTTP, builtinMessages)
	case strings.Contains(wasm, "://"):
		n.Fail("is a URL, and modules are never downloaded").Hint("Save the module beside the manifest, and pin it with sha256.")
	}
	return m.resolve(n, wasm)
}

func readDigest(n node) string {
	digest := strings.TrimPrefix(strings.ToLower(n.Text()), "sha256:")
	if n.IsSet() && !digestPattern().MatchString(digest) {
		n.Fail("must be 64 hexadecimal digits").Hint("Print the module's digest with sha256sum.")
	}
	return digest
}

// readConfigValue gives structured values as JSON, since the ABI carries only text.
func readConfigValue(n node) string {
	if n.IsMapping() || n.IsList() {
		return readUnexpanded(n, string(n.JSON()))
	}
	return readUnexpanded(n, n.Text())
}

func readLimits(n node) Limits {
	f := n.Fields("timeout", "memory")
	limits := DefaultLimits()
	limits.Timeout = f.Get("timeout").Duration(limits.Timeout)
	limits.Memory = f.Get("memory").Size(limits.Memory)
	if limits.Memory < minMemory || limits.Memory > maxMemory {
		f.Get("memory").Fail("must be from 64KiB to 4GiB").Hint("The default is 256MiB.")
	}
	return limits
}
