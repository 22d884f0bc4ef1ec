package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	commands["browse"] = plain(browse)
	commands["event"] = plain(event)
	commands["turn"] = plain(turn)
}

// browse LINK PATH… signs in with the link in a file, and prints that page and each page below it.
func browse(ts *testscript.TestScript, args []string) {
	jar, err := cookiejar.New(nil)
	ts.Check(err)
	show := func(address string) (arrived string) {
		req, err := http.NewRequestWithContext(testOf(ts).Context(), http.MethodGet, address, nil)
		ts.Check(err)
		page, err := (&http.Client{Jar: jar}).Do(req)
		ts.Check(err)
		defer page.Body.Close()
		_, err = io.Copy(ts.Stdout(), page.Body)
		if err != nil || page.StatusCode != http.StatusOK {
			ts.Fatalf("%s gave %s: %v", address, page.Status, err)
		}
		return page.Request.URL.String()
	}
	first := show(strings.TrimSpace(ts.ReadFile(args[0])))
	for _, path := range args[1:] {
		show(first + "/" + path)
	}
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
	ts.Check(ts.Exec("sh", "-c", `unstitch hook "$0" --user <"$1"`, args[0], file))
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
