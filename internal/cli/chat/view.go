package chat

import (
	"fmt"
	"io"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

// kept is how many lines of the transcript can be scrolled back to.
const kept = 2000

// The colours are the terminal's own, so they suit a light one and a dark one.
var (
	bold  = lipgloss.NewStyle().Bold(true)
	faint = lipgloss.NewStyle().Faint(true)
	looks = map[kind]lipgloss.Style{
		own: bold.Foreground(lipgloss.Cyan), prompt: bold.Foreground(lipgloss.Cyan), tool: faint,
		note:    lipgloss.NewStyle().Foreground(lipgloss.Green),
		warning: lipgloss.NewStyle().Foreground(lipgloss.Yellow),
		failure: lipgloss.NewStyle().Foreground(lipgloss.Red),
	}
)

// rows wraps a line to a width, under its mark.
func (l line) rows(width int) []string {
	if l.kind == diff {
		var coloured strings.Builder
		render.New(&coloured).Coloured().Diff(strings.ReplaceAll(l.text, "\t", "    "))
		return foldRows(coloured.String(), width)
	}
	if l.kind == reply {
		if rows, ok := markdown(l.text, width); ok {
			return rows
		}
	}
	mark := marks[l.kind]
	rows := strings.Split(lipgloss.Wrap(strings.ReplaceAll(l.text, "\t", "    "), max(width-len(mark), 1), ""), "\n")
	for i, row := range rows {
		rows[i] = looks[l.kind].Render(mark + row)
		mark = strings.Repeat(" ", len(mark))
	}
	return rows
}

// foldRows splits styled text into rows, and breaks those that are too wide with no space lost.
func foldRows(styled string, width int) []string {
	var folded strings.Builder
	w := lipgloss.NewWrapWriter(&folded)
	// Writing to a Builder does not fail.
	_, _ = io.WriteString(w, ansi.Hardwrap(strings.TrimSuffix(styled, "\n"), width, true))
	_ = w.Close()
	return strings.Split(folded.String(), "\n")
}

func blank(row string) bool { return strings.TrimSpace(ansi.Strip(row)) == "" }

func (m *screen) add(lines []line) {
	if len(m.transcript) > 2*kept {
		m.transcript, m.rows, lines = nil, nil, append(slices.Clone(m.transcript[kept:]), lines...)
	}
	for _, l := range lines {
		if (l.kind == own || l.kind == prompt) && len(m.rows) > 0 {
			m.rows = append(m.rows, "")
		}
		m.rows = append(m.rows, l.rows(m.width)...)
	}
	m.transcript = append(m.transcript, lines...)
	rows := slices.Clone(m.rows)
	if m.last.writing != "" {
		rows = append(rows, say(reply, "%s", m.last.writing).rows(m.width)...)
	}
	following := m.view.AtBottom()
	m.view.SetContentLines(rows)
	if following {
		m.view.GotoBottom()
	}
}

func (m *screen) resize(width, height int) {
	m.width, m.height = max(width, 10), max(height, 5)
	m.view.SetWidth(m.width)
	m.composer.area.MaxHeight = max(m.height/3, 1)
	m.composer.area.SetWidth(m.width)
	lines := m.transcript
	m.transcript, m.rows = nil, nil
	m.add(lines)
	m.layout()
}

// input is the part of the screen that takes keys.
func (m *screen) input() string {
	if m.question != nil {
		return strings.Join(say(warning, "%s", m.question).rows(m.width), "\n")
	}
	return m.composer.area.View()
}

// layout gives the transcript the rows that the rest leaves.
func (m *screen) layout() {
	const rules = 2
	following := m.view.AtBottom()
	m.view.SetHeight(max(m.height-rules-lipgloss.Height(m.input()), 1))
	if following {
		m.view.GotoBottom()
	}
}

// header is the rule above the composer, with the process's state in it.
func (m *screen) header() string {
	s := m.last.status
	parts := []string{s.Name, s.State}
	switch {
	case m.last.lost != nil:
		parts[1] = "the host does not answer"
	case s.Approval != nil:
		parts[1] = "waits for approval"
	case s.Waiting != nil && m.last.writing == "":
		parts[1] = "waits for the model's provider"
	case s.SavedFiles > 0:
		parts[1] = "saving the workspace: " + printable.Count(s.SavedFiles, "file")
	case s.OpenRun != 0:
		parts[1] = fmt.Sprintf("working on run %d…", s.OpenRun)
	case m.commands > 0:
		parts[1] = "working…"
	case !halted(s):
		parts[1] = "ready"
	}
	if s.Queued > 0 {
		parts = append(parts, fmt.Sprintf("%d queued", s.Queued))
	}
	if s.OpenEffects > 0 {
		parts = append(parts, printable.Count(s.OpenEffects, "open effect"))
	}
	if s.Rewinds > 0 {
		parts = append(parts, printable.Count(s.Rewinds, "rewind"))
	}
	text := printable.Line("── "+strings.Join(parts, " · "), m.width-1) + " "
	return faint.Render(text + strings.Repeat("─", max(m.width-lipgloss.Width(text), 0)))
}

func (m *screen) hints() string {
	text := "Enter sends · Ctrl+J new line · Esc Esc rewinds · /help · Ctrl+C leaves"
	switch {
	case m.picker != nil:
		text = "↑↓ prompt · ←→ what to take back · Enter applies · Esc cancels"
	case m.question != nil:
		text = "Press a key to choose · Esc cancels"
	case beginsCommand(m.composer.area.Value()):
		text = suggestion(candidates(m.composer.area.Value()))
	case m.last.status.Approval != nil:
		text = "y, Enter approves · n, Enter denies · Esc interrupts"
	case inFlight(m.last.status):
		text = "Esc interrupts · Enter queues a message"
	case m.escaped:
		text = "Esc again rewinds"
	case !m.composer.empty():
		text = "Enter sends · Ctrl+J new line · Ctrl+C clears"
	}
	return faint.Render(printable.Line(text, m.width))
}

func (m *screen) View() tea.View {
	var v tea.View
	v.AltScreen = true
	if m.picker != nil {
		v.SetContent(m.picker.view(m.width, m.height-2) + "\n" + m.header() + "\n" + m.hints())
		return v
	}
	v.SetContent(strings.Join([]string{m.view.View(), m.header(), m.input(), m.hints()}, "\n"))
	if cursor := m.composer.area.Cursor(); cursor != nil && m.question == nil {
		cursor.Y += m.view.Height() + 1
		v.Cursor = cursor
	}
	return v
}
