package manifest

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// The ways to reach an MCP server.
const (
	ServerHTTP  = "http"
	ServerStdio = "stdio"
)

const (
	maxServers = 32
	// maxTimeouts is for how many of its timeouts a call can last that reports progress.
	maxTimeouts = 20
)

// Server is an MCP server, with the manifest's rules for its tools.
type Server struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// URL, Headers, Args and Env may hold secrets.
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// Dir is the command's working directory.
	Dir     string        `json:"dir,omitempty"`
	Timeout time.Duration `json:"timeout"`
	// Prefix goes before the server's own name for each tool. ReadOnly and Tools use the result.
	Prefix   string          `json:"prefix,omitempty"`
	ReadOnly []string        `json:"read_only,omitempty"`
	Tools    map[string]Tool `json:"tools,omitempty"`
	// Only names the tools that are pinned and offered. Empty means all.
	Only []string `json:"only,omitempty"`
	// Shared gives an agent's threads one session. Otherwise each has its own.
	Shared bool `json:"shared,omitempty"`
}

// LongestCall returns the time after which a call is given up although it reports progress.
func (s Server) LongestCall() time.Duration { return max(s.Timeout, s.Timeout*maxTimeouts) }

// PinnedServer is a server's tools as they were when it was deployed.
type PinnedServer struct {
	// Tools have the server's own name for each as their Export.
	Tools []record.Tool `json:"tools"`
	// Digests holds the digest of each definition, by the server's own name for the tool.
	Digests map[string]string `json:"digests"`
	// SaidReadOnly names the tools that only read, if the server is to be believed.
	SaidReadOnly []string `json:"said_read_only,omitempty"`
	// SaidDestructive names those that it says may delete or overwrite.
	SaidDestructive []string `json:"said_destructive,omitempty"`
	// Instructions are what the server says of how to use it.
	Instructions string `json:"instructions,omitempty"`
}

// ServerBinding is the server behind a tool.
type ServerBinding struct {
	Server
	// Digests are those of [PinnedServer].
	Digests map[string]string
}

// Server returns the server with a name, or nil.
func (d *Deployment) Server(name string) *ServerBinding {
	i := slices.IndexFunc(d.Manifest.Servers, func(s Server) bool { return s.Name == name })
	if i < 0 || i >= len(d.Servers) {
		return nil
	}
	return &ServerBinding{Server: d.Manifest.Servers[i], Digests: d.Servers[i].Digests}
}

func (d *Deployment) findOnServer(name string) (Binding, bool) {
	for i, spec := range d.Manifest.Servers[:min(len(d.Manifest.Servers), len(d.Servers))] {
		for _, tool := range d.Servers[i].Tools {
			if tool.Name == name {
				// The plugin has no grants, and a name that no real one can have.
				plugin := Plugin{Name: "server:" + spec.Name, Limits: Limits{Timeout: spec.LongestCall()}}
				return Binding{Plugin: plugin, Server: d.Server(spec.Name), Tool: tool, Rules: spec.Tools[name]}, true
			}
		}
	}
	return Binding{}, false
}

