package shellcmd

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// wrapper is a program that runs the command which follows its own arguments.
type wrapper struct {
	// valued holds its options that take a value, and operands counts its arguments before the command.
	valued   string
	operands int
	// elsewhere says that the command runs in a container.
	elsewhere bool
}

// wrappers holds each by its name, which may include a subcommand.
var wrappers = map[string]wrapper{
	"sudo": {valued: "-u -g -h -p -C -D -R -T -U"}, "doas": {valued: "-u -C"},
	"command": {}, "builtin": {}, "exec": {valued: "-a"}, "nohup": {}, "time": {}, "setsid": {}, "stdbuf": {valued: "-i -o -e"},
	"nice": {valued: "-n"}, "ionice": {valued: "-c -n"}, "timeout": {valued: "-k -s", operands: 1}, "busybox": {},
	"npx": {valued: "-p --package"}, "bunx": {}, "pnpx": {}, "uvx": {valued: "--from --with"},
	"npm exec": {}, "pnpm exec": {}, "pnpm dlx": {}, "yarn exec": {}, "yarn dlx": {}, "bundle exec": {},
	"uv run": {valued: "--with --python --project --extra --group"}, "poetry run": {}, "pipenv run": {}, "pipx run": {},
	"python -m": {}, "python3 -m": {}, "unstitch record": {valued: "--data"},
	"docker exec":         {valued: "-u -e -w --user --env --workdir", operands: 1, elsewhere: true},
	"docker compose exec": {valued: "-u -e -w --user --env --workdir", operands: 1, elsewhere: true},
	"docker-compose exec": {valued: "-u -e -w --user --env --workdir", operands: 1, elsewhere: true},
	"kubectl exec":        {valued: "-n -c --namespace --container --context", operands: 1, elsewhere: true},
}

var (
	shells        = strings.Fields("sh bash zsh dash ksh ash")
	windowsShells = strings.Fields("powershell pwsh cmd")
)

// programOf returns the name by which a program is known, as in "prisma" for "npx prisma@6".
func programOf(word string) string {
	name := strings.TrimSuffix(strings.TrimSuffix(path.Base(filepath.ToSlash(word)), ".exe"), ".cmd")
	if at := strings.LastIndex(name, "@"); at > 0 {
		return name[:at]
	}
	return name
}

// run follows one simple command.
func (s *shell) run(words []string, input string) outcome {
	if len(words) == 0 {
		return outcome{}
	}
	defer s.leave()
	if !s.enter() {
		return outcome{output: unknown}
	}
	if body := s.functions[words[0]]; body != nil {
		outer := s.args
		s.args = words[1:]
		defer func() { s.args = outer }()
		return s.statement(body, input)
	}
	name, args := programOf(words[0]), words[1:]
	if result, ok := s.builtIn(name, args, input); ok {
		return result
	}
	if result, ok := s.unwrap(name, args, input); ok {
		return result
	}
	s.Calls = append(s.Calls, Call{Program: name, Args: args, Input: input})
	if !s.changeFiles(name, args) && !reads(name, args) {
		s.Opaque = true
	}
	return outcome{output: s.outputOf(name, args, input)}
}

// builtIn follows the commands that change the shell itself, or that run one.
func (s *shell) builtIn(name string, args []string, input string) (result outcome, ok bool) {
	switch {
	case name == "cd" || name == "pushd":
		result.failed = !s.changeDir(options{}.parse(args).operands)
	case name == "popd":
		s.dir = unknown
	case name == "read":
		for _, variable := range (options{valued: "-d -n -p -t -u"}).parse(args).operands {
			s.vars[variable] = anyLine(input)
		}
	case name == "unset":
		for _, variable := range args {
			s.vars[variable] = ""
		}
	case name == "eval":
		return s.script(strings.Join(args, " "), input), true
	case name == "trap" && len(args) > 1:
		s.subshell().script(args[0], unknown)
	case name == "set" || name == ":" || name == "exit" || name == "wait" || name == "shift" || name == "return":
	case slices.Contains(shells, name):
		return s.runShell(args, input)
	case slices.Contains(windowsShells, strings.ToLower(name)):
		return outcome{output: unknown}, s.runWindowsShell(args)
	default:
		return result, false
	}
	return result, true
}

func anyLine(text string) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if len(lines) == 1 {
		return lines[0]
	}
	return anyOf(lines)
}

