// Package attach owns the hooks of other coding agents: their settings files, the shapes of
// their events, and where an attached project keeps its data. It turns each event into a report
// of a turn, straight on the journal, so it needs no host and no Temporal.
package attach

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/attach/transcript"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
)

// Program is a coding agent that has hooks.
type Program struct {
	// Name is that of its command, and of its agent in the journal.
	Name string
	// Next is what its user must still do before hooks arrive.
	Next string

	// settings is the user's file that holds its hooks.
	settings userFile
	// plugin, if set, is all of that file's content.
	plugin []byte
	// ownSettings, if set, is where a project may have hooks of its own, relative to its root.
	ownSettings string
	// onWindows is the shell that runs its hooks and its commands there.
	onWindows shell
	events    []hookEvent
	// foreign, if set, recognises the events of other programs that run this one's hooks.
	foreign func(event) bool
	// callsAfter, if set, reads from its transcripts the calls that it has run since some time.
	callsAfter func(transcript.Search) []transcript.Call
	// timeUnit is that of a hook's timeout.
	timeUnit time.Duration
	// projectVariable names the directory in which the session began.
	projectVariable string
	// shellVariable is set in the commands that it runs.
	shellVariable string
	// asks says that it can ask its user for a hook, and refuses the call where there is none.
	asks bool
	// plainDecision and plainContext say that it takes those at the top of a hook's reply.
	plainDecision, plainContext bool
	// readers change no file of the project, and editors only those that they name. Any other
	// tool may do anything.
	readers, editors []string
}

// userFile is the file Name in the directory that Variable names, or else in Dir of the user's home.
type userFile struct{ Variable, Dir, Name string }

// SettingsFile returns the user's file that holds the program's hooks.
func (p Program) SettingsFile() (string, error) {
	dir := os.Getenv(p.settings.Variable)
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fault.New(fault.MissingField, "cannot find the settings of %s: %v", p.Title(), err).WithHint("Set HOME or %s.", p.settings.Variable)
		}
		dir = filepath.Join(home, p.settings.Dir)
	}
	return filepath.Abs(filepath.Join(dir, p.settings.Name))
}

type hookEvent struct {
	name   string
	moment turn.Moment
}

