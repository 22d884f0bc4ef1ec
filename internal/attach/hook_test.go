package attach

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

type object = map[string]any

// world is an attached project.
type world struct {
	*Project
	t *testing.T
}

func newWorld(t *testing.T) world {
	place, err := PlaceFor(t.TempDir(), t.TempDir())
	must(t, err)
	save(t, filepath.Join(place.Root, ".gitignore"), "build/")
	save(t, filepath.Join(place.Root, "build", "deep", "out"), "")
	project, err := place.Open(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, project.Close()) })
	for _, program := range programs {
		must(t, project.Attach(t.Context(), program.Name, nil))
	}
	return world{project, t}
}

func (w world) write(names ...string) {
	for _, name := range names {
		save(w.t, filepath.Join(w.Root, name), rand.Text())
	}
}

// session plays events in the shapes that the real programs send.
type session struct {
	world
	program Program
	id      string
}

func (w world) session(name, id string) session {
	program, err := ProgramNamed(name)
	must(w.t, err)
	return session{w, program, id}
}

func (s session) try(ctx context.Context, name string, fields object) error {
	all := object{"hook_event_name": name, "session_id": s.id, "cwd": s.Root}
	maps.Copy(all, fields)
	text, _ := json.Marshal(all)
	return s.program.Hook(ctx, s.Data, strings.NewReader(string(text)), io.Discard)
}

func (s session) send(name string, fields object) {
	s.t.Helper()
	if err := s.try(s.t.Context(), name, fields); err != nil {
		s.t.Error(err)
	}
}

func (s session) prompt(text string) { s.send("UserPromptSubmit", object{"prompt": text}) }
func (s session) stop()              { s.send("Stop", object{"last_assistant_message": "Done."}) }
func (s session) pre(call object)    { s.send("PreToolUse", call) }
func (s session) post(call object)   { s.send("PostToolUse", call) }

func (s session) call(call object, writes ...string) {
	s.pre(call)
	s.write(writes...)
	s.post(call)
}

func (s session) turn(writes ...string) {
	s.prompt("go")
	s.call(bash("make"), writes...)
	s.stop()
}

func tool(name string, input object) object {
	return object{"tool_name": name, "tool_input": input, "tool_use_id": rand.Text()}
}

func bash(command string) object { return tool("Bash", object{"command": command}) }

func with(fields object, name string, value any) object {
	fields = maps.Clone(fields)
	fields[name] = value
	return fields
}

func (s session) name() string { return s.program.Name + "/" + s.id }

// runs returns each run's status, and the files that it changed.
func (s session) runs() string {
	runs, err := undo.Read(s.t.Context(), s.core, s.name(), func(tx *journal.Snapshot) (runs []string, _ error) {
		for _, run := range tx.Runs(tx.RunFrom(tx.P.Horizon), tx.P.Runs) {
			var paths []string
			for _, e := range tx.Within(tx.Extent(run), record.TypeFileChange) {
				paths = append(paths, journal.Data[record.FileChange](tx, e).Path)
			}
			slices.Sort(paths)
			runs = append(runs, fmt.Sprint(tx.Describe(run).Status, paths))
		}
		return runs, nil
	})
	if fault.Is(err, fault.ProcessNotFound) {
		return "no thread"
	}
	must(s.t, err)
	return strings.Join(runs, " ")
}

func (s session) plan(target string) journal.Plan {
	s.t.Helper()
	must(s.t, s.CatchUp(s.t.Context()))
	prepared, err := s.core.Prepare(s.t.Context(), s.name(), wire.Request{Operation: wire.Revert, TargetEntryID: target}, 0)
	must(s.t, err)
	return prepared.Plan
}

