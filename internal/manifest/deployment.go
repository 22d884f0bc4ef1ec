package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Mark is how a worker knows that its directory at a path is the one that was deployed.
type Mark struct {
	Dir   string `json:"dir"`
	Value string `json:"value"`
}

// Deployment is a manifest with the exact code that it named.
type Deployment struct {
	Manifest Manifest `json:"manifest"`
	// Plugins is in the order of the manifest's.
	Plugins []Module `json:"plugins,omitempty"`
	// Servers is in the order of the manifest's.
	Servers []PinnedServer `json:"servers,omitempty"`
	// Databases is in the order of the manifest's.
	Databases []PinnedDatabase `json:"databases,omitempty"`
	// Script is the hash of a scripted model's file.
	Script string `json:"script,omitempty"`
	// DataDir is the data directory in which it was deployed, unless the journal is shared.
	DataDir string `json:"data_dir,omitempty"`
	// WorkspaceMark is set if the journal is shared, and the workspace's directory can be marked.
	WorkspaceMark *Mark `json:"workspace_mark,omitempty"`

	// stored is set in a copy that For made.
	stored *Deployment
}

// Module is a plugin's digest and tools.
type Module struct {
	Digest string        `json:"digest"`
	Tools  []record.Tool `json:"tools"`
	// Mounts holds the digest of each mount's archive, by the path at which it is seen.
	Mounts map[string]string `json:"mounts,omitempty"`
}

// Blobs returns the hashes of the content that the deployment needs.
func (d *Deployment) Blobs() []string {
	var hashes []string
	for _, p := range d.Plugins {
		hashes = append(hashes, p.Digest)
		hashes = append(hashes, slices.Sorted(maps.Values(p.Mounts))...)
	}
	if d.Script != "" {
		hashes = append(hashes, d.Script)
	}
	return hashes
}

// Binding is a tool with its plugin.
type Binding struct {
	Plugin Plugin
	Digest string
	// Mounts are those of [Module].
	Mounts map[string]string
	Tool   record.Tool
	Rules  Tool
	// Server is nil unless the tool is an MCP server's.
	Server *ServerBinding
	// Shell is nil unless the tool runs native commands.
	Shell *Shell
	// Database is nil unless the tool is one of a database's own two.
	Database *Database
	// Function is nil unless the tool is a client's.
	Function *Function
}

// Find returns the tool with a name. Names are unique in a deployment.
func (d *Deployment) Find(name string) (Binding, bool) {
	if client := d.Manifest.Client; client != nil {
		return client.find(name)
	}
	for i, p := range d.Plugins {
		for _, tool := range p.Tools {
			if tool.Name == name {
				spec := d.Manifest.Plugins[i]
				return Binding{Plugin: spec, Digest: p.Digest, Mounts: p.Mounts, Tool: tool, Rules: spec.Tools[name]}, true
			}
		}
	}
	if shell := d.Manifest.Shell; shell != nil && name == ShellTool {
		return shell.binding(), true
	}
	if binding, ok := d.findInDatabase(name); ok {
		return binding, true
	}
	return d.findOnServer(name)
}

// Offered returns the tools that are not hidden.
func (d *Deployment) Offered() []record.Tool {
	return slices.DeleteFunc(d.tools(), func(tool record.Tool) bool { return tool.Hidden })
}

func (d *Deployment) tools() (tools []record.Tool) {
	if client := d.Manifest.Client; client != nil {
		return client.tools()
	}
	if shell := d.Manifest.Shell; shell != nil {
		tools = append(tools, shell.tool())
	}
	for _, p := range d.Plugins {
		tools = append(tools, p.Tools...)
	}
	for i, pinned := range d.Databases {
		tools = append(tools, d.Manifest.Databases[i].tools(pinned)...)
	}
	for _, server := range d.Servers {
		tools = append(tools, server.Tools...)
	}
	return tools
}

// Script returns the path of a scripted model's file.
func (m *Manifest) Script() (path string, ok bool) { return strings.CutPrefix(m.Model, "scripted:") }

// Reach returns how many messages can shape a run's prompt, or zero if any can.
func (c Context) Reach() int {
	switch {
	case !c.ConversationHistory:
		return 1
	case c.Compaction:
		return 0
	}
	return c.ConversationMaxMessages
}

// IsAttached reports whether the deployment stands for another program, which is so if it has
// neither a model nor a tool of its own.
func (d *Deployment) IsAttached() bool {
	m := &d.Manifest
	return m.Model == "" && m.Shell == nil && m.Client == nil && len(m.Plugins)+len(m.Servers)+len(m.Databases) == 0
}

// Unattended changes a deployment so that any of its tools can be called, and no call waits or is announced.
func (d *Deployment) Unattended() {
	m := &d.Manifest
	m.Triggers = nil
	m.Notify = nil
	m.MaxConsecutiveFailures = 0
	m.Journal = Journal{Level: "full"}
	open := func(tools []record.Tool, rules map[string]Tool) {
		for i := range tools {
			tools[i].Hidden = false
		}
		for name, rule := range rules {
			rule.Approval = nil
			rule.Alarm = nil
			rule.Hold = 0
			rules[name] = rule
		}
	}
	for i, plugin := range d.Plugins {
		open(plugin.Tools, m.Plugins[i].Tools)
	}
	for i, server := range d.Servers {
		open(server.Tools, m.Servers[i].Tools)
	}
}
