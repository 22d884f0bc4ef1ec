package plugins

import (
	"cmp"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

const (
	builtinFiles = "builtin:files"
	builtinHTTP  = "builtin:http"
	httpTool     = "http_request"
)

var (
	fileReaders = []string{"read_file", "list_files", "search_files"}
	fileWriters = []string{"write_file", "edit_file", "patch_apply", "move_file", "delete_file"}

	// builtinTools shares out the tools of the one built-in module.
	builtinTools = map[string][]string{
		"builtin:state":    {"update_state"},
		"builtin:messages": {"send_message"},
		builtinHTTP:        {httpTool},
		builtinFiles:       slices.Concat(fileReaders, fileWriters),
	}
)

// builtinShare returns the described tools that belong to spec's plugin.
func builtinShare(described []guest.Tool, spec manifest.Plugin) []guest.Tool {
	names, builtin := builtinTools[spec.Wasm]
	if !builtin {
		return described
	}
	var share []guest.Tool
	for _, name := range names {
		if i := slices.IndexFunc(described, named(name)); i >= 0 {
			share = append(share, described[i])
		}
	}
	return share
}

// narrowBuiltin keeps from the model the built-in tools that it should not try.
func narrowBuiltin(tools []guest.Tool, spec manifest.Plugin) []guest.Tool {
	switch {
	case spec.Wasm == builtinFiles && spec.Files != manifest.Write:
		return slices.DeleteFunc(tools, func(tool guest.Tool) bool {
			return slices.Contains(fileWriters, cmp.Or(tool.Export, tool.Name))
		})
	case spec.Wasm == builtinHTTP:
		return withoutRawRequest(tools, spec)
	default:
		return tools
	}
}

// withoutRawRequest withholds http_request once the manifest declares requests,
// since it would be a way round their approvals and limits. It stays, hidden, if
// the manifest refers to it, and `hidden: false` offers it after all.
func withoutRawRequest(tools []guest.Tool, spec manifest.Plugin) []guest.Tool {
	raw, referred := spec.Tools[httpTool]
	declares := false
	for _, tool := range spec.Tools {
		declares = declares || tool.Request != nil
		referred = referred || tool.Compensate != nil && tool.Compensate.Tool == httpTool || tool.Before != nil && tool.Before.Tool == httpTool
	}
	i := slices.IndexFunc(tools, named(httpTool))
	switch {
	case i < 0 || !declares || raw.Request != nil || raw.Hidden != nil:
	case referred:
		tools[i].Hidden = true
	default:
		tools = slices.Delete(tools, i, i+1)
	}
	return tools
}
