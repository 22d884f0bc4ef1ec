package shellcmd

import (
	"errors"
	"maps"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Reading is what a command would plainly do. A script or a program can always do more.
type Reading struct {
	Targets []Target
	// Unknown holds the recursive deletes and the moves whose paths cannot be worked out.
	Unknown []string
	// Calls holds every program that it runs, without wrappers such as sudo.
	Calls []Call
	// Opaque says that it may change more than its targets.
	Opaque bool
}

// Call is one program with its arguments.
type Call struct {
	Program string
	Args    []string
	// Input is its standard input, as far as that is known.
	Input string
}

// Setting is where a command would run.
type Setting struct {
	Dir string
	// Env looks a variable up. One that it lacks may still be set, by the shell's profile.
	Env func(name string) (string, bool)
	// PowerShell says that the command is in its syntax, and not in bash's.
	PowerShell bool
}

// The bounds on reading one command.
const (
	maxSteps = 20_000
	maxDepth = 400
)

// ErrUnreadable is for a command that is not in a POSIX shell's syntax, or is too long or intricate.
var ErrUnreadable = errors.New("it is too long, or not in bash's syntax")

// Read follows a command as a shell would, through every branch, and runs nothing. With an error it
// still returns what it has found.
func Read(command string, where Setting) (Reading, error) {
	r := &reader{env: where.Env, made: map[string]bool{}, optional: map[string]bool{}}
	top := &shell{reader: r, dir: where.Dir, vars: map[string]string{}, functions: map[string]*syntax.Stmt{}}
	if where.PowerShell {
		top.windowsScript(command)
	} else {
		top.script(command, unknown)
	}
	if r.failed {
		r.Opaque = true
		return r.Reading, ErrUnreadable
	}
	return r.Reading, nil
}

// reader holds what all the shells of one command share.
type reader struct {
	Reading
	env func(name string) (string, bool)
	// made holds the directories that the command makes.
	made map[string]bool
	// optional holds the variables for which it gives a default.
	optional map[string]bool

	steps  int
	depth  int
	failed bool
}

// enter counts a step, and reports whether reading goes on. Each is followed by leave.
func (r *reader) enter() bool {
	r.steps++
	r.depth++
	within := r.steps <= maxSteps && r.depth <= maxDepth
	r.failed = r.failed || !within
	return within
}

func (r *reader) leave() { r.depth-- }

// shell is the state that a subshell gets a copy of.
type shell struct {
	*reader
	// dir has the mark [unknown] in it if it cannot be worked out.
	dir       string
	vars      map[string]string
	args      []string
	functions map[string]*syntax.Stmt
	// elsewhere says that it runs on another machine or in a container, so its paths are not ours.
	elsewhere bool
}

// outcome is what a statement gives to those around it.
type outcome struct {
	output string
	// failed is set only where failure is certain, and exits where the shell then certainly ends.
	failed, exits bool
}

func (s *shell) subshell() *shell {
	child := *s
	child.vars = maps.Clone(s.vars)
	child.functions = maps.Clone(s.functions)
	return &child
}

func (s *shell) script(text, input string) outcome {
	file, ok := parse(text)
	if !ok {
		s.failed = true
		return outcome{output: unknown}
	}
	s.noteDefaults(file)
	return s.list(file.Stmts, input)
}

func (s *shell) list(statements []*syntax.Stmt, input string) (all outcome) {
	for _, statement := range statements {
		last := s.statement(statement, input)
		all.failed = last.failed
		all.output = bounded(all.output + last.output)
		if last.exits {
			break
		}
	}
	return all
}

func (s *shell) statement(statement *syntax.Stmt, input string) outcome {
	defer s.leave()
	if !s.enter() {
		return outcome{output: unknown}
	}
	for _, redirect := range statement.Redirs {
		input = s.redirect(redirect, input)
	}
	result := s.command(statement.Cmd, input)
	result.failed = result.failed && !statement.Negated
	return result
}

// redirect notes what a redirection writes to, and returns the standard input after it.
func (s *shell) redirect(r *syntax.Redirect, input string) string {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return s.document(r)
	case syntax.WordHdoc:
		return s.text(r.Word)
	case syntax.RdrIn:
		return s.contentOf(r.Word)
	case syntax.RdrOut, syntax.RdrClob, syntax.RdrAll:
		s.target(s.text(r.Word), Overwrite)
	case syntax.AppOut, syntax.AppAll, syntax.RdrInOut:
		s.target(s.text(r.Word), Add)
	default:
	}
	return input
}

