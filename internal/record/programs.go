package record

import (
	"cmp"
)

// programTitles holds what people call the programs that can be attached, by their agents' names.
var programTitles = map[string]string{
	"claude":   "Claude Code",
	"codex":    "Codex",
	"gemini":   "Gemini CLI",
	"copilot":  "Copilot CLI",
	"opencode": "OpenCode",
	"record":   "a recorded command",
}

// ProgramTitle returns what people call an attached program.
func ProgramTitle(agent string) string { return cmp.Or(programTitles[agent], agent) }
