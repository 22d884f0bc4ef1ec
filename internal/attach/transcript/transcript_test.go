package transcript

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func at(second int) time.Time { return time.Date(2020, 3, 2, 9, 0, second, 0, time.UTC) }

func line(second int, content string) string {
	return fmt.Sprintf(`{"cwd":"/p","timestamp":%q,"message":{"content":[%s]}}`+"\n", at(second).Format(time.RFC3339), content)
}

func call(second int, id string) string {
	return line(second, fmt.Sprintf(`{"type":"tool_use","id":%q,"name":"Bash","input":{}}`, id))
}

func result(second int, id string, isError bool, text string) string {
	return line(second, fmt.Sprintf(`{"type":"tool_result","tool_use_id":%q,"is_error":%t,"content":%q}`, id, isError, text))
}

func write(t *testing.T, path string, lines ...string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600); err != nil {
		t.Fatal(err)
	}
}

const refused = "The user doesn't want to proceed with this tool use."

func TestCallEnded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.jsonl")
	write(t, path,
		result(1, "first", true, refused),
		call(2, "long"), result(3, "long", true, strings.Repeat("x", 5*firstStep)),
		call(4, "fine"), result(5, "fine", false, "running was interrupted"),
		call(6, "running"),
		`{"timestamp":"2020-03-02T09:00:07Z","message":{"content":"first, running"}}`+"\n",
		`{"half written": "first`)
	write(t, filepath.Join(subagentsOf(path), "agent-a.jsonl"), call(8, "inner"), result(9, "inner", true, refused))

	got := map[string]time.Time{}
	for _, id := range []string{"first", "long", "fine", "running", "inner", "unknown", ""} {
		if ended := CallEnded(path, id).At; !ended.IsZero() {
			got[id] = ended
		}
	}
	if diff := cmp.Diff(map[string]time.Time{"first": at(1), "long": at(3), "inner": at(9)}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheEndIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.jsonl")
	write(t, path, result(1, "old", true, refused), strings.Repeat("x", maxTail), "\n", result(2, "new", true, refused))
	old := CallEnded(path, "old") != Ending{}
	recent := strings.Contains(CallEnded(path, "new").Text, refused)
	if old || !recent {
		t.Errorf("found the old call: %t, and the new one: %t", old, recent)
	}
}

func TestClaudeCalls(t *testing.T) {
	dir := t.TempDir()
	known := filepath.Join(dir, "-p-src", "known.jsonl")
	write(t, known, call(1, "before"), result(3, "before", false, ""), call(4, "no"), result(5, "no", true, refused))
	write(t, filepath.Join(dir, "-p", "other.jsonl"),
		call(6, "ok"), result(7, "ok", false, ""), call(8, "failed"), result(9, "failed", true, "Exit code 3"), call(10, "waiting"))
	write(t, filepath.Join(dir, "-q", "unrelated.jsonl"), call(6, "ok"), result(7, "ok", false, ""))
	want := []Call{{Tool: "Bash", Dir: "/p", Asked: at(8)}, {Tool: "Bash", Dir: "/p", Asked: at(6)}}
	if diff := cmp.Diff(want, ClaudeCalls(Search{Known: known, Root: "/p", Since: at(2)})); diff != "" {
		t.Error(diff)
	}
}

func TestCodexCalls(t *testing.T) {
	item := func(second int, kind, payload string) string {
		return fmt.Sprintf(`{"timestamp":%q,"type":%q,"payload":{%s}}`+"\n", at(second).Format(time.RFC3339), kind, payload)
	}
	ran := func(second int, tool string, made time.Time) string {
		return item(second, "response_item", fmt.Sprintf(`"type":"function_call","name":%q,"call_id":"%d"`, tool, second)) +
			item(second, "response_item", fmt.Sprintf(`"type":"function_call_output","call_id":"%d",`+
				`"internal_chat_message_metadata_passthrough":{"create_time":%d}`, second, made.Unix()))
	}
	dir := t.TempDir()
	write(t, filepath.Join(dir, "2020/03/02/later.jsonl"),
		item(0, "turn_context", `"cwd":"/p"`), ran(1, "exec_command", at(1)), ran(3, "exec_command", at(3)),
		// A fork copies earlier calls, with new times on their lines.
		ran(4, "exec_command", at(1)), ran(5, "write_stdin", at(5)),
		item(6, "turn_context", `"cwd":"/q"`), ran(7, "apply_patch", at(7)))
	want := []Call{{Tool: "apply_patch", Dir: "/q", Asked: at(7)}, {Tool: "exec_command", Dir: "/p", Asked: at(3)}}
	if diff := cmp.Diff(want, CodexCalls(Search{Known: filepath.Join(dir, "2020/02/01/known.jsonl"), Since: at(2)})); diff != "" {
		t.Error(diff)
	}
}

func TestGeminiCalls(t *testing.T) {
	message := func(second int, status string) string {
		return fmt.Sprintf(`{"timestamp":%q,"toolCalls":[{"id":"%d","name":"replace","status":%q}]}`+"\n", at(second).Format(time.RFC3339), second, status)
	}
	dir := t.TempDir()
	root := filepath.Join(dir, "p")
	write(t, filepath.Join(dir, "src/.project_root"), filepath.Join(root, "src"))
	write(t, filepath.Join(dir, "src/chats/s.jsonl"),
		message(1, "success"), message(3, "scheduled"), message(3, "success"), message(3, "success"), message(4, "cancelled"))
	want := []Call{{Tool: "replace", Dir: filepath.Join(root, "src"), Asked: at(3)}}
	if diff := cmp.Diff(want, GeminiCalls(Search{Known: filepath.Join(dir, "p/chats/known.jsonl"), Root: root, Since: at(2)})); diff != "" {
		t.Error(diff)
	}
}
