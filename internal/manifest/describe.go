package manifest

import (
	"go.yaml.in/yaml/v3"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Describe returns a deployment as YAML with every default filled in, for comparing it with
// another. Durations are in nanoseconds.
func (d *Deployment) Describe() (string, error) {
	code := map[string]string{}
	for i, plugin := range d.Plugins {
		code[d.Manifest.Plugins[i].Name] = plugin.Digest
		for at, digest := range plugin.Mounts {
			code[d.Manifest.Plugins[i].Name+at] = digest
		}
	}
	pinned := map[string]PinnedServer{}
	for i, server := range d.Servers {
		pinned[d.Manifest.Servers[i].Name] = server
	}
	doc, err := record.Encode(struct {
		Manifest
		Code   map[string]string       `json:"plugin_digests,omitempty"`
		Script string                  `json:"script_digest,omitempty"`
		Pinned map[string]PinnedServer `json:"server_tools,omitempty"`
	}{d.Manifest, code, d.Script, pinned})
	if err != nil {
		return "", err
	}
	// JSON is YAML, and a node keeps the order of its keys.
	var root yaml.Node
	if err := yaml.Unmarshal(doc, &root); err != nil {
		return "", err
	}
	toBlockStyle(&root)
	text, err := yaml.Marshal(&root)
	return string(text), err
}

func toBlockStyle(n *yaml.Node) {
	n.Style = 0
	for _, child := range n.Content {
		toBlockStyle(child)
	}
}
