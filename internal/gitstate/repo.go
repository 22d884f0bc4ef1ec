// Package gitstate reads, plans and restores a git repository's state by meaning: HEAD,
// branches, tags, stashes, the index, and an unfinished merge or rebase.
//
// It never touches the work tree's files, deletes no object, and moves no remote-tracking
// branch. An agent can write a repository's configuration, so no program named there is run.
package gitstate

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Repo locates one work tree and its repository. All paths are absolute.
type Repo struct {
	// WorkTree is the directory of checked-out files.
	WorkTree string
	// GitDir holds this work tree's HEAD and index.
	GitDir string
	// CommonDir holds objects and branches. It differs from GitDir in a linked worktree.
	CommonDir string
}

// Find returns the repository whose work tree starts exactly at dir. It only reads files.
func Find(dir string) (Repo, bool) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Repo{}, false
	}
	gitDir := filepath.Join(dir, ".git")
	if !isDir(gitDir) {
		target, ok := strings.CutPrefix(readLine(gitDir), "gitdir: ")
		if !ok {
			return Repo{}, false
		}
		gitDir = resolve(dir, target)
	}
	commonDir := gitDir
	target := readLine(filepath.Join(gitDir, "commondir"))
	if target != "" {
		commonDir = resolve(gitDir, target)
	}
	_, err = os.Lstat(filepath.Join(gitDir, "HEAD"))
	if err != nil || !isDir(filepath.Join(commonDir, "objects")) || !isDir(filepath.Join(commonDir, "refs")) {
		return Repo{}, false
	}
	return Repo{WorkTree: dir, GitDir: gitDir, CommonDir: commonDir}, true
}

// Enclosing returns the innermost repository whose work tree holds dir.
func Enclosing(dir string) (Repo, bool) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Repo{}, false
	}
	for {
		repo, ok := Find(dir)
		if ok || dir == filepath.Dir(dir) {
			return repo, ok
		}
		dir = filepath.Dir(dir)
	}
}

// These settings are matched as git itself writes them.
var (
	workTreeSetting = regexp.MustCompile(`(?m)^\s*worktree\s*=\s*"?(.*?)"?\s*$`)
	bareSetting     = regexp.MustCompile(`(?m)^\s*bare\s*=\s*true\s*$`)
)

// isBare reports whether the repository has no main checkout.
func (r Repo) isBare() bool {
	config, _ := readFile(filepath.Join(r.CommonDir, "config"))
	return bareSetting.Match(config)
}

// MainWorkTree returns the checkout that a linked worktree was added to. For any other
// work tree, and where the repository is bare, it returns WorkTree.
func (r Repo) MainWorkTree() string {
	if r.GitDir == r.CommonDir {
		return r.WorkTree
	}
	// A submodule's repository lies inside its parent's, and names its checkout.
	config, _ := readFile(filepath.Join(r.CommonDir, "config"))
	match := workTreeSetting.FindSubmatch(config)
	if match != nil {
		return resolve(r.CommonDir, string(match[1]))
	}
	if filepath.Base(r.CommonDir) == ".git" && !r.isBare() {
		return filepath.Dir(r.CommonDir)
	}
	return r.WorkTree
}

// otherGitDirs returns the GitDir of each of the repository's other work trees.
func (r Repo) otherGitDirs() []string {
	var dirs []string
	if r.GitDir != r.CommonDir {
		dirs = append(dirs, r.CommonDir)
	}
	linked, _ := os.ReadDir(filepath.Join(r.CommonDir, "worktrees"))
	for _, entry := range linked {
		dir := filepath.Join(r.CommonDir, "worktrees", entry.Name())
		if entry.IsDir() && !sameFile(dir, r.GitDir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// resolve follows a path that one of git's files gives, relative to base.
func resolve(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	physical, err := filepath.EvalSymlinks(base)
	if err == nil {
		base = physical
	}
	return filepath.Join(base, path)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// readFile reads a regular file of up to MaxEncoded bytes. It does not wait on a pipe.
func readFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fault.New(fault.Corrupt, "%q is not a regular file", path)
	}
	if info.Size() > MaxEncoded {
		return nil, tooLarge()
	}
	return io.ReadAll(io.LimitReader(file, MaxEncoded))
}

// readLine returns a one-line file's text, or "" if it cannot be read.
func readLine(path string) string {
	data, _ := readFile(path)
	return strings.TrimRight(string(data), "\r\n")
}
