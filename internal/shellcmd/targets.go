package shellcmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Target is a path that a command changes, with all that is under it.
type Target struct {
	// Path is absolute. It ends in a separator if the command follows a symlink there.
	Path string
	Harm Harm
	// Named, if set, is a pattern. Only what has a name that fits it is changed, at any depth.
	Named string
}

// Harm is what becomes of a target.
type Harm int

// The kinds of harm.
const (
	// Add makes a path, or appends to it. Nothing is lost.
	Add Harm = iota
	// Remove unlinks a path, or puts another in its place. A hard link survives that.
	Remove
	// Overwrite writes in place.
	Overwrite
	// Checkout replaces what git tracks.
	Checkout
	// Copy only reads a hidden file, which may be a secret.
	Copy
)

// absolute returns a path as the shell would find it. It keeps a mark of what is unknown.
func (s *shell) absolute(path string) string {
	path = native(path)
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, unknown) {
		path = s.dir + "/" + path
	}
	if !isKnown(path) {
		// Cleaning dir/$X/.. would drop the mark.
		return path
	}
	return filepath.Clean(path)
}

// target notes a path, and reports false if nothing can be said of where it lies.
func (s *shell) target(word string, harm Harm) bool {
	if s.elsewhere || word == "" {
		s.Opaque = s.Opaque || s.elsewhere
		return true
	}
	t := Target{Path: s.absolute(word), Harm: harm}
	known, rest, partly := strings.Cut(t.Path, unknown)
	switch {
	case !partly && (strings.HasSuffix(word, "/") || strings.HasSuffix(word, "/.")):
		t.Path += string(filepath.Separator)
	case !partly:
	case known == "" || slices.Contains(strings.Split(rest, "/"), ".."):
		s.Opaque = true
		return false
	default:
		dir, start := filepath.Split(known)
		end, _, _ := strings.Cut(rest, "/")
		t.Path = strings.TrimSuffix(filepath.Clean(dir), string(filepath.Separator)) + string(filepath.Separator)
		t.Named = start + "*" + strings.ReplaceAll(end, unknown, "*")
	}
	if len(s.Targets) == maxSteps {
		s.failed = true
	} else if len(s.Targets) == 0 || s.Targets[len(s.Targets)-1] != t {
		s.Targets = append(s.Targets, t)
	}
	return true
}

func (s *shell) targets(words []string, harm Harm) {
	for _, word := range words {
		s.target(word, harm)
	}
}

// sweep notes paths that go with all that is in them. One that is not known could be anything.
func (s *shell) sweep(program string, words []string) {
	for _, word := range words {
		if !s.target(word, Remove) && !slices.Contains(s.Unknown, program) {
			s.Unknown = append(s.Unknown, program)
		}
	}
}

// changeFiles notes what a program does to files, and reports whether that is all that it does.
func (s *shell) changeFiles(name string, args []string) bool {
	given := options{}.parse(args)
	switch name {
	case "rm":
		s.remove(given)
	case "rimraf":
		s.sweep(name, given.operands)
	case "unlink", "rmdir":
		s.remove(arguments{operands: given.operands})
	case "shred":
		s.targets(options{valued: "-n -s"}.parse(args).operands, Overwrite)
	case "truncate":
		s.targets(options{valued: "-s -r --size --reference"}.parse(args).operands, Overwrite)
	case "touch", "mkdir":
		s.create(options{valued: "-m -d -r -t"}.parse(args).operands)
	case "tee":
		harm := Overwrite
		if given.has("-a", "--append") {
			harm = Add
		}
		s.targets(given.operands, harm)
	case "mv", "cp", "ln", "install":
		s.transfer(name, options{valued: "-t -S -m -o -g --target-directory"}.parse(args))
	case "sed":
		s.edit(options{valued: "-e -f --expression --file"}.parse(args))
	case "find":
		s.find(parseFind(args))
	case "git":
		return s.git(s.parseGit(args))
	default:
		s.changeSome(name, args)
		return false
	}
	return true
}

