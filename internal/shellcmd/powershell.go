package shellcmd

import (
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/lazy"
)

// PowerShell and cmd are read roughly, as a row of simple commands, whatever blocks and conditions
// lie around them. So such a reading is always opaque.

// windowsToken matches a comment, a here-string, the start of an assignment, a redirection, a word, or
// a mark that ends a command. ¬ stands for PowerShell's escape, the backtick.
var windowsToken = lazy.Regexp(strings.ReplaceAll(`(?s)#[^\n]*|@'\r?\n.*?\n'@|@"\r?\n.*?\n"@|\$[\w:]+\s*=|[\d*]?>(?:&\d|>)?|`+
	`(?:'[^']*'|"(?:[^"¬]|¬.)*"|\$\{[^}]*\}|¬\S|[^\s;|&(){},'">¬])+|¬\r?\n|\|\s*|[;&(){}\n]`, "¬", "`"))

// windowsPart matches what does not stand for itself in a word: quotes, an escape, or a variable.
var windowsPart = lazy.Regexp(`(?s)'[^']*'|"(?:[^"` + "`]|`" + `.)*"|` + windowsEscape)

// windowsExpansion matches those of them that also count within double quotes.
var windowsExpansion = lazy.Regexp(`(?s)` + windowsEscape)

const windowsEscape = "`." + `|\$_(?:\.\w+)?|\$\{[^}]*\}|\$\(.*\)|\$(?i:env:)?\w*|%\w+%`

// windowsScript follows a script of PowerShell's or cmd's.
func (s *shell) windowsScript(text string) {
	s.Opaque = true
	if len(text) > maxCommand {
		s.failed = true
		return
	}
	var command []string
	piped := unknown
	// blocks holds what was piped to each block that is open. The innermost has that as $_.
	blocks := []string{unknown}
	for _, token := range append(windowsToken().FindAllString(text, -1), ";") {
		if token[0] == '#' || token[0] == '`' && strings.HasSuffix(token, "\n") {
			continue
		}
		if !strings.ContainsAny(token[:1], ";|&(){}\n") {
			command = append(command, token)
			continue
		}
		last := len(blocks) - 1
		s.vars["_"] = anyLine(blocks[last])
		piped = s.windowsCommand(command, piped)
		command = nil
		switch {
		case token == "{":
			blocks = append(blocks, piped)
		case token == "}" && last > 0:
			piped = blocks[last]
			blocks = blocks[:last]
		case token == ";" || token == "\n" || token == "&":
			piped = unknown
		}
	}
}

// windowsCommand follows one command, and returns the paths that it passes down a pipe.
func (s *shell) windowsCommand(tokens []string, piped string) string {
	defer s.leave()
	if !s.enter() || len(tokens) == 0 {
		return piped
	}
	if name, assigns := strings.CutSuffix(tokens[0], "="); assigns && name != "" && name[0] == '$' {
		value := unknown
		if len(tokens) == 2 && strings.ContainsAny(tokens[1][:1], `$'"`) {
			value = s.windowsWord(tokens[1])
		}
		s.vars[windowsName(strings.TrimSpace(name))] = value
		return s.windowsCommand(tokens[1:], piped)
	}
	var words []string
	for i := 0; i < len(tokens); i++ {
		switch operator := strings.TrimLeft(tokens[i], "0123456789*"); {
		case !strings.HasPrefix(operator, ">"):
			words = append(words, s.windowsWord(tokens[i]))
		case i+1 < len(tokens) && !strings.Contains(operator, "&"):
			i++
			s.windowsRedirect(operator, tokens[i])
		}
	}
	if len(words) == 0 || strings.HasPrefix(tokens[0], "$") {
		return piped
	}
	return s.cmdlet(words, piped)
}

func (s *shell) windowsRedirect(operator, to string) {
	switch {
	case slices.Contains([]string{"$null", "nul"}, strings.ToLower(to)):
	case operator == ">>":
		s.target(s.windowsPath(s.windowsWord(to)), Add)
	default:
		s.target(s.windowsPath(s.windowsWord(to)), Overwrite)
	}
}

// windowsWord takes the quotes off a word, and fills in its variables.
func (s *shell) windowsWord(token string) string {
	expand := func(part string) string {
		if part[0] == '`' {
			return part[1:]
		}
		value, _ := s.variable(windowsName(part))
		return value
	}
	return bounded(windowsPart().ReplaceAllStringFunc(token, func(part string) string {
		switch part[0] {
		case '\'':
			return part[1 : len(part)-1]
		case '"':
			return windowsExpansion().ReplaceAllStringFunc(part[1:len(part)-1], expand)
		}
		return expand(part)
	}))
}

// windowsName returns a variable's name, in which case does not count, for $x, ${env:X} or %x%.
func windowsName(reference string) string {
	name := strings.TrimPrefix(strings.ToUpper(strings.Trim(reference, "${}%")), "ENV:")
	// The path of what is piped may be asked for, as in $_.FullName.
	return strings.TrimSuffix(name, ".FULLNAME")
}

// windowsPath writes a word as a POSIX shell would have expanded it. A pattern may fit anything.
func (s *shell) windowsPath(word string) string {
	if strings.HasPrefix(word, "*") || strings.HasPrefix(word, "?") {
		word = "./" + word
	}
	word = strings.NewReplacer(`\`, "/", "*", unknown, "?", unknown).Replace(word)
	if word == "~" || strings.HasPrefix(word, "~/") {
		home, _ := s.variable("HOME")
		return home + word[1:]
	}
	return word
}

// runWindowsShell follows the script that is given to PowerShell or cmd. One in a file is not read.
func (s *shell) runWindowsShell(args []string) bool {
	start := slices.IndexFunc(args, func(arg string) bool {
		return slices.Contains([]string{"-c", "-command", "/c", "//c"}, strings.ToLower(arg))
	})
	if start < 0 {
		return false
	}
	words := slices.Clone(args[start+1:])
	for i, word := range words {
		if len(words) > 1 && strings.Contains(word, " ") {
			words[i] = `"` + word + `"`
		}
	}
	s.subshell().windowsScript(strings.Join(words, " "))
	return true
}
