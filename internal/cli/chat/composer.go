package chat

import (
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/unstitch-dev/unstitch/internal/printable"
)

// tab stands for a tab while it is edited, since the text area would turn it into spaces.
const tab = "␉"

// composer is where a message is written.
type composer struct {
	area textarea.Model
	// offered is a draft as it came, and loaded is what the text area made of it. If
	// that is not edited, the draft is sent byte for byte.
	offered, loaded string
	// takenBack reports that the draft is a prompt that was undone.
	takenBack bool
	// aside reports that the draft is out of the text area while a command is typed.
	aside bool
}

func newComposer() composer {
	area := textarea.New()
	area.ShowLineNumbers, area.CharLimit, area.MaxWidth = false, 0, 0
	area.DynamicHeight, area.MinHeight, area.MaxContentHeight = true, 1, 1<<20
	area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("ctrl+j", "alt+enter", "shift+enter"))
	// The terminal's own paste needs no clipboard program.
	area.KeyMap.Paste.SetEnabled(false)
	area.SetPromptFunc(len(marks[own]), func(at textarea.PromptInfo) string {
		if at.LineNumber == 0 {
			return marks[own]
		}
		return ""
	})
	styles := area.Styles()
	styles.Focused, styles.Cursor.Color = textarea.StyleState{Prompt: looks[own], Selection: lipgloss.NewStyle().Reverse(true)}, nil
	area.SetStyles(styles)
	area.SetVirtualCursor(false)
	area.Focus()
	return composer{area: area}
}

func editable(text string) string {
	return strings.ReplaceAll(printable.Text(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)), "\t", tab)
}

func (c *composer) empty() bool { return c.area.Value() == "" }

// offer puts a draft before whatever has been typed meanwhile, unless that is the start
// of a command.
func (c *composer) offer(draft string, takenBack bool) {
	var command string
	if c.aside || c.loaded == "" && beginsCommand(c.area.Value()) {
		command = c.area.Value()
		c.area.SetValue(c.loaded)
	}
	typed := c.take()
	if typed != "" {
		draft += "\n" + typed
	}
	c.area.SetValue(editable(draft))
	c.offered, c.loaded, c.takenBack = draft, c.area.Value(), takenBack && typed == ""
	if command != "" {
		c.setAside(command)
	}
}

// dropTakenBack removes a prompt that was undone, unless it has been edited.
func (c *composer) dropTakenBack() {
	switch {
	case !c.takenBack:
	case c.aside:
		command := c.area.Value()
		c.clear()
		c.area.SetValue(command)
	case c.area.Value() == c.loaded:
		c.clear()
	}
}

func (c *composer) clear() {
	c.area.Reset()
	c.offered, c.loaded, c.takenBack, c.aside = "", "", false, false
}

// take empties the composer, and returns what it held.
func (c *composer) take() string {
	text := c.offered
	if value := c.area.Value(); value != c.loaded {
		text = strings.ReplaceAll(value, tab, "\t")
	}
	c.clear()
	return text
}

// enter returns what the Enter key submits. After a command, a draft that was set aside
// comes back. After half of one, it comes back with that text, and nothing is submitted.
func (c *composer) enter() string {
	if !c.aside {
		return c.take()
	}
	typed := c.area.Value()
	if !isCommand(typed) {
		c.bringBack(typed)
		return ""
	}
	c.bringBack("")
	return typed
}

func (c *composer) setAside(command string) {
	c.aside = true
	c.area.SetValue(command)
}

func (c *composer) bringBack(typed string) {
	c.aside = false
	c.area.SetValue(c.loaded + typed)
}

// update sets an unedited draft aside for as long as what is typed could be a command.
func (c *composer) update(msg tea.Msg) (cmd tea.Cmd) {
	if paste, ok := msg.(tea.PasteMsg); ok {
		msg = tea.PasteMsg{Content: editable(paste.Content)}
	}
	unedited := !c.aside && c.loaded != "" && c.area.Value() == c.loaded
	c.area, cmd = c.area.Update(msg)
	if c.aside && !beginsCommand(c.area.Value()) {
		c.bringBack(c.area.Value())
	} else if unedited {
		typed, appended := strings.CutPrefix(c.area.Value(), c.loaded)
		if appended && beginsCommand(typed) {
			c.setAside(typed)
		}
	}
	return cmd
}
