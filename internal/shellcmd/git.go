package shellcmd

import (
	"slices"
	"strings"
)

// gitCall is a call of one of git's commands.
type gitCall struct {
	dir     string
	command string
	arguments
}

// localGit holds the commands of git's that change only the repository and its files. Those that
// make commits are not among them, since they run hooks.
var localGit = strings.Fields("add branch checkout clean mv reset restore rm stash switch tag")

func (s *shell) parseGit(args []string) gitCall {
	global := options{valued: "-C -c --git-dir --work-tree", first: true}.parse(args)
	call := gitCall{dir: s.dir}
	if dir, ok := global.value("-C", "--work-tree"); ok {
		call.dir = s.absolute(dir)
	}
	if len(global.operands) > 0 {
		call.command = global.operands[0]
		call.arguments = options{valued: "-e -m --exclude"}.parse(global.operands[1:])
	}
	return call
}

// git notes the work that a call throws away, and reports whether it does nothing else.
func (s *shell) git(call gitCall) bool {
	there := s.subshell()
	there.dir = call.dir
	discards := call.command == "restore" || call.has("--hard") || call.command == "checkout" && (call.has("-f", "--force") || slices.Contains(call.operands, "."))
	switch {
	case call.command == "clean" && call.has("-n", "--dry-run"):
	case call.command == "clean" && len(call.operands) == 0:
		there.sweep("git clean", []string{"./" + unknown})
	case call.command == "clean":
		there.sweep("git clean", call.operands)
	case call.command == "worktree" && call.has("-f", "--force") && len(call.operands) > 1 && call.operands[0] == "remove":
		there.sweep("git worktree", call.operands[1:])
		return false
	case discards:
		there.target(workTreeOf(call.dir), Checkout)
	case slices.Contains(localGit, call.command):
		there.target(workTreeOf(call.dir), Add)
	default:
		return false
	}
	return true
}
