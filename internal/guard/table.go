package guard

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/shellcmd"
)

//go:embed table.yaml
var builtIn []byte

// maxTable is the size in bytes of the largest file of a user's rows.
const maxTable = 64 << 10

// Table holds the commands that ask whatever has been saved.
type Table []row

type row struct {
	name     string
	why      string
	commands []pattern
	// text, if set, must also be found in a call's arguments or input.
	text string
}

// pattern is a program, and then words. Each word must fit an argument, or after "!" must fit none.
// A word has alternatives between bars, in which * stands for anything.
type pattern []string

// trials are the arguments with which no command does its work.
const trials = "--help|--dry-run*|--dryrun"

var onlyComments = lazy.Regexp(`\A\x{FEFF}?(\s|#.*)*\z`)

// LoadTable returns the built-in rows, as a user's file changes them. There need be no such file.
// If it cannot be used, the built-in rows come with the error.
func LoadTable(file string) (Table, error) {
	table, err := Table{}.with(builtIn, "the built-in table")
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return table, nil
	}
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxTable {
		return table, fault.New(fault.TooLarge, "%s is not a readable file of at most %d KiB", file, maxTable>>10)
	}
	source, err := os.ReadFile(file)
	if err != nil || onlyComments().Match(source) {
		return table, err
	}
	changed, err := table.with(source, file)
	if err != nil {
		return table, err
	}
	return changed, nil
}

// with returns the table with the rows that a file adds, and without those that it allows.
func (t Table) with(source []byte, name string) (Table, error) {
	top, err := strictyaml.Parse(source, name)
	if err != nil {
		return nil, err
	}
	fields := top.Fields("ask", "allow")
	t = slices.Clone(t)
	for _, item := range fields.Get("ask").List() {
		t = append(t, readRow(item))
	}
	for _, item := range fields.Get("allow").OneOrMore() {
		var names []string
		for _, r := range t {
			names = append(names, r.name)
		}
		allowed := item.OneOf("", names...)
		t = slices.DeleteFunc(t, func(r row) bool { return r.name == allowed })
	}
	return t, top.Err()
}

func readRow(item strictyaml.Node) row {
	fields := item.Fields("name", "why", "commands", "text")
	r := row{
		name: fields.Need("name", "deploy").Text(),
		why:  fields.Need("why", "it deploys to production").Text(),
		text: fields.Get("text").Text(),
	}
	for _, command := range fields.Need("commands", "[make deploy]").OneOrMore() {
		if words := strings.Fields(command.Text()); len(words) > 0 {
			r.commands = append(r.commands, words)
		} else {
			command.Fail("is empty").Hint("Write a program and its arguments, as in: make deploy")
		}
	}
	if _, err := regexp.Compile(r.text); err != nil {
		fields.Get("text").Fail("is not a regular expression: %v", err)
	}
	return r
}

// match returns the first row that a call fits.
func (t Table) match(call shellcmd.Call) (row, bool) {
	for _, r := range t {
		if r.fits(call) {
			return r, true
		}
	}
	return row{}, false
}

func (r row) fits(call shellcmd.Call) bool {
	if !slices.ContainsFunc(r.commands, func(p pattern) bool { return p.fits(call) }) {
		return false
	}
	// The expression compiled when the row was read.
	found := func(text string) bool { return regexp.MustCompile(r.text).MatchString(text) }
	return r.text == "" || found(call.Input) || slices.ContainsFunc(call.Args, found)
}

func (p pattern) fits(call shellcmd.Call) bool {
	if !anyFits(p[0], []string{call.Program}) || anyFits(trials, call.Args) {
		return false
	}
	for _, word := range p[1:] {
		word, negated := strings.CutPrefix(word, "!")
		if anyFits(word, call.Args) == negated {
			return false
		}
	}
	return true
}

func anyFits(word string, args []string) bool {
	for alternative := range strings.SplitSeq(word, "|") {
		isLetter := len(alternative) == len("-f") && alternative[0] == '-'
		if slices.ContainsFunc(args, func(arg string) bool { return fits(alternative, arg) || isLetter && shellcmd.Gives(arg, alternative) }) {
			return true
		}
	}
	return false
}

// fits matches text against a pattern in which * stands for anything, slashes too.
func fits(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, starts := strings.CutPrefix(text, parts[0])
	if !starts || len(parts) == 1 {
		return starts && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return strings.HasSuffix(text, parts[len(parts)-1])
}