// changeSome notes the plain writes of programs that do more besides.
func (s *shell) changeSome(name string, args []string) {
	outputs := map[string]string{"curl": "-o --output", "wget": "-O --output-document", "sort": "-o --output"}[name]
	switch {
	case outputs != "":
		if file, ok := (options{valued: outputs + " -H -d -X -u"}).parse(args).value(strings.Fields(outputs)...); ok && file != "-" {
			s.target(file, Overwrite)
		}
	case name == "perl":
		s.edit(options{valued: "-e -E"}.parse(args))
	case name == "rsync":
		s.synchronise(options{valued: "-e -f --exclude --include --filter --rsh --exclude-from"}.parse(args))
	case name == "dd":
		for _, arg := range args {
			if file, ok := strings.CutPrefix(arg, "of="); ok {
				s.target(file, Overwrite)
			}
		}
	}
}

func (s *shell) remove(given arguments) {
	if given.has("-r", "-R", "--recursive") {
		s.sweep("rm", given.operands)
		return
	}
	for _, word := range given.operands {
		// Without -r a directory that holds anything stays.
		if entries, _ := os.ReadDir(s.absolute(word)); len(entries) == 0 {
			s.target(word, Remove)
		}
	}
}

func (s *shell) create(paths []string) {
	for _, path := range paths {
		s.target(path, Add)
		for dir := s.absolute(path); !s.made[dir]; dir = filepath.Dir(dir) {
			s.made[dir] = true
		}
	}
}

func (s *shell) isDir(word string) bool {
	info, err := os.Stat(s.absolute(word))
	return err == nil && info.IsDir() || s.made[s.absolute(word)]
}

// transfer notes a move, a copy or a link.
func (s *shell) transfer(name string, given arguments) {
	sources := given.operands
	to, into := given.value("-t", "--target-directory")
	if !into && len(sources) < 2 {
		s.Opaque = true
		return
	}
	if !into {
		sources, to = sources[:len(sources)-1], sources[len(sources)-1]
		into = (len(sources) > 1 || s.isDir(to)) && !given.has("-T", "--no-target-directory") && (name != "ln" || !given.has("-n"))
	}
	harm := Remove
	switch {
	case given.has("-n", "--no-clobber") && name != "ln", name == "ln" && !given.has("-f", "--force"):
		harm = Add
	case name == "cp":
		harm = Overwrite
	}
	for _, source := range sources {
		if name == "cp" && strings.Contains(filepath.ToSlash(s.absolute(source)), "/.") {
			s.target(source, Copy)
		}
		arrival := to
		if into {
			arrival += "/" + filepath.Base(source)
		}
		if name == "mv" && harm == Remove {
			s.sweep(name, []string{arrival})
		} else {
			s.target(arrival, harm)
		}
	}
	if name == "mv" {
		s.sweep(name, sources)
	}
}

// synchronise notes what rsync writes on this machine.
func (s *shell) synchronise(given arguments) {
	last := len(given.operands) - 1
	if last < 1 || isRemote(given.operands[last]) || given.has("-n", "--dry-run") {
		return
	}
	for _, source := range given.operands[:last] {
		arrival := given.operands[last]
		if !strings.HasSuffix(source, "/") && s.isDir(arrival) {
			arrival += "/" + filepath.Base(source)
		}
		if given.has("--delete", "--delete-after", "--delete-before", "--delete-excluded") {
			s.sweep("rsync", []string{arrival})
		} else {
			s.target(arrival, Remove)
		}
	}
}

// isRemote tells host:path from a path with a drive.
func isRemote(operand string) bool { return strings.Contains(operand, ":") && !filepath.IsAbs(operand) }

// edit notes the files that sed or perl replaces.
func (s *shell) edit(given arguments) {
	files := slices.DeleteFunc(given.operands, func(word string) bool { return word == "" })
	if !given.has("-e", "-f", "--expression", "--file") {
		files = files[min(1, len(files)):]
	}
	if given.has("-i", "--in-place") {
		s.targets(files, Remove)
	}
}
