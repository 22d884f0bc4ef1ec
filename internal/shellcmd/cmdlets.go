package shellcmd

import (
	"slices"
	"strings"
)

// cmdlets gives, for each name of PowerShell's and cmd's, what it does in a POSIX shell's words.
var cmdlets = func() map[string]string {
	all := map[string]string{}
	for does, names := range map[string]string{
		"rm":    "remove-item ri rm del erase rd rmdir",
		"mv":    "move-item mi mv move",
		"cp":    "copy-item cpi cp copy",
		"tee":   "set-content clear-content clc out-file",
		"mkdir": "mkdir md",
		"cd":    "set-location sl cd chdir push-location pushd",
		"popd":  "pop-location popd",
		"ls":    "get-childitem gci ls dir",
		"cat":   "where-object where ? foreach-object foreach % select-object select sort-object sort",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = does
		}
	}
	return all
}()

// The parameters that matter here, and the others that take a value. Any may be shortened, and the
// first that fits is meant.
var (
	cmdletSwitches = strings.Fields("recurse whatif append force file")
	cmdletValues   = strings.Fields("path literalpath filepath destination filter include exclude value encoding erroraction ea depth")
)

// parseCmdlet takes apart the arguments of a cmdlet, or of a command of cmd's. Those that name the paths
// to work on become operands.
func (s *shell) parseCmdlet(args []string) arguments {
	given := arguments{values: map[string]string{}}
	for i := 0; i < len(args); i++ {
		if isSwitchOfCmd(args[i]) {
			given.values[strings.ToLower(strings.TrimLeft(args[i], "/"))] = ""
			continue
		}
		if !isOption(args[i]) {
			given.operands = append(given.operands, s.windowsPath(args[i]))
			continue
		}
		name := parameterNamed(args[i])
		switch {
		case !slices.Contains(cmdletValues, name) || i+1 == len(args):
			given.values[name] = ""
		case strings.HasSuffix(name, "path"):
			// The next argument is an operand.
		default:
			i++
			given.values[name] = s.windowsPath(args[i])
		}
	}
	return given
}

// isSwitchOfCmd matches /s, and the //s that is written in Git Bash.
func isSwitchOfCmd(arg string) bool {
	letters := strings.TrimLeft(arg, "/")
	return len(letters) == 1 && letters != arg
}

func parameterNamed(arg string) string {
	short, _, _ := strings.Cut(strings.ToLower(arg[1:]), ":")
	for _, name := range slices.Concat(cmdletSwitches, cmdletValues) {
		if short != "" && strings.HasPrefix(name, short) {
			return name
		}
	}
	return short
}

// cmdlet notes what a command of PowerShell's or cmd's does, and returns the paths that it passes on.
func (s *shell) cmdlet(words []string, piped string) string {
	does := cmdlets[strings.ToLower(words[0])]
	if does == "" {
		words[0] = strings.ReplaceAll(words[0], `\`, "/")
		return s.run(words, piped).output
	}
	given := s.parseCmdlet(words[1:])
	paths := given.operands
	if len(paths) == 0 {
		paths = strings.Split(strings.TrimSuffix(piped, "\n"), "\n")
	}
	switch {
	case given.has("whatif"):
	case does == "cat":
		return piped
	case does == "ls":
		return listedBy(given)
	case does == "rm" && given.has("recurse", "s"):
		s.sweep(words[0], paths)
	case does == "rm":
		s.remove(arguments{operands: paths})
	case does == "tee" && !given.has("append"):
		s.target(paths[0], Overwrite)
	case does == "mv" || does == "cp":
		if to, named := given.value("destination"); named {
			paths = append(paths, to)
		}
		s.transfer(does, arguments{operands: paths})
	case does != "tee":
		s.run(append([]string{does}, given.operands...), unknown)
	}
	return unknown
}

// listedBy returns lines for whatever Get-ChildItem finds.
func listedBy(given arguments) string {
	found := search{starts: given.operands}
	if len(found.starts) == 0 {
		found.starts = []string{"."}
	}
	filter, _ := given.value("filter")
	found.named = strings.TrimPrefix(filter, "./")
	return strings.Join(found.found(), "\n") + "\n"
}
