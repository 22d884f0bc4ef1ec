package attach

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/tailscale/hujson"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

const (
	maxSettings   = 1 << 20
	byteOrderMark = "\uFEFF"
)

// Edit is a change to a settings file that is still to be made. It leaves every other byte of
// the file as it is, comments included.
type Edit struct {
	Path string
	// A nil side means that there is no file.
	before, after []byte
	// keepDir says that the directory stays even if the file was all that it held.
	keepDir bool
}

// Changes reports whether there is anything to do.
func (e Edit) Changes() bool {
	return !bytes.Equal(e.before, e.after) || (e.before == nil) != (e.after == nil)
}

// removingIfEmpty has the edit remove the file at a path if it leaves no setting, unless that is a symlink.
func (e Edit) removingIfEmpty(path string) Edit {
	info, err := os.Lstat(path)
	if err == nil && info.Mode().IsRegular() && string(bytes.Join(bytes.Fields(e.after), nil)) == "{}" {
		e.after = nil
	}
	return e
}

// Diff returns the change as a unified diff.
func (e Edit) Diff() string { return udiff.Unified(e.Path, e.Path, string(e.before), string(e.after)) }

// Apply makes the change, unless the file has changed since it was read.
func (e Edit) Apply() error {
	if !e.Changes() {
		return nil
	}
	now, err := readSettings(e.Path)
	switch {
	case err != nil:
		return err
	case !bytes.Equal(now, e.before):
		return fault.New(fault.FileConflict, "%s has changed meanwhile, and is left as it is", e.Path).WithHint("Run the command again.")
	case e.after == nil:
		err = os.Remove(e.Path)
		if !e.keepDir {
			// A directory that holds anything else stays.
			_ = os.Remove(filepath.Dir(e.Path))
		}
	default:
		err = os.MkdirAll(filepath.Dir(e.Path), 0o700)
		if err == nil {
			err = replaceFile(e.Path, e.after, 0o600)
		}
	}
	if err != nil {
		return fault.New(fault.WriteDenied, "cannot change %s: %v", e.Path, err).WithHint("Check its permissions, and those of its directory.")
	}
	return nil
}

func readSettings(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case isMissing(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxSettings:
		return nil, fault.New(fault.TooLarge, "%s is not a file of at most %d MiB", path, maxSettings>>20)
	}
	return os.ReadFile(path)
}

// addHooks returns the edit that has the program run a command, which calls its hook, for each
// event. Hooks from an earlier attach are replaced.
func (p Program) addHooks(path, command string) (Edit, error) {
	return editSettings(path, func(top *hujson.Object) bool {
		hooks, ok := child(top, "hooks", "{}", 1).Value.(*hujson.Object)
		if !ok {
			return false
		}
		for _, event := range p.events {
			groups, ok := child(hooks, event.name, "[]", 2).Value.(*hujson.Array)
			if !ok {
				return false
			}
			group := p.group(event, command)
			if !slices.ContainsFunc(groups.Elements, func(g hujson.Value) bool { return same(g, group) }) {
				removeFrom(groups, p.isHook)
				group.BeforeExtra = lineAt(3)
				groups.AfterExtra = closingAt(2, len(groups.Elements), groups.AfterExtra)
				groups.Elements = append(groups.Elements, group)
			}
		}
		return true
	})
}

func (p Program) group(event hookEvent, command string) hujson.Value {
	timeout := hookTimeout
	if event.moment == turn.Left {
		timeout = leavingTimeout
	}
	// A quoted string and a number make valid JSON.
	group, _ := hujson.Parse(fmt.Appendf(nil, `{"hooks": [{"type": "command", "command": %s, "timeout": %d}]}`,
		record.Quote(command), timeout/p.timeUnit))
	return group
}

func same(a, b hujson.Value) bool {
	a, b = a.Clone(), b.Clone()
	a.Minimize()
	b.Minimize()
	return bytes.Equal(a.Pack(), b.Pack())
}

// removeHooks takes the hooks whose commands are ours out of the settings, with whatever only they filled.
func removeHooks(top *hujson.Object, ours func(command string) bool) (removed bool) {
	top.Members = slices.DeleteFunc(top.Members, func(m hujson.ObjectMember) bool {
		hooks, ok := m.Value.Value.(*hujson.Object)
		if !ok || nameOf(m) != "hooks" {
			return false
		}
		hooks.Members = slices.DeleteFunc(hooks.Members, func(event hujson.ObjectMember) bool {
			groups, ok := event.Value.Value.(*hujson.Array)
			found := ok && removeFrom(groups, ours)
			removed = removed || found
			return found && len(groups.Elements) == 0
		})
		return removed && len(hooks.Members) == 0
	})
	return removed
}

