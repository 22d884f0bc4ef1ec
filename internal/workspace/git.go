package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Site returns where the workspace is, and what git has checked out in the repository that
// holds it. It reads git's files, and runs nothing.
func (w *Workspace) Site() tree.Site {
	site := tree.Site{Workspace: w.Path()}
	for dir := w.Path(); ; dir = filepath.Dir(dir) {
		dotGit := filepath.Join(dir, ".git")
		_, err := os.Stat(dotGit)
		if err == nil {
			site.Head = gitHead(gitDirs(dotGit))
		}
		if err == nil || dir == filepath.Dir(dir) {
			return site
		}
	}
}

// gitDirs returns the directory that a .git stands for, and the one that it shares with
// other worktrees. In a submodule or a linked worktree, .git is a file that names the
// first. No tool can write one.
func gitDirs(dotGit string) (own, common string) {
	follow := func(from, written string) string {
		written = strings.TrimSpace(written)
		if filepath.IsAbs(written) {
			return written
		}
		return filepath.Join(from, written)
	}
	named, isFile := strings.CutPrefix(readSmallFile(dotGit), "gitdir: ")
	if !isFile {
		return dotGit, dotGit
	}
	own = follow(filepath.Dir(dotGit), named)
	return own, follow(own, readSmallFile(filepath.Join(own, "commondir")))
}

// gitHead returns a branch and its commit, or whichever of them there is. It returns
// nothing for a repository that keeps its refs in a reftable.
func gitHead(own, common string) string {
	head := readSmallFile(filepath.Join(own, "HEAD"))
	branch, onBranch := strings.CutPrefix(strings.TrimSpace(head), "ref: refs/heads/")
	if !onBranch {
		return shortHash(head)
	}
	if branch == ".invalid" || len(branch) > maxNameLength || !filepath.IsLocal(branch) {
		return ""
	}
	commit := shortHash(readSmallFile(filepath.Join(common, "refs", "heads", branch)))
	if commit == "" {
		commit = packedBranch(common, branch)
	}
	if commit == "" {
		return branch
	}
	return fmt.Sprintf("%s at %s", branch, commit)
}

func packedBranch(common, branch string) string {
	for line := range strings.Lines(readSmallFile(filepath.Join(common, "packed-refs"))) {
		hash, found := strings.CutSuffix(line, " refs/heads/"+branch+"\n")
		if found {
			return shortHash(hash)
		}
	}
	return ""
}

// shortHash returns nothing for text that is not a commit's hash.
func shortHash(text string) string {
	const shortest, shown = 40, 12
	hash := strings.TrimSpace(text)
	if len(hash) < shortest || strings.Trim(hash, "0123456789abcdef") != "" {
		return ""
	}
	return hash[:shown]
}
