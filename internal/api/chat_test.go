package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/cli/chat"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// pipe holds a whole chat from a pipe, and returns what it printed.
func (w *world) pipe(lines ...string) string {
	w.t.Helper()
	var out strings.Builder
	w.ok(chat.Plain(w.ctx, chat.Options{Client: w.Client, Name: "shop", In: strings.NewReader(strings.Join(lines, "\n")), Out: &out}))
	return out.String()
}

func TestChatUndoesOneTurnEachAfterAFailure(t *testing.T) {
	long(t)
	w := newWorld(t)
	holds(t, w.pipe("set a to 1", "fail now", "hello", "/undo"),
		`→ update_state {"key":"a","value":1}`, "error: the run failed", "You said: hello", `Undo run 3, "hello"`, "not sent again:\nhello\n")
	equal(t, w.prompts(), "set a to 1|fail now")
	holds(t, w.pipe("/undo"), "> set a to 1\nDone", `Undo run 2, "fail now"`)
	equal(t, w.prompts(), "set a to 1")
	equal(t, w.status().Runs, 3)
	w.expect(full, "GET", "~/journal?type=rewind", "", 200, `"actor":"chat"`)
}

func TestChatRedoGivesTheSameView(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.ask("set a to 1", "write f.txt x", "set a to 2")
	view := func() string {
		return fmt.Sprint(must(w.Conversation(w.ctx, "shop", "", 0)), w.state(), w.file("f.txt"))
	}
	before := view()
	holds(t, w.pipe("/undo", "/undo", "y"), "state a: 2 -> 1", "delete f.txt")
	equal(t, w.prompts()+w.state()+w.file("f.txt"), `set a to 1{"a":1}absent`)
	holds(t, w.pipe("/redo", "/redo", "/redo"), `Redo run 2, "write f.txt x"`, `Redo run 3, "set a to 2"`, "error: ")
	equal(t, view(), before)
}

func TestChatUndoHidesATurnFromSearch(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.pipe("the quokka", "/undo")
	equal(t, len(must(w.Search(w.ctx, "shop", host.SearchQuery{Text: "quokka"}))), 0)
	equal(t, len(must(w.Search(w.ctx, "shop", host.SearchQuery{Text: "quokka", IncludeUndone: true}))), 2)
}

func TestChatAsksBeforeFilesAndEffects(t *testing.T) {
	long(t)
	w := newWorld(t)
	out := w.pipe("write f.txt x", "/undo", "n", "/undo", "what?", "/undo")
	equal(t, strings.Count(out, "Nothing was changed."), 3)
	equal(t, w.status().Rewinds, 0)
	w.pipe("/undo", "c")
	equal(t, w.prompts()+w.file("f.txt"), "x")

	holds(t, w.pipe("charge 5", "/undo", "r"), "Still stands, and can be reversed", "reverse the effects", "sent, and not checked")
	equal(t, w.requests(), "/charge /refund")

	w.ask("write g.txt mine")
	w.write("work/g.txt", "edited")
	holds(t, w.pipe("/undo", "y", "/undo", "k"), "g.txt: someone changed it since", "1 thing still stands", `"y" is not one of the choices`)
	equal(t, w.prompts()+w.file("g.txt"), "edited")
}

func TestChatCommands(t *testing.T) {
	long(t)
	w := newWorld(t)
	out := w.pipe("/undo", "/undo 0", "/undo two", "/redo 1", "/nothing", "/rewind", "/interrupt", "", "//etc is a path", "/retry", "/quit", "unread")
	equal(t, strings.Count(out, "error: "), 6)
	equal(t, strings.Count(out, "You said: /etc is a path"), 2)
	equal(t, w.prompts(), "/etc is a path")

	holds(t, w.pipe("a\x1b[2Jb\x1b]0;title\x07c\u202ed"), "You said: abcd\n")
	holds(t, w.pipe("/undo 9"), "> abcd\n", "Undo 2 runs")

	must(w.Call(w.ctx, "shop", "list_files", json.RawMessage(`{}`)))
	holds(t, w.pipe("/retry", "/rewind"), "not a person's text", "no earlier prompt")

	must(w.Suspend(w.ctx, "shop", host.ControlOptions{}))
	holds(t, w.pipe("later", "/resume"), "the message waits", "You said: later")
}

func TestChatRewindsToAChosenPrompt(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.ask("set a to 1", "set a to 2", "set a to 3")
	holds(t, w.pipe("/rewind", "2", "s"), " 1  set a to 3 (2 messages, 1 key)", " 2  set a to 2 (4 messages, 1 key)", "state a: 3 -> 1")
	equal(t, w.prompts()+w.state(), `set a to 1|set a to 2|set a to 3{"a":1}`)
	holds(t, w.pipe("/rewind", "3", "b"), "Rewind to before run 1", "not sent again:\nset a to 1\n")
	equal(t, w.prompts()+w.state(), `{}`)
}

