package gitstate

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Tracked is the set of paths in the index. Paths have slashes, and are relative to the
// work tree. The zero value is empty.
type Tracked struct {
	paths []string // Sorted.
}

// Tracked lists what the index holds. With a State at hand, State.Tracked saves a process.
func (r Repo) Tracked(ctx context.Context) (Tracked, error) {
	output, err := r.git(ctx, "ls-files", "-z")
	return Tracked{paths: split(output, "\x00")}, err
}

// Tracked lists what the state's index holds.
func (s State) Tracked() Tracked {
	paths := make([]string, len(s.Index))
	for i, entry := range s.Index {
		paths[i] = entry.Path
	}
	return Tracked{paths: paths}
}

// Has reports whether path is a tracked file or a submodule.
func (t Tracked) Has(path string) bool {
	_, found := slices.BinarySearch(t.paths, path)
	return found
}

// HasUnder reports whether anything below dir is tracked. The root is "" or ".".
func (t Tracked) HasUnder(dir string) bool {
	if dir == "" || dir == "." {
		return len(t.paths) > 0
	}
	prefix := strings.TrimSuffix(dir, "/") + "/"
	i, _ := slices.BinarySearch(t.paths, prefix)
	return i < len(t.paths) && strings.HasPrefix(t.paths[i], prefix)
}

// ExcludeFiles returns the paths of the user's global ignore file and of info/exclude, in
// that order: a later one's rules win. They need not exist. Git is asked only if a
// configuration file names an ignore file or includes another.
func (r Repo) ExcludeFiles(ctx context.Context) []string {
	global := userFile("ignore")
	if slices.ContainsFunc(r.configFiles(), mayNameIgnoreFile) {
		output, err := r.git(ctx, "config", "-z", "--path", "--get", "core.excludesFile")
		if err == nil {
			global = strings.TrimSuffix(output, "\x00")
		}
	}
	exclude := filepath.Join(r.CommonDir, "info", "exclude")
	if global == "" {
		return []string{exclude}
	}
	return []string{resolve(r.WorkTree, global), exclude}
}

var ignoreSetting = regexp.MustCompile(`(?i)excludesfile|\[\s*include`)

func mayNameIgnoreFile(config string) bool {
	data, _ := readFile(config)
	return ignoreSetting.Match(data)
}

// configFiles lists the files that git may take settings from.
func (r Repo) configFiles() []string {
	return []string{
		cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"),
		"/usr/local/etc/gitconfig",
		"/opt/homebrew/etc/gitconfig",
		userFile("config"),
		cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home(), ".gitconfig")),
		filepath.Join(r.CommonDir, "config"),
		filepath.Join(r.GitDir, "config.worktree"),
	}
}

// userFile returns the path of a file in the user's git directory, or "" without a home.
func userFile(name string) string {
	base := os.Getenv("XDG_CONFIG_HOME")
	if base == "" && home() != "" {
		base = filepath.Join(home(), ".config")
	}
	if base == "" {
		return ""
	}
	return filepath.Join(base, "git", name)
}

// home is where git looks for the user's files. Windows seldom has HOME.
func home() string { return cmp.Or(os.Getenv("HOME"), os.Getenv("USERPROFILE")) }
