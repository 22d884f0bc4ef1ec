package manifest

import "slices"

// fileReaders are the exports of builtin:files that write nothing, whatever it is granted.
var fileReaders = []string{"read_file", "list_files", "search_files"}

// ReadOnly reports whether a call is known to change no state or file, and to have no effect.
func (b Binding) ReadOnly() bool {
	if b.Server != nil {
		return slices.Contains(b.Server.ReadOnly, b.Tool.Name)
	}
	p := b.Plugin
	if p.Wasm == builtinFiles && slices.Contains(fileReaders, b.Tool.Export) {
		return true
	}
	return b.Digest != "" && p.State != Write && p.Files != Write && len(p.Topics) == 0 && !slices.ContainsFunc(p.HTTP, Grant.allowsEffects)
}

// Outside reports whether a call may reach more than its own process and workspace.
func (b Binding) Outside() bool {
	if b.Shell != nil {
		return b.Shell.Irreversible()
	}
	return b.Digest == "" || len(b.Plugin.HTTP)+len(b.Plugin.Topics) > 0
}

func (g Grant) allowsEffects() bool {
	changes := func(method string) bool { return method != "GET" && method != "HEAD" }
	return g.Effects == "all" || len(g.Methods) == 0 || slices.ContainsFunc(g.Methods, changes)
}