// withoutHooks returns the edit of a file's content that takes out the hooks whose commands are ours.
func withoutHooks(path string, content []byte, ours func(command string) bool) (Edit, error) {
	removed := false
	edit, err := editContent(path, content, func(top *hujson.Object) bool {
		removed = removeHooks(top, ours)
		return true
	})
	if !removed {
		edit.after = edit.before
	}
	return edit, err
}

// removalFrom is [withoutHooks] for a file as it is now.
func removalFrom(path string, ours func(command string) bool) (Edit, error) {
	content, err := readSettings(path)
	if err != nil {
		return Edit{Path: path}, err
	}
	return withoutHooks(workspace.RealPath(path), content, ours)
}

// removeFrom takes our hooks out of an event's groups, and reports whether there were any.
func removeFrom(groups *hujson.Array, ours func(command string) bool) (found bool) {
	groups.Elements = slices.DeleteFunc(groups.Elements, func(group hujson.Value) bool {
		member := group.Find("/hooks")
		if member == nil {
			return false
		}
		hooks, ok := member.Value.(*hujson.Array)
		if !ok {
			return false
		}
		had := len(hooks.Elements)
		hooks.Elements = slices.DeleteFunc(hooks.Elements, func(hook hujson.Value) bool { return ours(textOf(hook.Find("/command"))) })
		found = found || len(hooks.Elements) < had
		return had > 0 && len(hooks.Elements) == 0
	})
	return found
}

func editSettings(path string, change func(top *hujson.Object) bool) (Edit, error) {
	content, err := readSettings(path)
	if err != nil {
		return Edit{Path: path}, err
	}
	// A settings file that is a symlink stays one.
	return editContent(workspace.RealPath(path), content, change)
}

// editContent lets change work on the top-level object of some settings. Change reports false for
// hooks of a shape that it does not know.
func editContent(path string, content []byte, change func(top *hujson.Object) bool) (Edit, error) {
	const hint = "Nothing is changed. Fix the file, and try again."
	e := Edit{Path: path, before: content, after: content}
	source, marked := bytes.CutPrefix(bytes.Clone(content), []byte(byteOrderMark))
	if len(bytes.TrimSpace(source)) == 0 {
		source = []byte("{}\n")
	}
	top, err := hujson.Parse(source)
	if err != nil {
		return e, fault.New(fault.InvalidJSON, "%s is not JSON: %s", e.Path, strings.TrimPrefix(err.Error(), "hujson: ")).WithHint(hint)
	}
	object, ok := top.Value.(*hujson.Object)
	if !ok || !change(object) {
		return e, fault.New(fault.InvalidField, `%s is not of the shape {"hooks": {EVENT: [...]}}`, e.Path).WithHint(hint)
	}
	e.after = top.Pack()
	if marked {
		e.after = append([]byte(byteOrderMark), e.after...)
	}
	return e, nil
}

// child returns a member of an object, which it adds at some depth if there is none. Of two
// with one name the last counts, as it does for the programs.
func child(object *hujson.Object, name, empty string, depth int) *hujson.Value {
	for i, member := range slices.Backward(object.Members) {
		if nameOf(member) == name {
			return &object.Members[i].Value
		}
	}
	value, _ := hujson.Parse([]byte(" " + empty)) // It is a constant.
	object.AfterExtra = closingAt(depth-1, len(object.Members), object.AfterExtra)
	object.Members = append(object.Members, hujson.ObjectMember{Name: hujson.Value{BeforeExtra: lineAt(depth), Value: hujson.String(name)}, Value: value})
	return &object.Members[len(object.Members)-1].Value
}

func lineAt(depth int) hujson.Extra { return hujson.Extra("\n" + strings.Repeat("  ", depth)) }

// closingAt returns what goes before the closing bracket of a list that is about to grow.
func closingAt(depth, length int, present hujson.Extra) hujson.Extra {
	if length == 0 && len(present) == 0 {
		return lineAt(depth)
	}
	return present
}

func nameOf(member hujson.ObjectMember) string { return textOf(&member.Name) }

func textOf(value *hujson.Value) string {
	if value == nil || value.Value.Kind() != '"' {
		return ""
	}
	return value.Value.(hujson.Literal).String()
}