func (s *shell) command(command syntax.Command, input string) outcome {
	switch c := command.(type) {
	case *syntax.CallExpr:
		return s.simple(c, input)
	case *syntax.BinaryCmd:
		return s.binary(c, input)
	case *syntax.Block:
		return s.list(c.Stmts, input)
	case *syntax.Subshell:
		return s.subshell().list(c.Stmts, input)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			if !s.list(c.Cond, input).failed {
				s.list(c.Then, input)
			}
		}
	case *syntax.WhileClause:
		s.list(c.Cond, input)
		s.list(c.Do, input)
	case *syntax.ForClause:
		s.loop(c, input)
	case *syntax.CaseClause:
		for _, item := range c.Items {
			s.list(item.Stmts, input)
		}
	case *syntax.FuncDecl:
		if c.Name != nil {
			s.functions[c.Name.Value] = c.Body
		}
	case *syntax.DeclClause:
		s.assign(c.Args)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return s.statement(c.Stmt, input)
		}
	}
	return outcome{output: unknown}
}

func (s *shell) binary(c *syntax.BinaryCmd, input string) outcome {
	if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
		return s.subshell().statement(c.Y, s.subshell().statement(c.X, input).output)
	}
	first := s.statement(c.X, input)
	switch {
	case c.Op == syntax.AndStmt && first.failed:
		return first
	case c.Op == syntax.AndStmt:
		second := s.statement(c.Y, input)
		second.output = bounded(first.output + second.output)
		return second
	case first.failed:
		call, ok := c.Y.Cmd.(*syntax.CallExpr)
		second := s.statement(c.Y, input)
		second.exits = ok && len(call.Args) > 0 && call.Args[0].Lit() == "exit"
		return second
	}
	// The alternative may not run, so its directory and its variables do not last.
	s.subshell().statement(c.Y, input)
	return first
}

func (s *shell) loop(c *syntax.ForClause, input string) {
	over, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		s.list(c.Do, input)
		return
	}
	// Half of the steps that are left go to one loop. The rest of its values are taken as one.
	limit := s.steps + (maxSteps-s.steps)/2
	values := s.fields(over.Items)
	for i, value := range values {
		if s.steps > limit {
			s.vars[over.Name.Value] = anyOf(values[i:])
			s.list(c.Do, input)
			return
		}
		s.vars[over.Name.Value] = value
		s.list(c.Do, input)
	}
}

// anyOf returns one value that stands for some: what they start with, and then anything.
func anyOf(values []string) string {
	shared := values[0]
	for _, value := range values {
		for !strings.HasPrefix(value, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	if shared == "" && !strings.Contains("\x00"+strings.Join(values, "\x00"), "\x00/") {
		shared = "./"
	}
	return strings.ToValidUTF8(shared, "") + unknown
}

func (s *shell) assign(assignments []*syntax.Assign) {
	for _, a := range assignments {
		switch {
		case a.Name == nil || a.Naked:
		case a.Array != nil || a.Index != nil || a.Append:
			s.vars[a.Name.Value] = unknown
		default:
			s.vars[a.Name.Value] = s.text(a.Value)
		}
	}
}

func (s *shell) simple(c *syntax.CallExpr, input string) outcome {
	words := s.fields(c.Args)
	if len(words) == 0 {
		s.assign(c.Assigns)
		return outcome{}
	}
	if len(c.Assigns) == 0 {
		return s.run(words, input)
	}
	// They hold for the program alone, and not for the words that name it.
	own := s.subshell()
	own.assign(c.Assigns)
	if words[0] == "read" {
		return s.run(words, input)
	}
	return own.run(words, input)
}
