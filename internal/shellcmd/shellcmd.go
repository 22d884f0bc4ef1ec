// Package shellcmd reads shell commands, and never runs them.
package shellcmd

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// maxCommand is the length in bytes of the longest command that is read.
const maxCommand = 256 << 10

// readers holds the programs that change nothing, each with the arguments that would make it.
var readers = map[string][]string{
	"basename": nil, "cat": nil, "cd": nil, "cmp": nil, "cut": nil, "df": nil, "diff": nil, "dirname": nil, "du": nil,
	"echo": nil, "egrep": nil, "false": nil, "file": nil, "grep": nil, "head": nil, "id": nil, "jq": nil, "ls": nil,
	"nl": nil, "printf": nil, "ps": nil, "pwd": nil, "readlink": nil, "realpath": nil, "sleep": nil, "stat": nil,
	"tail": nil, "test": nil, "[": nil, "tr": nil, "true": nil, "type": nil, "uname": nil, "wc": nil, "which": nil, "whoami": nil,
	"find": {"-delete", "-exec", "-ok", "-fprint", "-fls"},
	"rg":   {"--pre"},
	"sort": {"-o", "--output", "--compress-program"},
	"tree": {"-o"},
}

// gitReaders holds the commands of git's that change nothing, unless told where to write.
var gitReaders = strings.Fields(`blame cat-file describe diff grep log ls-files ls-tree rev-list rev-parse shortlog show status`)

// printsLines matches the one script of sed's that agents read files with.
var printsLines = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d+(,(\d+|\$))?p$`) })

// OnlyReads reports whether a command is made only of programs that read, and of unstitch itself.
// What cannot be worked out may do anything.
func OnlyReads(command string) bool {
	file, ok := parse(command)
	if !ok {
		return false
	}
	for node := range syntax.Preorder(file) {
		switch n := node.(type) {
		case *syntax.CallExpr:
			ok = ok && callReads(n)
		case *syntax.Redirect:
			ok = ok && redirectReads(n)
		case *syntax.FuncDecl:
			ok = false
		}
	}
	return ok
}

func parse(command string) (*syntax.File, bool) {
	if len(command) > maxCommand {
		return nil, false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	return file, err == nil
}

func callReads(call *syntax.CallExpr) bool {
	var words []string
	for _, word := range call.Args {
		text, plain := literal(word)
		if !plain {
			text = unknown
		}
		words = append(words, text)
	}
	return len(words) == 0 || reads(words[0], words[1:])
}

// reads reports whether a program changes nothing when it is given some arguments.
func reads(name string, args []string) bool {
	known := isKnown(strings.Join(args, ""))
	has := func(option string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return Gives(arg, option) })
	}
	writers, isReader := readers[name]
	switch {
	case strings.TrimSuffix(path.Base(name), "-host") == "unstitch":
		return !slices.Contains(args, "record")
	case name == "git":
		return known && len(args) > 0 && slices.Contains(gitReaders, args[0]) && !has("--output") && !has("-O") && !has("--open")
	case name == "sed":
		return known && len(args) >= 2 && args[0] == "-n" && printsLines().MatchString(args[1]) && !slices.ContainsFunc(args[2:], isOption)
	case name == "bash" || name == "sh":
		return known && len(args) == 2 && (args[0] == "-c" || args[0] == "-lc") && OnlyReads(args[1])
	}
	return isReader && (len(writers) == 0 || known && !slices.ContainsFunc(writers, has))
}

// Gives reports whether an argument is an option. One of a single letter may be among others, as in -uo.
func Gives(arg, option string) bool {
	arg = strings.ReplaceAll(arg, `\`, "")
	if len(option) == len("-o") && isOption(arg) && !strings.HasPrefix(arg, "--") {
		return strings.Contains(arg, option[1:])
	}
	return strings.HasPrefix(arg, option)
}

func isOption(arg string) bool { return strings.HasPrefix(arg, "-") }

func redirectReads(r *syntax.Redirect) bool {
	target, _ := literal(r.Word)
	switch r.Op {
	case syntax.RdrIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc, syntax.DplIn:
		return true
	case syntax.DplOut:
		return target == "1" || target == "2"
	}
	return target == "/dev/null"
}

// literal returns a word without its quotes. It reports false if a part of it is worked out as
// the command runs.
func literal(word *syntax.Word) (text string, plain bool) { return literalOf(word.Parts) }

func literalOf(parts []syntax.WordPart) (text string, plain bool) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text += p.Value
		case *syntax.SglQuoted:
			text += p.Value
		case *syntax.DblQuoted:
			inner, plain := literalOf(p.Parts)
			if !plain {
				return "", false
			}
			text += inner
		default:
			return "", false
		}
	}
	return text, true
}

// Paths returns all that could be a path in a command or in any other text, also within a script
// that it quotes. Those under root are made relative to it.
func Paths(text, root string) (paths []string) {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(";|&()<>{}\"'`=,:", r) })
	if file, ok := parse(text); ok {
		// Only the parser knows which spaces lie within a name.
		for node := range syntax.Preorder(file) {
			if word, isWord := node.(*syntax.Word); isWord {
				text, _ := literal(word)
				words = append(words, strings.ReplaceAll(text, `\ `, " "))
			}
		}
	}
	// A drive's colon parts words too.
	root = filepath.ToSlash(root[len(filepath.VolumeName(root)):])
	for _, word := range words {
		word = path.Clean(strings.TrimPrefix(filepath.ToSlash(word[len(filepath.VolumeName(word)):]), root+"/"))
		for strings.HasPrefix(word, "../") {
			word = word[len("../"):]
		}
		if word != "." && word != ".." && word != "/" {
			paths = append(paths, word)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}
