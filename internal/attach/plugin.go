package attach

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"regexp"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// OpenCode has no settings for hooks. It loads a file of JavaScript, which is ours alone.

//go:embed opencode.js
var openCodePlugin []byte

var pluginsExecutable = regexp.MustCompile(`(?m)^const unstitch = (".*")\r?$`)

// pluginAt returns the edit that makes a plugin's file run an executable, or removes it for none.
// It also returns the executable that the file runs now, if it is ours.
func (p Program) pluginAt(path, executable string) (edit Edit, present string, err error) {
	edit.Path = path
	edit.before, err = readSettings(path)
	if match := pluginsExecutable.FindSubmatch(edit.before); match != nil {
		// What cannot be read is not ours.
		_ = json.Unmarshal(match[1], &present)
	}
	switch {
	case err != nil:
	case present == "" && edit.before != nil && executable != "":
		err = fault.New(fault.FileConflict, "%s is there already, and is not unstitch's", path).WithHint("Rename it, and try again.")
	case present == "" && executable == "":
		edit.after = edit.before
	case executable != "":
		edit.after = bytes.Replace(p.plugin, []byte(`"EXECUTABLE"`), record.Quote(executable), 1)
	}
	return edit, present, err
}
