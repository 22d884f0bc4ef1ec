package chat

import (
	"context"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/journal"
)

// spot is a turn and a mode, by their indexes.
type spot struct{ turn, mode int }

// planned is the plan of a spot.
type planned struct {
	picker *picker
	spot   spot
	offer  proposal
	err    error
}

// picker lists earlier prompts, with the plan of the chosen one beside them.
type picker struct {
	turns []journal.Run
	at    spot
	plans map[spot]planned
}

// missing returns the job that plans the chosen spot, unless that is done.
func (p *picker) missing(s *session) job {
	at := p.at
	if _, known := p.plans[at]; known {
		return nil
	}
	return func(ctx context.Context) tea.Msg {
		offer, err := s.proposeRewind(ctx, p.turns[at.turn], modes[at.mode].name, true)
		return planned{p, at, offer, err}
	}
}

// press takes a key. Enter does nothing until the plan is on show.
func (p *picker) press(key string, s *session) (act action, closed bool) {
	switch key {
	case "up", "k":
		p.at.turn = max(p.at.turn-1, 0)
	case "down", "j":
		p.at.turn = min(p.at.turn+1, len(p.turns)-1)
	case "right", "tab", "l":
		p.at.mode = (p.at.mode + 1) % len(modes)
	case "left", "shift+tab", "h":
		p.at.mode = (p.at.mode + len(modes) - 1) % len(modes)
	case "enter":
		if known, ok := p.plans[p.at]; ok && known.err == nil {
			return s.rewind(p.turns[p.at.turn], known.offer), true
		}
	case "esc", "ctrl+c", "q":
		return nil, true
	}
	return nil, false
}

func (p *picker) view(width, height int) string {
	left := width * 2 / 5
	right, room := max(width-left-3, 1), max(height-2, 1)

	var list []string
	first := max(p.at.turn-room+1, 0)
	for i := first; i < min(len(p.turns), first+room); i++ {
		mark, style := " ", lipgloss.NewStyle()
		if i == p.at.turn {
			mark, style = "›", style.Reverse(true)
		}
		row := fmt.Sprintf("%s %d  ", mark, p.turns[i].Number)
		list = append(list, style.MaxWidth(left).Render(row+printable.Line(p.turns[i].Input, max(left-lipgloss.Width(row), 1))))
	}

	plan := []line{say(note, "planning…")}
	if known, ok := p.plans[p.at]; known.err != nil {
		plan = []line{failed(known.err)}
	} else if ok {
		plan = append([]line{say(verbatim, "%s", describe(known.offer))}, planDiff(known.offer)...)
	}
	mode := fmt.Sprintf("‹ %s ›  %d/%d", modes[p.at.mode].label, p.at.mode+1, len(modes))
	rows := []string{bold.Render(mode), ""}
	for _, l := range plan {
		rows = append(rows, l.rows(right)...)
	}
	if len(rows) > room {
		rows = append(rows[:room-1], faint.Render(fmt.Sprintf("and %d more rows", len(rows)-room+1)))
	}
	beside := lipgloss.NewStyle().Border(lipgloss.NormalBorder(), false, false, false, true).PaddingLeft(1).MarginLeft(1).Height(room)
	return bold.Render("Go back to just before which prompt?") + "\n\n" + lipgloss.JoinHorizontal(lipgloss.Top,
		lipgloss.NewStyle().Width(left).Render(strings.Join(list, "\n")), beside.Render(strings.Join(rows, "\n")))
}
