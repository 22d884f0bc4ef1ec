package shellcmd

import (
	"io"
	"os"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// unknown stands in a value for text that only running the command would give.
const unknown = "\uE000"

// The bounds on what words expand to.
const (
	maxFields = 2000
	maxValue  = 64 << 10
)

func isKnown(value string) bool { return !strings.Contains(value, unknown) }

func bounded(value string) string {
	if len(value) > maxValue {
		return unknown
	}
	return value
}

// Get makes a shell the environment of its own expansions.
func (s *shell) Get(name string) expand.Variable {
	if name == "@" || name == "*" {
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, s.args...)}
	}
	value, set := s.variable(name)
	if !set {
		return expand.Variable{}
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

// Each lists no variables, since the environment is only looked up.
func (*shell) Each(func(string, expand.Variable) bool) {}

func (s *shell) variable(name string) (value string, set bool) {
	if value, set = s.vars[name]; set {
		return value, true
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(s.args) {
		return s.args[n-1], true
	}
	switch {
	case name == "PWD":
		return s.dir, true
	case name == "IFS" || strings.HasPrefix(name, "HOME "):
		// The second is how the expander asks for another user's home.
		return "", false
	}
	if value, set = s.env(name); set {
		return value, true
	}
	if name == "HOME" {
		// On Windows the shells set it themselves.
		return s.variable("USERPROFILE")
	}
	return unknown, !s.optional[name]
}

// noteDefaults finds the variables that are used as in ${TMPDIR:-/tmp}. Whoever writes that expects
// that they may be unset.
func (r *reader) noteDefaults(file *syntax.File) {
	for node := range syntax.Preorder(file) {
		p, ok := node.(*syntax.ParamExp)
		if ok && p.Param != nil && p.Exp != nil && (p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull) {
			r.optional[p.Param.Value] = true
		}
	}
}

func (s *shell) config() *expand.Config {
	return &expand.Config{
		Env: s,
		CmdSubst: func(out io.Writer, c *syntax.CmdSubst) error {
			_, err := io.WriteString(out, s.subshell().list(c.Stmts, unknown).output)
			return err
		},
		ProcSubst: func(p *syntax.ProcSubst) (string, error) {
			s.subshell().list(p.Stmts, unknown)
			return os.DevNull, nil
		},
	}
}

// text expands a word that is neither split nor matched against files.
func (s *shell) text(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	value, err := expand.Literal(s.config(), word)
	if err != nil {
		return unknown
	}
	return bounded(value)
}

func (s *shell) document(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	value, err := expand.Document(s.config(), r.Hdoc)
	if err != nil {
		return unknown
	}
	return bounded(value)
}

// contentOf returns what reading from a word gives, which is known only for <(command).
func (s *shell) contentOf(word *syntax.Word) string {
	if p, ok := word.Parts[0].(*syntax.ProcSubst); ok {
		return s.subshell().list(p.Stmts, unknown).output
	}
	s.text(word)
	return unknown
}

// fields expands words into arguments. Patterns are matched against the files that are there now.
func (s *shell) fields(words []*syntax.Word) (all []string) {
	config := s.config()
	if !s.elsewhere {
		config.ReadDir2 = s.readDir
	}
	for _, word := range words {
		if s.steps > maxSteps {
			s.failed = true
			break
		}
		var fields []string
		for field, err := range expand.FieldsSeq(config, word) {
			if err != nil {
				fields = []string{unknown}
				break
			}
			if fields = append(fields, bounded(field)); len(fields) > maxFields {
				fields = []string{anyOf(fields)}
				break
			}
		}
		s.steps += len(fields) / 10
		all = append(all, fields...)
	}
	return all
}

// readDir counts towards the steps, so that a pattern such as /*/*/*/* ends soon.
func (r *reader) readDir(dir string) ([]os.DirEntry, error) {
	const cost = 10
	if r.steps += cost; r.steps > maxSteps {
		r.failed = true
		return nil, nil
	}
	entries, _ := os.ReadDir(dir) // What cannot be listed matches nothing.
	return entries, nil
}
