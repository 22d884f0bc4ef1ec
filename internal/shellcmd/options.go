package shellcmd

import (
	"slices"
	"strings"
)

// options says how a program reads its arguments.
type options struct {
	// valued lists the options that take a value.
	valued string
	// first says that options end at the first operand.
	first bool
}

// arguments is a command line that has been taken apart.
type arguments struct {
	// values holds each option that was given. Those of one letter are apart, even if written as -rf.
	values   map[string]string
	operands []string
}

func (o options) parse(args []string) arguments {
	given := arguments{values: map[string]string{}}
	valued := strings.Fields(o.valued)
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "--":
			given.operands = append(given.operands, args[i+1:]...)
			return given
		case (!isOption(arg) || arg == "-") && o.first:
			given.operands = args[i:]
			return given
		case !isOption(arg) || arg == "-":
			given.operands = append(given.operands, arg)
		default:
			if name := given.take(arg, valued); name != "" && i+1 < len(args) {
				i++
				given.values[name] = args[i]
			}
		}
	}
	return given
}

// take notes the options in one argument, and returns the one whose value is the next argument, if any.
func (a arguments) take(arg string, valued []string) string {
	if strings.HasPrefix(arg, "--") {
		name, value, joined := strings.Cut(arg, "=")
		a.values[name] = value
		if !joined && slices.Contains(valued, name) {
			return name
		}
		return ""
	}
	for i := 1; i < len(arg); i++ {
		name := "-" + arg[i:i+1]
		a.values[name] = ""
		if !slices.Contains(valued, name) {
			continue
		}
		if a.values[name] = arg[i+1:]; i+1 == len(arg) {
			return name
		}
		break
	}
	return ""
}

func (a arguments) value(names ...string) (string, bool) {
	for _, name := range names {
		if value, given := a.values[name]; given {
			return value, true
		}
	}
	return "", false
}

func (a arguments) has(names ...string) bool {
	_, given := a.value(names...)
	return given
}
