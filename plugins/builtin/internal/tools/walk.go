package main

import (
	"fmt"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRule is a line of a .gitignore file.
type ignoreRule struct {
	// dir holds the file, and glob is relative to it.
	dir, glob        string
	negated, dirOnly bool
}

// withIgnoreFile adds the rules of a directory's .gitignore, if it has one.
func withIgnoreFile(rules []ignoreRule, dir string) []ignoreRule {
	doc, err := readDocument(path.Join(dir, ".gitignore"))
	if err != nil {
		return rules
	}
	rules = slices.Clip(rules)
	for line := range strings.Lines(doc.text) {
		line = trimLineEnd(line)
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{dir: dir}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		// Git has no {a,b}, and its "dir/**" does not match dir itself.
		line = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(line)
		if strings.HasSuffix(line, "/**") {
			line += "/*"
		}
		rule.glob = anchor(line)
		rules = append(rules, rule)
	}
	return rules
}

// anchor makes a glob without a slash match at any depth.
func anchor(glob string) string {
	if !strings.Contains(glob, "/") {
		return "**/" + glob
	}
	return strings.TrimPrefix(glob, "/")
}

func relativeTo(dir, name string) string {
	if dir == "." {
		return name
	}
	return strings.TrimPrefix(name, dir+"/")
}

func ignored(rules []ignoreRule, name string, isDir bool) bool {
	for _, rule := range slices.Backward(rules) {
		if matched, _ := doublestar.Match(rule.glob, relativeTo(rule.dir, name)); matched && (isDir || !rule.dirOnly) {
			return !rule.negated
		}
	}
	return path.Base(name) == ".git"
}

// filesUnder yields, in order, the files under start that match glob and are not
// ignored. It follows no symlink. Naming an ignored path as start lists it anyway.
func filesUnder(start, glob string) (iter.Seq[string], error) {
	start, err := resolve(start)
	if err != nil {
		return nil, err
	}
	if !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("the glob %q is malformed", glob)
	}
	info, err := os.Stat(start)
	if err != nil {
		return nil, failed("read", start, err)
	}
	if !info.IsDir() {
		return slices.Values([]string{start}), nil
	}
	var rules []ignoreRule
	if start != "." {
		dir := "."
		for part := range strings.SplitSeq(start, "/") {
			rules, dir = withIgnoreFile(rules, dir), path.Join(dir, part)
		}
	}
	matches := func(name string) bool {
		return glob == "" || doublestar.MatchUnvalidated(anchor(glob), name) ||
			doublestar.MatchUnvalidated(anchor(glob), relativeTo(start, name))
	}
	return func(yield func(string) bool) {
		walk(start, rules, func(name string) bool { return !matches(name) || yield(name) })
	}, nil
}

func walk(dir string, rules []ignoreRule, yield func(string) bool) bool {
	// A directory that cannot be read is a protected one, and is left out.
	entries, _ := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == ".gitignore" }) {
		rules = withIgnoreFile(rules, dir)
	}
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case ignored(rules, name, entry.IsDir()):
		case entry.IsDir() && !walk(name, rules, yield), entry.Type().IsRegular() && !yield(name):
			return false
		}
	}
	return true
}
