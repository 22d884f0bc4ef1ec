package transcript

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Search asks for the calls that a program was asked for after some time, and has run.
type Search struct {
	// Known is any transcript of the program's, which tells where the others are.
	Known string
	// Root is the project. It only narrows the search, so calls from elsewhere may be found too.
	Root  string
	Since time.Time
}

// Call is a tool call that was run.
type Call struct {
	Tool string
	// Dir is the session's working directory.
	Dir string
	// Asked is when the model asked for it, which is before any of its hooks.
	Asked time.Time
}

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// ClaudeCalls searches Claude Code's transcripts. They are in folders that are named for the
// directory in which a session began.
func ClaudeCalls(s Search) (calls []Call) {
	const longestName = 200
	prefix := notAlphanumeric.ReplaceAllString(s.Root, "-")
	prefix = prefix[:min(len(prefix), longestName)]
	dirs := slices.DeleteFunc(subdirectories(above(s.Known, 2)), func(dir string) bool { return !strings.HasPrefix(filepath.Base(dir), prefix) })

	for _, file := range newest(s.Since, append(dirs, filepath.Dir(s.Known))...) {
		ran := map[string]bool{}
		for e := range linesWith[entry](file, `"tool_use`) {
			if !e.Timestamp.IsZero() && !e.Timestamp.After(s.Since) {
				break
			}
			for _, b := range e.Message.Content {
				if b.Type == "tool_result" {
					ran[b.CallID] = !b.IsError || bytes.HasPrefix(b.Content, []byte(`"Exit code `))
				}
				if b.Type == "tool_use" && ran[b.ID] {
					calls = append(calls, Call{Tool: b.Tool, Dir: e.Dir, Asked: e.Timestamp})
				}
			}
		}
	}
	return calls
}

type codexLine struct {
	Timestamp time.Time `json:"timestamp"`
	Type      string    `json:"type"`
	Payload   struct {
		Type   string `json:"type"`
		Dir    string `json:"cwd"`
		Tool   string `json:"name"`
		CallID string `json:"call_id"`
		// Origin keeps its time when a fork copies the line.
		Origin struct {
			Seconds float64 `json:"create_time"`
		} `json:"internal_chat_message_metadata_passthrough"`
	} `json:"payload"`
}

// codexTools are those of Codex's that certainly have hooks.
var codexTools = []string{"exec_command", "shell", "shell_command", "apply_patch"}

// CodexCalls searches Codex's transcripts. They are in folders by year, month and day, of which
// it looks in the last few.
func CodexCalls(s Search) (calls []Call) {
	const lastDays = 14
	days := subdirectories(subdirectories(subdirectories(above(s.Known, 4))...)...)
	days = days[max(0, len(days)-lastDays):]
	for _, file := range newest(s.Since, append(days, filepath.Dir(s.Known))...) {
		calls = append(calls, codexCallsIn(file, s.Since)...)
	}
	return calls
}

func codexCallsIn(file string, since time.Time) (calls []Call) {
	ran := map[string]bool{}
	// pending are the calls of a turn whose first line, with its directory, is still to be read.
	var pending []Call
	for line := range linesWith[codexLine](file, `"payload"`) {
		item := line.Payload
		isNew := line.Timestamp.After(since)
		switch {
		case !isNew && len(pending) == 0:
			return calls
		case line.Type == "turn_context":
			for _, call := range pending {
				call.Dir = item.Dir
				calls = append(calls, call)
			}
			pending = nil
		case strings.HasSuffix(item.Type, "_call_output"):
			ran[item.CallID] = item.Origin.Seconds == 0 || item.Origin.Seconds > float64(since.Unix())
		case isNew && ran[item.CallID] && slices.Contains(codexTools, item.Tool):
			pending = append(pending, Call{Tool: item.Tool, Asked: line.Timestamp})
		}
	}
	return calls
}

// geminiLine is a message, which is written again whenever one of its calls gets further.
type geminiLine struct {
	Timestamp time.Time `json:"timestamp"`
	Calls     []struct {
		ID     string `json:"id"`
		Tool   string `json:"name"`
		Status string `json:"status"`
	} `json:"toolCalls"`
}

// GeminiCalls searches Gemini CLI's transcripts. They are in a folder for each directory in which
// a session began, beside a file that names it.
func GeminiCalls(s Search) (calls []Call) {
	began := map[string]string{}
	var dirs []string
	for _, folder := range subdirectories(above(s.Known, 3)) {
		for line := range linesBackward(filepath.Join(folder, ".project_root")) {
			if dir := string(bytes.TrimSpace(line)); dir != "" && strings.HasPrefix(strings.ToLower(dir), strings.ToLower(s.Root)) {
				began[folder] = dir
				dirs = append(dirs, filepath.Join(folder, "chats"))
			}
		}
	}
	for _, file := range newest(s.Since, dirs...) {
		seen := map[string]bool{}
		for message := range linesWith[geminiLine](file, `"toolCalls"`) {
			if !message.Timestamp.IsZero() && !message.Timestamp.After(s.Since) {
				break
			}
			for _, call := range message.Calls {
				if call.Status == "success" && !seen[call.ID] {
					seen[call.ID] = true
					calls = append(calls, Call{Tool: call.Tool, Dir: began[above(file, 2)], Asked: message.Timestamp})
				}
			}
		}
	}
	return calls
}

// above returns the directory that is some levels above a path.
func above(path string, levels int) string {
	for range levels {
		path = filepath.Dir(path)
	}
	return path
}

// subdirectories returns up to maxFolders of them, in the order of their names.
func subdirectories(dirs ...string) (found []string) {
	const maxFolders = 10_000
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.IsDir() && len(found) < maxFolders {
				found = append(found, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return found
}
