package workspace

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/unstitch-dev/unstitch/internal/gitstate"
)

// maxIgnoreFile is how much of a file of ignore rules is read.
const maxIgnoreFile = 1 << 20

// glob is a valid pattern for paths.
type glob struct {
	pattern string
	// anyDepth makes it match a path's last name. That is so if it has no slash.
	anyDepth bool
}

func newGlob(pattern string) glob {
	return glob{strings.TrimPrefix(pattern, "/"), !strings.Contains(pattern, "/")}
}

func (g glob) matches(name string) bool {
	if g.anyDepth {
		name = path.Base(name)
	}
	return doublestar.MatchUnvalidated(g.pattern, name)
}

// ignoreRule is a line of a .gitignore file.
type ignoreRule struct {
	// dir is what the glob is relative to.
	dir string
	// above leads from there to the root, for a rule from outside the workspace.
	above string
	glob
	negated, dirOnly bool
}

// ignoreRules holds the rules that apply in a directory. The last that matches decides.
type ignoreRules []ignoreRule

func (rules ignoreRules) ignore(name string, isDir bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (isDir || !rule.dirOnly) && rule.matches(rule.above+relativeTo(rule.dir, name)) {
			return !rule.negated
		}
	}
	return false
}

func relativeTo(dir, name string) string {
	if dir == "." {
		return name
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, dir), "/")
}

// ignoreRulesIn adds a directory's own rules to those from above it: the info/exclude of
// a repository that starts there, and then its .gitignore.
func (w *Workspace) ignoreRulesIn(dir string, above ignoreRules) ignoreRules {
	rules := slices.Clip(above)
	info, _ := w.lstat(path.Join(dir, ".git"))
	if info != nil {
		_, common := gitDirs(filepath.Join(w.root.Name(), dir, ".git"))
		rules = rules.with(dir, readSmallFile(filepath.Join(common, "info", "exclude")))
	}
	file, _, err := w.open(path.Join(dir, ".gitignore"))
	if err != nil {
		return rules
	}
	return rules.with(dir, readAndClose(file))
}

// readSmallFile returns nothing for a file that cannot be read, as git does.
func readSmallFile(name string) string {
	file, err := os.OpenFile(name, readFlags, 0)
	if err != nil {
		return ""
	}
	return readAndClose(file)
}

func readAndClose(file *os.File) string {
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxIgnoreFile))
	return string(content)
}

// gitSyntax turns git's patterns into the matcher's. Git has no {a,b}, and has named classes.
var gitSyntax = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9",
	"[:xdigit:]", "0-9a-fA-F", "[:blank:]", " \t", "[:space:]", " \t-\r")

func (rules ignoreRules) with(dir, text string) ignoreRules {
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		line = strings.TrimRight(line, "\r\n")
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{dir: dir}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		line = gitSyntax.Replace(line)
		// Git's "dir/**" does not match dir itself.
		if strings.HasSuffix(line, "/**") {
			line += "/*"
		}
		if doublestar.ValidatePattern(line) {
			rule.glob = newGlob(line)
			rules = append(rules, rule)
		}
	}
	return rules
}

// rulesFromAbove returns what a repository ignores of the workspace before its own files have a
// say: by the user's rules, by info/exclude, and by the directories above the root. Rules that
// ignore the root itself say nothing of what is in it.
func (w *Workspace) rulesFromAbove(ctx context.Context, repo gitstate.Repo, dir string) ignoreRules {
	var rules ignoreRules
	for _, file := range repo.ExcludeFiles(ctx) {
		rules = rules.with(".", readSmallFile(file))
	}
	way, err := filepath.Rel(repo.WorkTree, filepath.Join(w.Path(), dir))
	if err != nil {
		return nil
	}
	way = filepath.ToSlash(way)
	for step := range prefixes(way) {
		parent := path.Dir(step)
		rules = rules.with(parent, readSmallFile(filepath.Join(repo.WorkTree, parent, ".gitignore")))
		if rules.ignore(step, true) {
			return nil
		}
	}
	for i, rule := range rules {
		if way != "." {
			rules[i].above = relativeTo(rule.dir, way) + "/"
		}
		rules[i].dir = dir
	}
	return rules
}
