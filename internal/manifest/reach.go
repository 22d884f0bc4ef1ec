package manifest

import (
	"net/http"
	"slices"
	"strings"
)

// fileReaders are the exports of builtin:files that write nothing, whatever it is granted.
var fileReaders = []string{"read_file", "list_files", "search_files"}

// ReadOnly reports whether a call is known to change no state or file, and to have no effect.
func (b Binding) ReadOnly() bool {
	if b.Server != nil {
		return slices.Contains(b.Server.ReadOnly, b.Tool.Name)
	}
	if b.Function != nil {
		return b.Function.ReadOnly
	}
	if b.Database != nil {
		return b.Tool.Name == b.Database.QueryTool()
	}
	p := b.Plugin
	if p.Wasm == builtinFiles && slices.Contains(fileReaders, b.Tool.Export) {
		return true
	}
	return b.Digest != "" && p.State != Write && p.Files != Write && len(p.Topics)+len(p.Databases) == 0 && !slices.ContainsFunc(p.HTTP, Grant.allowsEffects)
}

// Outside reports whether a call may reach more than its own process and workspace.
func (b Binding) Outside() bool {
	if b.Shell != nil {
		return b.Shell.Irreversible()
	}
	return b.Digest == "" || len(b.Plugin.HTTP)+len(b.Plugin.Topics)+len(b.Plugin.Databases) > 0
}

func (g Grant) allowsEffects() bool {
	changes := func(method string) bool { return method != "GET" && method != "HEAD" }
	return g.Effects == "all" || len(g.Methods) == 0 || slices.ContainsFunc(g.Methods, changes)
}

// HasEffects reports whether a call may change the world in a way that only its own reverse takes back.
func (b Binding) HasEffects() bool {
	switch request := b.Rules.Request; {
	case b.Shell != nil:
		return b.Shell.Irreversible()
	case b.Server != nil, b.Function != nil:
		return !b.ReadOnly()
	case request != nil:
		return !slices.ContainsFunc(b.Plugin.HTTP, func(g Grant) bool { return g.onlyReads(*request) })
	}
	return slices.ContainsFunc(b.Plugin.HTTP, Grant.allowsEffects)
}

func (g Grant) onlyReads(request Request) bool {
	address, _, _ := strings.Cut(request.URL, "?")
	listed := func(pattern string) bool {
		method, path, _ := strings.Cut(pattern, " ")
		return method == request.Method && strings.HasSuffix(address, path)
	}
	safe := request.Method == http.MethodGet || request.Method == http.MethodHead
	return strings.HasPrefix(request.URL, strings.TrimSuffix(g.URL, "/")) && (safe && g.Effects != "all" || slices.ContainsFunc(g.ReadOnly, listed))
}