func TestWhoseChangeItIs(t *testing.T) {

	for name, test := range map[string]struct {
		play func(s, other session)
		// runs and other are the two sessions' runs, and warnings those for reverting the first's run 1.
		runs, other string
		warnings    []string
	}{
		"between calls it is a person's": {play: func(s, _ session) {
			s.write("before")
			s.prompt("go")
			s.call(bash("a"), "a")
			s.write("between")
			s.call(bash("b"), "b")
			s.stop()
			s.write("after")
		}, runs: "completed[a b]", warnings: []string{`kept as a person's: "between"`}},
		"a failed command": {play: func(s, _ session) {
			call := bash("false")
			s.prompt("go")
			s.pre(call)
			s.write("a")
			s.send("PostToolUseFailure", with(call, "error", "Exit code 3"))
			s.send("StopFailure", object{"error": "rate_limit"})
		}, runs: "failed[a]"},
		"an edit takes only its file": {play: func(s, _ session) {
			s.prompt("go")
			s.call(tool("Write", object{"file_path": filepath.Join(s.Root, "d", "a")}), "d/a", "mine")
			s.stop()
		}, runs: "completed[d d/a]", warnings: []string{`kept as a person's: "mine"`}},
		"an ignored file is saved, and a temporary one outside is not": {play: func(s, _ session) {
			s.prompt("go")
			s.call(tool("Edit", object{"file_path": "build/deep/out"}), "build/deep/out")
			s.call(tool("Write", object{"file_path": filepath.Join(os.TempDir(), "elsewhere")}))
			s.stop()
		}, runs: "completed[build/deep/out]", warnings: []string{`elsewhere" (temporary)`}},
		"no end before the next prompt": {play: func(s, _ session) {
			s.prompt("go")
			s.pre(bash("sleep"))
			s.write("a")
			s.turn("b")
		}, runs: "failed[a] completed[b]", warnings: []string{"The end of a Bash call was not seen"}},
		"no start and no prompt": {play: func(s, _ session) {
			s.write("a")
			s.post(bash("a"))
			s.send("SessionEnd", nil)
		}, runs: "failed[a]", warnings: []string{"The start of a Bash call was not seen"}},
		"a call's end comes after the session's": {play: func(s, _ session) {
			call := bash("sleep")
			s.prompt("go")
			s.pre(call)
			s.write("a")
			s.send("SessionEnd", nil)
			s.post(call)
		}, runs: "failed[a]", warnings: []string{"The end of a Bash call was not seen"}},
		"a command in the background": {play: func(s, _ session) {
			s.prompt("go")
			s.call(tool("Bash", object{"command": "watch", "run_in_background": true}))
			s.send("Stop", object{"background_tasks": []object{{"type": "shell"}}})
		}, runs: "completed[]", warnings: []string{"went on in the background"}},
		"a subagent outlasts the reply": {play: func(s, _ session) {
			call := with(bash("a"), "agent_id", "sub")
			s.prompt("go")
			s.call(tool("Agent", object{"prompt": "help"}))
			s.pre(call)
			s.send("Stop", object{"last_assistant_message": "Started.", "background_tasks": []object{{"type": "subagent"}}})
			s.write("a")
			s.post(call)
			s.prompt("<task-notification>done")
			s.stop()
		}, runs: "completed[a]"},
		"parallel calls": {play: func(s, _ session) {
			s.prompt("go")
			var calls sync.WaitGroup
			for _, name := range []string{"a", "b", "c", "d"} {
				calls.Go(func() { s.call(bash(name), name) })
			}
			calls.Wait()
			s.stop()
		}, runs: "completed[a b c d]"},
		"another agent's hook comes during a command": {play: func(s, other session) {
			call := bash("a")
			s.prompt("go")
			s.pre(call)
			s.write("a")
			other.prompt("go")
			other.call(tool("apply_patch", object{"command": "*** Begin Patch\n*** Add File: b\n+b\n*** End Patch"}), "b", "c")
			other.stop()
			s.post(call)
			s.stop()
		}, runs: "completed[a c]", other: "completed[b]"},
		"two agents' commands overlap": {play: func(s, other session) {
			call := bash("a")
			s.prompt("go")
			s.pre(call)
			other.turn("b")
			s.post(call)
			s.stop()
		}, runs: "completed[]", other: "completed[b]", warnings: []string{`A command of "codex/2" ran at the same time`}},
		"a hook that was stopped": {play: func(s, _ session) {
			s.turn("a")
			stopped, cancel := context.WithCancel(s.t.Context())
			cancel()
			if s.try(stopped, "UserPromptSubmit", nil) == nil {
				s.t.Error("the hook reported no trouble")
			}
		}, runs: "completed[a]", warnings: []string{"A hook of claude was missed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			s, other := w.session("claude", "1"), w.session("codex", "2")
			test.play(s, other)
			if s.runs() != test.runs || other.runs() != cmp.Or(test.other, "no thread") {
				t.Errorf("the runs are %q and %q", s.runs(), other.runs())
			}
			warnings := s.plan("run:1").Warnings
			if !slices.EqualFunc(warnings, test.warnings, strings.Contains) {
				t.Errorf("the plan warns %q", warnings)
			}
		})
	}
}

