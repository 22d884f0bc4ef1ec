package attach

import (
	"encoding/json"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/record"
)

func TestAFailedEditKeepsOnlyItsCause(t *testing.T) {
	for failure, want := range map[string]string{
		"String to replace not found in file.\nString: KEY=3f9a1c":         "the text to replace was not found",
		"Found 2 matches of the string to replace.\nString: KEY=3f9a1c":    "the text to replace is there more than once",
		"Failed to edit, 0 occurrences found for old_string (KEY=3f9a1c).": "the text to replace was not found",
		"KEY=3f9a1c": "the edit failed",
	} {
		input := json.RawMessage(`{"file_path": ".env", "old_string": "KEY=3f9a1c"}`)
		response := json.RawMessage(`{"error": {"message": ` + string(record.Quote(failure)) + `}}`)
		for _, e := range []event{{Tool: "Edit", Input: input, Error: record.Quote(failure)}, {Tool: "Edit", Input: input, Response: response}} {
			call, got := programs[0].call(e, t.TempDir())
			if got != want || !call.Failed || string(call.Args) != `{"paths":[".env"]}` {
				t.Errorf("%q gave %q, with the arguments %s", failure, got, call.Args)
			}
		}
	}
}

func TestACommandThatWasMovedToTheBackground(t *testing.T) {
	for response, want := range map[string]bool{`{"stdout": "", "backgroundTaskId": "b1"}`: true, `{"stdout": "backgroundTaskId"}`: false} {
		call, _ := programs[0].call(event{Tool: "Bash", Response: json.RawMessage(response)}, t.TempDir())
		if call.Background != want {
			t.Errorf("%s gave %t", response, call.Background)
		}
	}
}
