package shellcmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// filters pass on some of the lines that they read.
var filters = strings.Fields("cat egrep grep head sort tac tail uniq")

// outputOf returns what a program prints, as far as that says which paths a later one gets.
func (s *shell) outputOf(name string, args []string, input string) string {
	given := options{valued: "-e -m -n -c -g -t -A -B -C --include --exclude --exclude-dir"}.parse(args)
	first := unknown
	if len(given.operands) > 0 {
		first = given.operands[0]
	}
	switch {
	case name == "pwd":
		return s.dir + "\n"
	case name == "echo":
		return strings.Join(options{first: true}.parse(args).operands, " ") + "\n"
	case name == "printf":
		return strings.Join(args, " ") + unknown
	case name == "mktemp":
		return s.temporary(options{valued: "-p"}.parse(args)) + "\n"
	case name == "dirname" && isKnown(first):
		return filepath.Dir(first) + "\n"
	case name == "realpath" || name == "readlink" && given.has("-f"):
		return s.absolute(first) + "\n"
	case name == "find":
		return strings.Join(parseFind(args).found(), "\n") + "\n"
	case name == "git":
		return s.outputOfGit(args)
	case name == "ls" && given.has("-d"):
		return strings.Join(given.operands, "\n") + "\n"
	case name == "ls":
		return anythingIn(given.operands)
	case (name == "grep" || name == "rg") && given.has("-l", "-L", "--files-with-matches"):
		return anythingIn(given.operands[min(1, len(given.operands)):])
	case slices.Contains(filters, name) && (name != "cat" || len(args) == 0):
		return input
	}
	return unknown
}

// anythingIn returns lines for whatever is listed of some paths, or else of the working directory.
func anythingIn(paths []string) (lines string) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || info.IsDir() || !filepath.IsAbs(path) {
			path += "/" + unknown
		}
		lines += path + "\n"
	}
	return lines
}

// temporary returns a path such as mktemp would make.
func (s *shell) temporary(given arguments) string {
	dir, named := given.value("-p", "--tmpdir")
	if len(given.operands) > 0 && !named && !given.has("-t") {
		return given.operands[0]
	}
	if dir == "" {
		dir = os.TempDir()
	}
	made := filepath.Join(s.absolute(dir), "tmp.XXXXXXXXXX")
	s.made[made] = true
	return made
}

func (s *shell) outputOfGit(args []string) string {
	call := s.parseGit(args)
	switch {
	case call.command == "rev-parse" && call.has("--show-toplevel"):
		return workTreeOf(call.dir) + "\n"
	case call.command == "ls-files" || call.has("--name-only"):
		return anythingIn(nil)
	}
	return unknown
}

// workTreeOf returns the top of the repository that holds a directory, or else the directory.
func workTreeOf(dir string) string {
	for top := dir; isKnown(top) && top != filepath.Dir(top); top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top
		}
	}
	return dir
}
