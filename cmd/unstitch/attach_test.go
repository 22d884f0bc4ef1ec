package main

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	commands["event"] = plain(event)
	commands["turn"] = plain(turn)
}

// event PROGRAM SESSION NAME [FIELD=VALUE]… gives a hook one event, which it must take without
// trouble. The field command is the tool's input.
func event(ts *testscript.TestScript, args []string) {
	fields := map[string]any{"session_id": args[1], "hook_event_name": args[2], "cwd": ts.MkAbs(".")}
	for _, field := range args[3:] {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	if command, ok := fields["command"]; ok {
		fields["tool_name"], fields["tool_input"] = "Bash", map[string]any{"command": command}
	}
	text, err := json.Marshal(fields)
	ts.Check(err)
	file := ts.Getenv("WORK") + "/event.json"
	ts.Check(os.WriteFile(file, text, 0o600))
	ts.Check(ts.Exec("sh", "-c", `unstitch hook "$0" <"$1"`, args[0], file))
	if trouble := ts.ReadFile("stderr"); trouble != "" {
		ts.Fatalf("the hook says: %s", trouble)
	}
}

// turn PROGRAM SESSION PROMPT [COMMAND] plays a turn, which runs a shell command if there is one.
func turn(ts *testscript.TestScript, args []string) {
	send := func(rest ...string) { event(ts, append([]string{args[0], args[1]}, rest...)) }
	send("UserPromptSubmit", "prompt="+args[2], "turn_id=t-"+args[2])
	if len(args) > 3 {
		send("PreToolUse", "tool_use_id=1", "command="+args[3])
		ts.Check(ts.Exec("sh", "-c", args[3]))
		send("PostToolUse", "tool_use_id=1", "command="+args[3])
	}
	send("Stop", "last_assistant_message=Done.")
}
