package chat

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// seen returns lines as a person reads them, without styles or padding.
func seen(width int, lines ...line) string {
	var rows []string
	for _, l := range lines {
		for _, row := range l.rows(width) {
			rows = append(rows, strings.TrimRight(ansi.Strip(row), " "))
		}
	}
	return strings.Join(rows, "\n")
}

func TestMarkdownLosesNoText(t *testing.T) {
	for text, want := range map[string]string{
		"**bold** and `code`\n\n- item":         "bold and code\n\n• item",
		"one\ntwo":                              "one\ntwo",
		"a List<String>, <b>x</b> and `&lt;`":   "a List<String>, <b>x</b> and &lt;",
		"&#27;]0;title&#7;":                     "&#27;]0;title&#7;",
		"```\nre = '\\.\\\\' && a<b\n```":       `  re = '\.\\' && a<b`,
		"[docs](https://example.com/?a=1&b=2)":  "docs https://example.com/?a=1&b=2",
		"[only]: https://example.com/reference": "[only]: https://example.com/reference",
		"**" + ampersand + "**":                 "**" + ampersand + "**",
		strings.Repeat("> ", 20) + "x":          strings.Repeat("> ", 20) + "x",
	} {
		if got := seen(60, say(reply, "%s", text)); got != want {
			t.Errorf("%q reads %q, want %q", text, got, want)
		}
	}
}

func TestAnyReplyOrDiffFitsTheWidth(t *testing.T) {
	pieces := strings.Split("# ,> ,- ,1. ,- [x] ,\n,\n,\n\n,\t,**,*,~~,`,\n```go\n,[,](,),![,\n|a|b|\n|-|-|\n|,|,\n: ,\n@@ ,\n+,日本語,word ,http://a.example/,&#27;c,<a>,\\,"+strings.Repeat("x", 70), ",")
	random := rand.New(rand.NewPCG(1, 7))
	for range 300 {
		var text string
		for range 25 {
			text += pieces[random.IntN(len(pieces))]
		}
		width := 10 + random.IntN(70)
		for _, row := range append(say(reply, "%s", text).rows(width), sayDiff(text).rows(width)...) {
			if lipgloss.Width(row) > width || strings.Contains(row, "\x1bc") {
				t.Fatalf("at width %d, %q has the row %q", width, text, row)
			}
		}
	}
}

func TestALongDiffIsCutAndKeepsItsColour(t *testing.T) {
	lines := diffRoom(3).show("@@ -1 +1 @@\n-  old\n+"+strings.Repeat("n", 20)+"\n+a\n+b\n", "/diff")
	if got, want := seen(40, lines[1]), "  … 2 more lines. See: /diff"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if rows := lines[0].rows(12); len(rows) != 4 || !strings.Contains(rows[1], "[31m-  old") || !strings.Contains(rows[3], "[32mnnn") {
		t.Errorf("got %q", rows)
	}
}

func TestAnApprovalShowsEveryArgument(t *testing.T) {
	for _, c := range []struct{ tool, args, want string }{
		{"edit_file", `{"path":"f","old":"a\nb","new":"c\u001b","replace_all":true}`, `{"path":"f","replace_all":true}` + "\n@@ replaces @@\n-a\n-b\n+c<U+001B>\n"},
		{"write_file", `{"path":"f","content":7}`, `{"content":7,"path":"f"}`},
		{"patch_apply", `{"patch":"--- a/f\n+++ b/f\n"}`, ":\n--- a/f\n+++ b/f\n"},
		{"run_command", `{"command":"ls\rrm x\npwd"}`, "\n$ ls<U+000D>rm x\n$ pwd\n"},
		{"run_command", `{"command":"ls","command":"rm x"}`, `{"command":"ls","command":"rm x"}`},
	} {
		if got := seen(100, askApproval(&service.Approval{Tool: c.tool, Args: json.RawMessage(c.args)})...); !strings.Contains(got, c.want) {
			t.Errorf("%s shows:\n%s", c.args, got)
		}
	}
}

func TestArrowsRecallAndTabCompletes(t *testing.T) {
	special := map[rune]rune{'↑': tea.KeyUp, '↓': tea.KeyDown, '\t': tea.KeyTab, '\r': tea.KeyEnter}
	for keys, want := range map[string]string{
		"↑": "two\nrows", "↑↑": "two\nrows", "↑↑↑": "first", "↑↑↑↑↓": "two\nrows", "draft↑↓↓": "draft", "new\r↑!": "new!",
		"/d\t": "/diff ", "/r\t": "/re", "/rew\t": "/rewind", "/diff 3\t": "/diff 3", "word\t": "word",
	} {
		m := &screen{composer: newComposer(), recall: recall{typed: []string{"first", "two\nrows"}}}
		for _, key := range keys {
			if code, ok := special[key]; ok {
				m.press(tea.KeyPressMsg{Code: code})
			} else {
				m.press(tea.KeyPressMsg{Code: key, Text: string(key)})
			}
		}
		if got := m.composer.take(); got != want {
			t.Errorf("%q leaves %q, want %q", keys, got, want)
		}
	}
}

func TestALongPlanNamesTheCommandThatShowsItWhole(t *testing.T) {
	got := planCommand("support/Ada; Bo", wire.Request{Operation: wire.Revert, TargetEntryID: "run:3", Paths: []string{"my notes.txt"}})
	if want := "unstitch revert 'support/Ada; Bo' run:3 --path 'my notes.txt' --plan --diff"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
