package guest

import (
	"bytes"

	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// IsText reports whether a tool's output must be kept byte for byte although it may be
// JSON. Kept as a value it would lose its layout, which matters if it shows a file.
func IsText(plugin manifest.Plugin, tool Tool, output []byte) bool {
	if plugin.Wasm == "builtin:files" {
		return tool.Export == "read_file"
	}
	// The result of a plugin that makes requests is a value for {{result.…}}.
	mayShowFile := plugin.Files != manifest.None && len(plugin.HTTP) == 0
	return mayShowFile && bytes.ContainsRune(bytes.TrimSpace(output), '\n')
}
