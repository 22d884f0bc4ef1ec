package attach

import (
	"cmp"
	"encoding/json"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

const (
	// maxEvent bounds an event. One about an edit can hold the file several times.
	maxEvent = 128 << 20
	// Longer text is cut: a prompt or a reply at maxMessage, and a call's arguments or result at maxBody.
	maxMessage = 64 << 10
	maxBody    = 16 << 10
	// maxName bounds an id, a tool's name and a path, and maxPaths those that one call names.
	maxName  = 1024
	maxPaths = 32
)

// event holds the fields of all the programs' events.
type event struct {
	Name       string `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Dir        string `json:"cwd"`
	Transcript string `json:"transcript_path"`
	PromptID   string `json:"prompt_id"`
	TurnID     string `json:"turn_id"`
	Subagent   string `json:"agent_id"`

	Prompt         string                  `json:"prompt"`
	LastMessage    string                  `json:"last_assistant_message"`
	PromptResponse string                  `json:"prompt_response"`
	Background     []struct{ Type string } `json:"background_tasks"`

	Tool     string          `json:"tool_name"`
	CallID   string          `json:"tool_use_id"`
	Input    json.RawMessage `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
	Error    json.RawMessage `json:"error"`
	// ToolResult is Copilot CLI's response.
	ToolResult *struct {
		Text string `json:"text_result_for_llm"`
	} `json:"tool_result"`

	// These only tell which program has sent the event.
	Timestamp     json.RawMessage `json:"timestamp"`
	CursorVersion json.RawMessage `json:"cursor_version"`
}

// notFromClaude recognises the events of Cursor and Copilot, which also run Claude Code's hooks.
// The environment cannot tell, since one program may have started another.
func notFromClaude(e event) bool {
	return e.CursorVersion != nil || e.PromptID == "" && (e.Timestamp != nil || e.ToolResult != nil)
}

// turnPlace is a run's metadata: where the turn is in the program's own conversation.
type turnPlace struct {
	ID         string `json:"turn_id,omitempty"`
	Transcript string `json:"transcript_path,omitempty"`
}

// readEvent returns as much of an event as it could read, also with an error.
func readEvent(in io.Reader) (e event, err error) {
	text, err := io.ReadAll(io.LimitReader(in, maxEvent+1))
	if err != nil {
		return e, err
	}
	if len(text) > maxEvent {
		return e, fault.New(fault.TooLarge, "the event is over %d MiB", maxEvent>>20)
	}
	if err := json.Unmarshal([]byte(strings.ToValidUTF8(string(text), "\uFFFD")), &e); err != nil {
		return e, fault.New(fault.InvalidJSON, "the event cannot be read: %v", err).WithHint("A hook takes one JSON object on standard input.")
	}
	if e.Session == "" || e.Name == "" {
		return e, fault.New(fault.MissingField, "the event lacks session_id or hook_event_name")
	}
	if max(len(e.Tool), len(e.CallID), len(e.PromptID), len(e.TurnID), len(e.Transcript)) > maxName {
		return e, fault.New(fault.TooLarge, "a name or an id in the event is over %d bytes", maxName)
	}
	return e, nil
}

// moment returns the step of a turn that an event is about, or zero.
func (p Program) moment(e event) turn.Moment {
	for _, known := range p.events {
		if known.name == e.Name {
			return known.moment
		}
	}
	return 0
}

// hasSubagents reports whether any go on working after a reply.
func (e event) hasSubagents() bool {
	return slices.Contains(e.Background, struct{ Type string }{"subagent"})
}

// callKey is the same at a call's two ends.
func (e event) callKey() string { return shortHash(cmp.Or(e.CallID, e.Tool+string(e.Input))) }

// report returns what an event says of a project, or false if that is nothing.
func (p Program) report(e event, root string) (turn.Report, bool) {
	r := turn.Report{Agent: p.Name, Thread: e.Session, Moment: p.moment(e), Patience: savingPatience}
	if r.Moment == 0 {
		return r, false
	}
	// Strings always encode.
	r.Metadata, _ = record.Encode(turnPlace{ID: cmp.Or(e.PromptID, e.TurnID), Transcript: e.Transcript})
	switch r.Moment {
	case turn.CallBegan, turn.CallEnded:
		r.Call, r.Text = p.call(e, root)
		return r, true
	case turn.Prompted:
		r.Text = e.Prompt
		if strings.HasPrefix(e.Prompt, "<task-notification>") {
			r.Moment = turn.Resumed
		}
	case turn.Replied:
		r.Text = cmp.Or(e.LastMessage, e.PromptResponse)
		if e.hasSubagents() {
			r.Moment = turn.Answered
		}
	case turn.Failed:
		r.Text = p.Title() + " failed: " + cmp.Or(e.LastMessage, record.Plain(e.Error))
	default:
		r.Text = "the session ended"
		if e.Name == "Interrupt" {
			r.Text = "its user stopped it"
		}
	}
	r.Text = printable.Clip(r.Text, maxMessage)
	// A subagent's calls belong to the turn that started it, and its own turns are not runs.
	return r, e.Subagent == ""
}

// toolInput holds the arguments that say what a call touches, under each program's names.
type toolInput struct {
	File     string `json:"file_path"`
	FilePath string `json:"filePath"`
	Path     string `json:"path"`
	Notebook string `json:"notebook_path"`
	Patch    string `json:"patchText"`

	Command string `json:"command"`
	WorkDir string `json:"workdir"`
	DirPath string `json:"dir_path"`

	Background bool   `json:"run_in_background"`
	Detached   bool   `json:"is_background"`
	Mode       string `json:"mode"`
}

// input returns as much of a call's arguments as has a known shape.
func (p Program) input(e event) (in toolInput) {
	if json.Unmarshal(e.Input, &in) != nil {
		// A tool for patches may take bare text.
		_ = json.Unmarshal(e.Input, &in.Patch)
	}
	// Any other tool's path is where it searches.
	if e.Tool != "Read" && !slices.Contains(p.editors, e.Tool) {
		in.Path = ""
	}
	in.File = cmp.Or(in.File, in.FilePath, in.Path, in.Notebook)
	return in
}

// toolResponse holds what a call's response says of its end.
type toolResponse struct {
	Error json.RawMessage `json:"error"`
	// BackgroundTask is also set for a command that was moved there, by its user or its time-out.
	BackgroundTask string `json:"backgroundTaskId"`
}

// patchedFile matches the lines of a patch of Codex's that name a file.
var patchedFile = regexp.MustCompile(`(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)`)

// call returns a tool call, and its result. It keeps no content that a tool for files has read
// or written, which may be that of a protected file.
func (p Program) call(e event, root string) (c turn.ReportedCall, result string) {
	input := p.input(e)
	var response toolResponse
	// Each tool has shapes of its own, and what does not fit says nothing.
	_ = json.Unmarshal(e.Response, &response)
	reader, editor := slices.Contains(p.readers, e.Tool), slices.Contains(p.editors, e.Tool)
	c = turn.ReportedCall{
		ID: e.CallID, Key: e.callKey(), Tool: e.Tool, Args: shortArgs(e.Input),
		Writes: !reader, Unseen: !reader && !editor,
	}
	if c.Unseen {
		c.Background = input.Background || input.Detached || input.Mode == "async" || response.BackgroundTask != ""
		result = record.Plain(e.Response)
		if e.ToolResult != nil {
			result = e.ToolResult.Text
		}
	} else {
		c.Paths = input.paths(cmp.Or(e.Dir, root), root)
	}
	if editor {
		c.Args, _ = record.Encode(map[string][]string{"paths": c.Paths})
	}
	for _, failure := range []json.RawMessage{e.Error, response.Error} {
		if len(failure) > 0 && string(failure) != "null" {
			c.Failed, result = true, record.Plain(failure)
		}
	}
	if editor && c.Failed {
		result = editFailure(result)
	}
	return c, printable.Clip(result, maxBody)
}

// editFailures are the causes of a failed edit, each with what the programs' errors say for it.
var editFailures = []struct {
	cause   string
	pattern *regexp.Regexp
}{
	{"the text to replace was not found", regexp.MustCompile(`(?i)to replace not found|could not find (the string|oldString)|no match found|0 occurrences found|failed to find`)},
	{"the text to replace is there more than once", regexp.MustCompile(`(?i)found \d+ matches|occurrences? but found`)},
	{"the file had not been read, or had changed since", regexp.MustCompile(`(?i)not been read|modified since`)},
	{"the file does not exist", regexp.MustCompile(`(?i)does not exist|file not found|no such file`)},
	{"permission was denied", regexp.MustCompile(`(?i)permission|not permitted|read-only`)},
}

// editFailure returns the cause of a failed edit in our own words. The tool's error may quote the file.
func editFailure(text string) string {
	for _, known := range editFailures {
		if known.pattern.MatchString(printable.Clip(text, maxName)) {
			return known.cause
		}
	}
	return "the edit failed"
}

// paths returns the files that a call names, as the workspace does, or nil if they are too many.
func (in toolInput) paths(dir, root string) (paths []string) {
	names := []string{in.File}
	for _, match := range patchedFile.FindAllStringSubmatch(cmp.Or(in.Patch, in.Command), -1) {
		names = append(names, match[1])
	}
	for _, name := range names {
		if name == "" {
			continue
		}
		if len(name) > maxName || len(paths) == maxPaths {
			return nil
		}
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		paths = append(paths, inProject(root, name))
	}
	return paths
}

// inProject returns an absolute path as the workspace names it, if it lies there.
func inProject(root, path string) string {
	path = workspace.RealPath(path)
	name, err := filepath.Rel(root, path)
	if err != nil || !filepath.IsLocal(name) {
		name = path
	}
	return filepath.ToSlash(name)
}

// shortArgs returns a call's arguments as JSON of a bounded size.
func shortArgs(args json.RawMessage) json.RawMessage {
	if len(args) == 0 {
		return json.RawMessage("{}")
	}
	if len(args) <= maxBody {
		return args
	}
	if short := record.Shorten(args, maxBody/4); len(short) <= maxBody {
		return json.RawMessage(short)
	}
	return record.Quote(printable.Clip(string(args), maxBody))
}