// changeDir reports false if the directory is certainly missing. The command then goes on where it was.
func (s *shell) changeDir(operands []string) bool {
	to, _ := s.variable("HOME")
	if len(operands) > 0 {
		to = operands[0]
	}
	if to == "-" {
		to = unknown
	}
	to = s.absolute(to)
	if info, err := os.Stat(to); (err != nil || !info.IsDir()) && isKnown(to) && !s.made[to] && !s.Opaque && !s.elsewhere {
		return false
	}
	s.dir = to
	return true
}

// runShell follows a script that is an argument or the input. One in a file is not read.
func (s *shell) runShell(args []string, input string) (outcome, bool) {
	given := options{valued: "-o -O", first: true}.parse(args)
	child := s.subshell()
	switch {
	case given.has("-c") && len(given.operands) > 0:
		child.args = given.operands[min(2, len(given.operands)):]
		return child.script(given.operands[0], input), true
	case len(given.operands) == 0 && input != unknown:
		return child.script(input, unknown), true
	}
	return outcome{}, false
}

// unwrap follows the programs that run another.
func (s *shell) unwrap(name string, args []string, input string) (outcome, bool) {
	switch name {
	case "env":
		return s.runWithEnv(args, input), true
	case "xargs":
		return s.runWithInput(args, input), true
	case "ssh":
		return s.runOverSSH(args, input), true
	}
	for n := range min(len(args), 2) + 1 {
		w, wraps := wrappers[strings.Join(append([]string{name}, args[:n]...), " ")]
		if !wraps {
			continue
		}
		given := options{valued: w.valued, first: true}.parse(args[n:])
		if name == "command" && given.has("-v", "-V") {
			return outcome{output: unknown}, true
		}
		words := given.operands[min(w.operands, len(given.operands)):]
		if dashes := slices.Index(words, "--"); w.elsewhere && dashes >= 0 {
			words = words[dashes+1:]
		}
		if name == "command" || name == "builtin" {
			return s.run(words, input), true
		}
		child := s.subshell()
		child.elsewhere = child.elsewhere || w.elsewhere
		return child.run(child.takeAssignments(words), input), true
	}
	return outcome{}, false
}

// takeAssignments sets the variables with which some words start, and returns the rest.
func (s *shell) takeAssignments(words []string) []string {
	for len(words) > 0 && strings.Contains(words[0], "=") {
		name, value, _ := strings.Cut(words[0], "=")
		s.vars[name] = value
		words = words[1:]
	}
	return words
}

func (s *shell) runWithEnv(args []string, input string) outcome {
	given := options{valued: "-u -C --unset --chdir", first: true}.parse(args)
	child := s.subshell()
	if dir, ok := given.value("-C", "--chdir"); ok {
		child.dir = s.absolute(dir)
	}
	return child.run(child.takeAssignments(given.operands), input)
}

// runWithInput follows xargs.
func (s *shell) runWithInput(args []string, input string) outcome {
	given := options{valued: "-I -n -P -L -d -a -s -E", first: true}.parse(args)
	words := slices.Clone(given.operands)
	if len(words) == 0 {
		return outcome{output: input}
	}
	if placeholder, ok := given.value("-I"); ok && placeholder != "" {
		return s.subshell().run(fillIn(words, placeholder, anyLine(input)), unknown)
	}
	return s.subshell().run(append(words, strings.Fields(input)...), unknown)
}

func fillIn(words []string, placeholder, value string) (filled []string) {
	for _, word := range words {
		filled = append(filled, bounded(strings.ReplaceAll(word, placeholder, value)))
	}
	return filled
}

// runOverSSH notes each remote call twice: as itself, and as the arguments of ssh.
func (s *shell) runOverSSH(args []string, input string) outcome {
	s.Opaque = true
	given := options{valued: "-b -c -D -E -F -i -J -l -L -m -o -p -R -S -W", first: true}.parse(args)
	remote := s.subshell()
	remote.elsewhere = true
	first := len(s.Calls)
	if len(given.operands) > 1 {
		remote.script(strings.Join(given.operands[1:], " "), input)
	} else if input != unknown {
		remote.script(input, unknown)
	}
	for _, call := range s.Calls[first:] {
		s.Calls = append(s.Calls, Call{Program: "ssh", Args: append([]string{call.Program}, call.Args...)})
	}
	return outcome{output: unknown}
}