func TestCallsWithoutIDsFindTheirEnds(t *testing.T) {
	s := newWorld(t).session("gemini", "1")
	shell := func(command string) object {
		return object{"tool_name": "run_shell_command", "tool_input": object{"command": command}}
	}
	s.send("BeforeAgent", object{"prompt": "go"})
	for _, command := range []string{"a", "a", "b"} {
		s.send("BeforeTool", shell(command))
	}
	s.write("a")
	for _, command := range []string{"b", "a", "rewritten"} {
		s.send("AfterTool", shell(command))
	}
	s.write("mine")
	s.send("AfterAgent", object{"prompt_response": "Done."})
	if listed := s.plan("run:1").Unseen; s.runs() != "completed[a]" || len(listed) != 3 || listed[2].Input != "b" {
		t.Errorf("the runs are %q, and the plan lists %v", s.runs(), listed)
	}
}

func TestAReadScansNothingAndMakesADependent(t *testing.T) {
	s := newWorld(t).session("claude", "1")
	s.turn("a")
	s.prompt("look")
	// A scan would wait for this lock.
	held, err := workspace.Open(workspace.Config{Root: s.Root})
	must(t, err)
	defer held.Close()
	unlock, err := held.Lock(t.Context())
	must(t, err)
	s.call(tool("Read", object{"file_path": filepath.Join(s.Root, "a")}))
	unlock()
	s.stop()
	if dependents := s.plan("run:1").Dependents; len(dependents) != 1 || dependents[0].Run != 2 {
		t.Errorf("the dependents are %v", dependents)
	}
}

func TestAProtectedFileStaysOutOfAnExport(t *testing.T) {
	const key = "KEY=3f9a1c"
	s := newWorld(t).session("claude", "1")
	s.prompt("go")
	s.call(with(tool("Write", object{"file_path": ".env", "content": key}), "tool_response", object{"content": key}), ".env")
	s.call(with(tool("Read", object{"file_path": ".env"}), "tool_response", object{"content": key}))
	s.stop()
	var export strings.Builder
	must(t, s.core.Store.Read(t.Context(), s.name(), func(tx *journal.Tx) error { return tx.Export(&export) }))
	if files := s.plan("run:1").Files; strings.Contains(export.String(), key) || len(files) != 1 || !files[0].Private {
		t.Errorf("the plan has %v, and the export:\n%s", files, &export)
	}
}

func TestASilentCallStopsTakingChanges(t *testing.T) {
	w := newWorld(t)
	killed, s := w.session("claude", "1"), w.session("claude", "2")
	killed.prompt("go")
	killed.pre(bash("sleep"))
	w.write("a")
	must(t, w.core.Store.Write(t.Context(), killed.name(), func(tx *journal.Tx) error {
		tx.P.Open.Working[0].Began = time.Now().Add(-time.Hour)
		return nil
	}))
	s.prompt("go")
	w.write("mine")
	s.stop()
	if killed.runs() != "running[a]" || s.runs() != "completed[]" {
		t.Errorf("the runs are %q and %q", killed.runs(), s.runs())
	}
}

func TestHistoryIsBounded(t *testing.T) {
	const each = 256 << 10
	w := newWorld(t)
	w.MaxBytes = 6 * each
	must(t, w.save())
	old, s := w.session("codex", "1"), w.session("claude", "2")
	old.turn("a")
	noise := make([]byte, each)
	for range 16 {
		call := bash("make")
		s.prompt("go")
		s.pre(call)
		_, _ = rand.Read(noise)
		save(t, filepath.Join(w.Root, "big"), string(noise))
		s.post(call)
		s.stop()
	}
	status, err := w.Status(t.Context())
	must(t, err)
	kept := strings.Count(s.runs(), "[big]")
	if status.HistoryBytes > w.MaxBytes || kept < 2 || kept > 6 || old.runs() != "no thread" {
		t.Errorf("%d bytes are kept, with the runs %q and %q", status.HistoryBytes, old.runs(), s.runs())
	}
	if files := s.plan("run:16").Files; len(files) != 1 || files[0].Action != "restore" {
		t.Errorf("the last turn's plan has %v", files)
	}

	w.MaxAge = time.Nanosecond
	must(t, w.trim(t.Context()))
	if s.runs() != "no thread" {
		t.Errorf("past their age, the runs are %q", s.runs())
	}
}

func TestACopyDoesNotRecordIntoItsOriginal(t *testing.T) {
	s := newWorld(t).session("claude", "1")
	if err := s.try(t.Context(), "UserPromptSubmit", object{"cwd": t.TempDir()}); err != nil || s.runs() != "no thread" {
		t.Errorf("the runs are %q, with the error %v", s.runs(), err)
	}
}