var (
	httpServerKeys  = []string{"url", "headers"}
	stdioServerKeys = []string{"command", "args", "env", "cwd"}
	variablePattern = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

func (m *Manifest) readServers(n node) []Server {
	entries := n.Entries()
	if len(entries) > maxServers {
		n.Fail("lists %d servers, and the limit is %d", len(entries), maxServers).Hint("Split them between agents.")
	}
	var servers []Server
	for _, e := range entries {
		if !namePattern().MatchString(e.Key) {
			e.Value.Fail("cannot be a server's name").Hint(nameHint)
		}
		servers = append(servers, m.readServer(e.Key, e.Value))
	}
	return servers
}

func (m *Manifest) readServer(name string, n node) Server {
	f := n.Fields(slices.Concat([]string{"type"}, httpServerKeys, stdioServerKeys, []string{"timeout", "prefix", "read_only", "tools", "only", "shared"})...)
	implied := ServerHTTP
	if f.Get("command").IsSet() {
		implied = ServerStdio
	}
	refuseTheirValue(f.Get("type"), theirServerTypes)
	s := Server{
		Name:     name,
		Type:     strings.TrimPrefix(f.Get("type").OneOf(implied, ServerHTTP, ServerStdio, "streamable-http"), "streamable-"),
		Timeout:  f.Get("timeout").Duration(DefaultLimits().Timeout),
		Prefix:   f.Get("prefix").Text(),
		ReadOnly: f.Get("read_only").Texts(),
		Only:     f.Get("only").Texts(),
		Shared:   f.Get("shared").Bool(false),
	}
	if f.Get("only").IsWritten() && len(s.Only) == 0 {
		f.Get("only").Fail("names no tool").Hint("List the tools to offer, or remove the key to offer all.")
	}
	if s.Prefix != "" {
		checkToolName(f.Get("prefix"), s.Prefix)
	}
	foreignKeys := stdioServerKeys
	if s.Type == ServerStdio {
		foreignKeys = httpServerKeys
		m.readCommand(&s, f)
	} else {
		s.URL = readEndpoint(f.Need("url", "https://example.com/mcp"))
		s.Headers = readAdded(f.Get("headers"))
		checkHeaders(f.Get("headers"))
	}
	for _, key := range foreignKeys {
		if f.Get(key).IsSet() {
			f.Get(key).Fail("does not apply to a server of the type %s", s.Type).Hint("An http server has a url, and a stdio server a command.")
		}
	}
	for _, e := range f.Get("tools").Entries() {
		if s.Tools == nil {
			s.Tools = map[string]Tool{}
		}
		s.Tools[e.Key] = s.readTool(e.Key, e.Value)
	}
	return s
}

func (m *Manifest) readCommand(s *Server, f strictyaml.Fields) {
	if f.Get("command").IsList() {
		f.Get("command").Fail("must be one program, not a list").Hint("Put the rest in args, as in {command: python3, args: [server.py]}.")
	}
	s.Command = f.Need("command", "npx").Text()
	s.Dir = m.resolve(f.Get("cwd"), cmp.Or(f.Get("cwd").Text(), "."))
	if strings.ContainsAny(s.Command, "/"+string(filepath.Separator)) {
		s.Command = m.resolve(f.Get("command"), s.Command)
	}
	for _, item := range f.Get("args").OneOrMore() {
		s.Args = append(s.Args, readExpanded(item))
	}
	checkVariables(f.Get("env"))
	s.Env = readAdded(f.Get("env"))
}

func checkVariables(n node) {
	for _, e := range n.Entries() {
		switch {
		case !variablePattern().MatchString(e.Key):
			e.Value.Fail("is not a variable's name").Hint(`Use letters, digits and "_", as in LOG_LEVEL.`)
		case strings.ContainsRune(e.Value.Text(), 0):
			e.Value.Fail("holds a NUL").Hint("Remove it.")
		}
	}
}

func (s *Server) readTool(name string, n node) Tool {
	t := new(Plugin).readTool(name, n)
	if t.Before != nil && !slices.Contains(s.ReadOnly, t.Before.Tool) {
		n.Fail("has %s run before it, which may change things", t.Before.Tool).
			Hint("If that tool only reads, list it under the server's read_only.")
	}
	if t.Compensate != nil && slices.Contains(s.ReadOnly, name) {
		n.Fail("has a compensation, but is listed as read_only, so it would never be compensated").Hint("Remove it from read_only.")
	}
	if t.Hold > 0 && slices.Contains(s.ReadOnly, name) {
		n.Fail("has a hold, but is listed as read_only, so its result would be lost").Hint("Remove one of the two.")
	}
	return t
}

// eachExpanded visits the server's values in which ${VAR} is resolved.
func (s *Server) eachExpanded(visit func(value string, credential bool)) {
	visit(s.URL, false)
	for _, arg := range s.Args {
		visit(arg, false)
	}
	for _, values := range []map[string]string{s.Headers, s.Env} {
		for name, value := range values {
			visit(value, credentialName().MatchString(name))
		}
	}
}
