package shell

import (
	"io"
	"os"
	"path/filepath"
	"strings"
)

// This file finds what git and Java need from outside the workspace and the system's directories.

// sharedByWorktrees is what a linked worktree reads of its repository. The rest is left out,
// since a bare repository can have other worktrees in it.
var sharedByWorktrees = strings.Fields("HEAD config objects refs packed-refs reftable info logs shallow")

// gitMounts shows the repository of a workspace that is a linked worktree or a submodule. A
// command can make a .git file where there is none, so the repository must name the workspace too.
func (c Command) gitMounts() []mount {
	pointer := filepath.Join(c.Dir, ".git")
	named, isLink := strings.CutPrefix(smallFile(pointer), "gitdir: ")
	gitDir := relativeTo(c.Dir, named)
	target := realPath(gitDir)
	if !isLink || target == "" || within(target, c.Dir) || within(target, realPath(c.Home)) {
		return nil
	}
	own := mount{"--ro-bind", target, gitDir}
	backlink := relativeTo(target, smallFile(filepath.Join(target, "gitdir")))
	if filepath.Base(filepath.Dir(target)) == "worktrees" && realPath(backlink) == pointer {
		mounts := []mount{own}
		for _, name := range sharedByWorktrees {
			mounts = append(mounts, mount{"--ro-bind-try", filepath.Join(target, "../..", name), filepath.Join(gitDir, "../..", name)})
		}
		return mounts
	}
	for line := range strings.Lines(smallFile(filepath.Join(target, "config"))) {
		worktree, found := strings.CutPrefix(strings.TrimSpace(line), "worktree = ")
		if found && realPath(relativeTo(target, worktree)) == c.Dir {
			return []mount{own}
		}
	}
	return nil
}

// smallFile returns the start of a regular file without the space around it, or nothing.
func smallFile(path string) string {
	const most = 64 << 10
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, most))
	return strings.TrimSpace(string(text))
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// javaSettings returns the parts of Java that distributions move to /etc. Those for remote
// management are left out, since they hold passwords.
func javaSettings() []string {
	all, _ := filepath.Glob("/etc/java*/*") // The pattern is valid.
	paths := []string{"/etc/pki/java", "/etc/maven/m2.conf", "/etc/maven/logging"}
	for _, path := range all {
		if filepath.Base(path) != "management" {
			paths = append(paths, path)
		}
	}
	return paths
}
