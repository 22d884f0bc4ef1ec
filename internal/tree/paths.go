package tree

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Selection picks the files with some names, and all that is under those that are directories.
type Selection []string

// Select reads names that are relative to a workspace, or absolute.
func Select(workspace string, names []string) Selection {
	var s Selection
	for _, name := range names {
		relative, err := filepath.Rel(workspace, name)
		if filepath.IsAbs(name) && err == nil && filepath.IsLocal(relative) {
			name = relative
		}
		s = append(s, norm.NFC.String(path.Clean(filepath.ToSlash(name))))
	}
	return s
}

// Has reports whether a path is picked. An empty selection picks all.
func (s Selection) Has(name string) bool {
	name = norm.NFC.String(name)
	return len(s) == 0 || slices.ContainsFunc(s, func(picked string) bool {
		rest, ok := strings.CutPrefix(name, picked)
		return picked == "." && !filepath.IsAbs(name) || ok && (rest == "" || rest[0] == '/')
	})
}
