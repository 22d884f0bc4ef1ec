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

// offer puts a draft before whatever has been typed meanwhile.
func (c *composer) offer(draft string) {
	if typed := c.take(); typed != "" {
		draft += "\n" + typed
	}
	c.area.SetValue(editable(draft))
	c.offered, c.loaded = draft, c.area.Value()
}

// take empties the composer, and returns what it held.
func (c *composer) take() string {
	text := c.offered
	if value := c.area.Value(); value != c.loaded {
		text = strings.ReplaceAll(value, tab, "\t")
	}
	c.area.Reset()
	c.offered, c.loaded = "", ""
	return text
}

func (c *composer) update(msg tea.Msg) (cmd tea.Cmd) {
	if paste, ok := msg.(tea.PasteMsg); ok {
		msg = tea.PasteMsg{Content: editable(paste.Content)}
	}
	c.area, cmd = c.area.Update(msg)
	return cmd
}
