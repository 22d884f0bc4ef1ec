// The tests that need a running host are in package api, beside its own.
package chat

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/journal"
)

func TestADraftComesBackWhole(t *testing.T) {
	for name, draft := range map[string]string{
		"controls":   "a\r\n\tb \x1b[1m␉",
		"many lines": strings.Repeat("line\n", 20_000),
	} {
		c := newComposer()
		if c.offer(draft, false); c.take() != draft || !c.empty() {
			t.Errorf("%s: the draft changed in the composer", name)
		}
	}
}

func TestADraftKeepsWhatWasTypedMeanwhile(t *testing.T) {
	c := newComposer()
	c.update(tea.PasteMsg{Content: "typed\r\tin"})
	c.offer("draft", false)
	c.update(tea.KeyPressMsg{Code: '!', Text: "!"})
	if got, want := c.take(), "draft\ntyped\n\tin!"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACommandTypedAfterAnUndoIsNotPartOfThePrompt(t *testing.T) {
	const backspace = '\b'
	for _, c := range []struct{ before, after, submitted, left string }{
		{"", "/redo", "/redo", "see src"},
		{"", "/undo 2", "/undo 2", "see src"},
		{"/re", "do", "/redo", "see src"},
		{"", "/rest.go", "see src/rest.go", ""},
		{"", "/r\b\b", "see src", ""},
		{"", "/re", "", "see src/re"},
		{"", " and /redo", "see src and /redo", ""},
	} {
		composer := newComposer()
		press := func(keys string) {
			for _, key := range keys {
				if key == backspace {
					composer.update(tea.KeyPressMsg{Code: tea.KeyBackspace})
				} else {
					composer.update(tea.KeyPressMsg{Code: key, Text: string(key)})
				}
			}
		}
		press(c.before)
		composer.offer("see src", true)
		press(c.after)
		submitted := composer.enter()
		if left := composer.area.Value(); submitted != c.submitted || left != c.left {
			t.Errorf("%q then %q submitted %q, and left %q", c.before, c.after, submitted, left)
		}
	}
}

func TestThePickerAppliesOnlyAPlanThatIsOnShow(t *testing.T) {
	p := &picker{turns: []host.Run{{Number: 2}, {Number: 1}}, plans: map[spot]planned{{}: {}}}
	p.press("down", nil)
	if _, closed := p.press("enter", nil); closed {
		t.Error("Enter applied a plan that had not arrived")
	}
	p.press("up", nil)
	if act, closed := p.press("enter", nil); act == nil || !closed {
		t.Error("Enter did not apply the plan on show")
	}
}

func TestThePickerFitsAndShowsOnlyText(t *testing.T) {
	hostile := strings.Repeat("日本語\x1b]0;title\x07\n", 40)
	plan := host.Plan{Files: []journal.FileAction{{Path: hostile, Action: "delete"}}, Warnings: []string{hostile}}
	p := &picker{turns: []host.Run{{Number: 1, Input: hostile}}, plans: map[spot]planned{{}: {offer: proposal{plan: plan}}}}
	view := p.view(60, 8)
	if width, height := lipgloss.Size(view); width > 60 || height != 8 || strings.Contains(view, "\x1b]") {
		t.Errorf("the picker is %d by %d:\n%q", width, height, view)
	}
}