func TestChatShowsDiffsAndRevertsARun(t *testing.T) {
	long(t)
	w := newWorld(t)
	holds(t, w.pipe("/diff", "/revert"), "no run to show", "no run to revert")
	holds(t, w.pipe("write f.txt one", "write f.txt two\x1b[2J", "write g.txt three", "hello"), "+++ b/f.txt\n@@", "-one\n", "+two<U+001B>[2J\n")
	holds(t, w.pipe("/diff", "/diff 1", "/diff run:2 g.txt", "/diff 4", "/diff 0", "/diff 9"),
		"Run 3 (completed): write g.txt three\ndiff --git a/g.txt", "+one\n", "no file at g.txt", "It changed no file.", `"0" is not a run`, "run:9")
	holds(t, w.pipe("/revert", "/revert f.txt", "/revert 2", "n"), "3  completed: write g.txt three (g.txt)", "a run's number first", "+one\n", "Revert run 2?", "Nothing was changed.")
	holds(t, w.pipe("/revert 3 g.txt", "y", "/revert 2", "y"), "-three\n", "All of it is taken back.")
	equal(t, w.file("f.txt")+w.file("g.txt")+w.prompts(), "oneabsentwrite f.txt one|write g.txt three|hello")
}

func TestChatAnswersApprovals(t *testing.T) {
	long(t)
	w := newWorld(t)
	holds(t, w.pipe("charge 500", "yes but less", "no, too much"), `charge waits for your approval: {"amount":500}`, "Answer y or n first", "too much")
	equal(t, w.requests(), "")
	holds(t, w.pipe("charge 600"), "The call still waits")
	holds(t, w.pipe("y"), `{"amount":600}`, "charge: approved", "Done: ")
	equal(t, w.requests(), "/charge")
}

// terminal is a chat that is under way.
type terminal struct {
	w    *world
	keys *io.PipeWriter

	mu    sync.Mutex
	shown strings.Builder
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.shown.Write(p)
}

func (w *world) sit(screen bool) *terminal {
	in, keys := io.Pipe()
	term, done := &terminal{w: w, keys: keys}, make(chan error)
	face := chat.Plain
	if screen {
		face = chat.Screen
	}
	go func() {
		done <- face(w.ctx, chat.Options{Client: w.Client, Name: "shop", In: in, Out: term, Typed: true})
	}()
	w.t.Cleanup(func() {
		w.ok(keys.Close())
		if err := <-done; w.t.Failed() {
			w.t.Logf("the chat ended with %v after showing:\n%q", err, term.shown.String())
		}
	})
	return term
}

// press types keys, and waits until a text has been shown after them.
func (term *terminal) press(keys, shown string) {
	term.w.t.Helper()
	term.mu.Lock()
	from := term.shown.Len()
	term.mu.Unlock()
	must(io.WriteString(term.keys, keys))
	term.awaitFrom(from, shown)
}

func (term *terminal) awaitFrom(from int, shown string) {
	term.w.t.Helper()
	term.w.until(shown, func() bool {
		term.mu.Lock()
		defer term.mu.Unlock()
		return strings.Contains(term.shown.String()[from:], shown)
	})
}

func TestChatInterrupts(t *testing.T) {
	w := newWorld(t)
	term := w.sit(false)
	for _, want := range []string{"running", "suspended"} {
		term.press("hang\n", "")
		w.until("the run", func() bool { return w.status().OpenRun != 0 })
		if want == "suspended" {
			must(w.Suspend(w.ctx, "shop", host.ControlOptions{}))
		}
		term.press("/undo\n", "a turn is in flight")
		term.press("/interrupt\n", "The run was interrupted")
		equal(t, w.status().State, want)
	}
}

func TestChatFollowsOthersAndAppliesOnlyWhatItShowed(t *testing.T) {
	w := newWorld(t)
	term := w.sit(false)
	term.press("write f.txt x\n", "Done")
	term.press("/undo\n", "Undo?")
	w.ask("write g.txt y")
	term.press("y\n", "error: ")
	equal(t, w.file("f.txt")+w.file("g.txt"), "xy")

	must(w.Apply(w.ctx, "shop", wire.Request{Operation: wire.Undo, Count: new(2), Actor: "bob"}))
	term.awaitFrom(0, "bob applied undo (both) elsewhere. The conversation is now empty.")
}

func TestChatOnTheWholeScreen(t *testing.T) {
	const enter, escape, down, right = "\r", "\x1b[27u", "\x1b[B", "\x1b[C"
	w := newWorld(t)
	w.ask("set a to 1", "first\n\tsecond")
	term := w.sit(true)
	term.press("/undo"+enter, `"first`)
	equal(t, w.status().Runs, 2)
	term.press(" edited"+enter, "said")
	w.until("the edited prompt", func() bool { return w.prompts() == "set a to 1|first\n\tsecond edited" && w.status().OpenRun == 0 })

	term.press("hang"+enter, "")
	w.until("the run", func() bool { return w.status().OpenRun != 0 })
	term.awaitFrom(0, "4…")
	term.press(escape, "interrupted")
	term.press(escape+escape, "which")
	term.press(down+down+right+right, "3/5")
	w.until("the rewind", func() bool {
		term.press(enter, "")
		return w.status().Rewinds == 2
	})
	equal(t, w.state(), "{}")
	equal(t, w.prompts(), "set a to 1|first\n\tsecond edited|hang")
}

func TestChatRedoesStraightAfterAnUndo(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.ask("set a to 1")
	term := w.sit(true)
	term.press("/undo\r", "taken")
	term.press("/redo\r", "Redo")
	term.press("next\r", "")
	w.until("the next prompt", func() bool { return w.status().Runs == 2 })
	equal(t, w.prompts()+w.state(), `set a to 1|next{"a":1}`)
}
