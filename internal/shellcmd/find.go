package shellcmd

import (
	"slices"
	"strings"
)

// search is a call of find.
type search struct {
	starts []string
	// named is the pattern that all which it finds must fit, if there is one.
	named   string
	deletes bool
	// commands holds those that it runs, with {} for what it has found.
	commands [][]string
}

func parseFind(args []string) (f search) {
	for len(args) > 0 && slices.Contains([]string{"-H", "-L", "-P"}, args[0]) {
		args = args[1:]
	}
	for len(args) > 0 && !isOption(args[0]) && args[0] != "(" && args[0] != "!" {
		f.starts = append(f.starts, args[0])
		args = args[1:]
	}
	if len(f.starts) == 0 {
		f.starts = []string{"."}
	}
	plain := !slices.ContainsFunc(args, func(arg string) bool { return slices.Contains([]string{"-o", "-or", "!", "-not"}, arg) })
	for i := 0; i < len(args); i++ {
		switch args[i] {
		case "-delete":
			f.deletes = true
		case "-name":
			if plain && i+1 < len(args) {
				f.named = args[i+1]
			}
		case "-exec", "-execdir", "-ok":
			command := args[i+1:]
			if end := slices.IndexFunc(command, func(arg string) bool { return arg == ";" || arg == `\;` || arg == "+" }); end >= 0 {
				command = command[:end]
			}
			f.commands = append(f.commands, command)
			i += len(command)
		}
	}
	return f
}

// found returns a path for each start, which stands for whatever is found there.
func (f search) found() (paths []string) {
	for _, start := range f.starts {
		paths = append(paths, strings.TrimSuffix(start, "/")+"/"+unknown+f.named)
	}
	return paths
}

func (s *shell) find(f search) {
	if f.deletes {
		s.sweep("find", f.found())
	}
	for _, command := range f.commands {
		for _, path := range f.found() {
			s.subshell().run(fillIn(command, "{}", path), unknown)
		}
	}
}