// programs lists those that can be attached.
var programs = []Program{{
	Name:        "claude",
	settings:    userFile{Variable: "CLAUDE_CONFIG_DIR", Dir: ".claude", Name: "settings.json"},
	ownSettings: ".claude/settings.local.json",
	onWindows:   posix,
	foreign:     notFromClaude,
	callsAfter:  transcript.ClaudeCalls,
	Next:        "Start a new session of Claude Code here.",
	events: []hookEvent{
		{"UserPromptSubmit", turn.Prompted}, {"PreToolUse", turn.CallBegan}, {"PostToolUse", turn.CallEnded},
		{"PostToolUseFailure", turn.CallEnded}, {"Stop", turn.Replied}, {"StopFailure", turn.Failed}, {"SessionEnd", turn.Left},
	},
	timeUnit: time.Second, projectVariable: "CLAUDE_PROJECT_DIR", shellVariable: "CLAUDECODE", asks: true,
	// A subagent's calls have hooks of their own.
	readers: strings.Fields(`Read Glob Grep LS LSP NotebookRead WebFetch WebSearch ToolSearch Agent Task TodoWrite AskUserQuestion
		EnterPlanMode ExitPlanMode TaskCreate TaskGet TaskList TaskUpdate TaskOutput BashOutput SendMessage
		ListMcpResourcesTool ReadMcpResourceTool`),
	editors: strings.Fields(`Write Edit MultiEdit NotebookEdit`),
}, {
	Name:        "codex",
	settings:    userFile{Variable: "CODEX_HOME", Dir: ".codex", Name: "hooks.json"},
	ownSettings: ".codex/hooks.json",
	callsAfter:  transcript.CodexCalls,
	onWindows:   powerShell,
	Next:        "Start Codex here, and trust these hooks in /hooks. Until then it skips them, and does not say so.",
	events: []hookEvent{
		{"UserPromptSubmit", turn.Prompted}, {"PreToolUse", turn.CallBegan}, {"PostToolUse", turn.CallEnded},
		{"Stop", turn.Replied}, {"Interrupt", turn.Left}, {"SessionEnd", turn.Left},
	},
	timeUnit: time.Second, shellVariable: "CODEX_THREAD_ID",
	readers: strings.Fields(`view_image update_plan web_search tool_search request_user_input spawn_agent wait_agent
		list_mcp_resources list_mcp_resource_templates read_mcp_resource`),
	editors: []string{"apply_patch"},
}, {
	Name:        "gemini",
	settings:    userFile{Variable: "GEMINI_CLI_HOME", Name: ".gemini/settings.json"},
	ownSettings: ".gemini/settings.json",
	callsAfter:  transcript.GeminiCalls,
	onWindows:   powerShell,
	Next:        "Start a new session of Gemini CLI here. It may skip hooks in a folder that you do not trust.",
	events: []hookEvent{
		{"BeforeAgent", turn.Prompted}, {"BeforeTool", turn.CallBegan}, {"AfterTool", turn.CallEnded},
		{"AfterAgent", turn.Replied}, {"SessionEnd", turn.Left},
	},
	timeUnit: time.Millisecond, projectVariable: "GEMINI_PROJECT_DIR", shellVariable: "GEMINI_CLI", plainDecision: true,
	readers: strings.Fields(`read_file read_many_files list_directory glob grep_search search_file_content google_web_search
		web_fetch write_todos ask_user activate_skill get_internal_docs enter_plan_mode exit_plan_mode update_topic
		list_mcp_resources read_mcp_resource`),
	editors: strings.Fields(`write_file replace`),
}, {
	Name:      "copilot",
	settings:  userFile{Variable: "COPILOT_HOME", Dir: ".copilot", Name: "hooks/unstitch.json"},
	onWindows: powerShell,
	Next:      "Start a new session of Copilot CLI here.",
	// Under these names it sends events in nearly the shape of Claude Code's, and with its names for tools.
	events: []hookEvent{
		{"UserPromptSubmit", turn.Prompted}, {"PreToolUse", turn.CallBegan}, {"PostToolUse", turn.CallEnded},
		{"PostToolUseFailure", turn.CallEnded}, {"Stop", turn.Replied}, {"SessionEnd", turn.Left},
	},
	timeUnit: time.Second, projectVariable: "COPILOT_PROJECT_DIR", shellVariable: "COPILOT_CLI", asks: true, plainContext: true,
	readers: strings.Fields(`Read Grep Glob WebFetch WebSearch Agent Task TodoWrite AskUserQuestion skill sql session_store_sql report_intent
		read_bash list_bash read_agent list_agents write_agent fetch_copilot_cli_documentation`),
	editors: strings.Fields(`Write Edit apply_patch`),
}, {
	Name:     "opencode",
	settings: userFile{Variable: "XDG_CONFIG_HOME", Dir: ".config", Name: "opencode/plugins/unstitch.js"},
	plugin:   openCodePlugin,
	Next:     "Start OpenCode again here.",
	events: []hookEvent{
		{"UserPromptSubmit", turn.Prompted}, {"PreToolUse", turn.CallBegan}, {"PostToolUse", turn.CallEnded},
		{"PostToolUseFailure", turn.CallEnded}, {"Stop", turn.Replied},
	},
	shellVariable: "OPENCODE_PID",
	readers:       strings.Fields(`read glob grep list lsp skill task question todowrite todoread webfetch websearch codesearch`),
	editors:       strings.Fields(`write edit multiedit apply_patch patch`),
}}

// ProgramNamed returns one of the programs.
func ProgramNamed(name string) (Program, error) {
	i := slices.IndexFunc(programs, func(p Program) bool { return p.Name == name })
	if i < 0 {
		return Program{}, fault.New(fault.InvalidField, "%.40q is not a program that can be attached", name).
			WithHint("Name claude, codex, gemini, copilot or opencode. Run any other with: unstitch record -- COMMAND")
	}
	return programs[i], nil
}

// IsAgent reports whether an attached project may have an agent of some name.
func IsAgent(name string) bool {
	_, err := ProgramNamed(name)
	return err == nil || name == turn.Recording
}

// Title returns what people call the program.
func (p Program) Title() string { return record.ProgramTitle(p.Name) }
