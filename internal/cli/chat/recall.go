package chat

import "strings"

// This file has what saves typing: earlier inputs on the arrow keys, and commands on Tab.

// recall is what has been typed, oldest first, and a place in it.
type recall struct {
	typed []string
	// back is how many inputs ago the one in the composer was typed. Draft is what was there first.
	back  int
	draft string
}

func (r *recall) add(text string) {
	r.back = 0
	if strings.TrimSpace(text) != "" && (len(r.typed) == 0 || r.typed[len(r.typed)-1] != text) {
		r.typed = append(r.typed, text)
	}
}

// step moves to an older input, or with -1 to a newer one, and puts it in the composer.
func (r *recall) step(by int, c *composer) {
	back := r.back + by
	if back < 0 || back > len(r.typed) {
		return
	}
	if c.aside {
		c.bringBack("")
	}
	shown := c.take()
	if r.back == 0 {
		r.draft = shown
	}
	r.back = back
	if back == 0 {
		c.offer(r.draft, false)
	} else {
		c.offer(r.typed[len(r.typed)-back], false)
	}
}

func (c *composer) onFirstRow() bool { return c.area.Line() == 0 && c.area.LineInfo().RowOffset == 0 }

func (c *composer) onLastRow() bool {
	at := c.area.LineInfo()
	return c.area.Line() == c.area.LineCount()-1 && at.RowOffset == at.Height-1
}

// candidates returns the commands that a text is the start of, or the one that it names.
func candidates(text string) []command {
	var found []command
	for _, c := range commands {
		if text != "" && (strings.HasPrefix(c.name, text) || strings.HasPrefix(text, c.name+" ")) {
			found = append(found, c)
		}
	}
	return found
}

// complete adds as much as all the commands that could be meant have in common.
func (c *composer) complete() {
	typed := c.area.Value()
	found := candidates(typed)
	if len(found) == 0 {
		return
	}
	common := found[0].name
	for _, other := range found {
		for !strings.HasPrefix(other.name, common) {
			common = common[:len(common)-1]
		}
	}
	if len(found) == 1 && found[0].arguments != "" {
		common += " "
	}
	if len(common) > len(typed) {
		c.area.SetValue(common)
	}
}

// suggestion names the commands that could be meant, or explains the only one.
func suggestion(found []command) string {
	if len(found) == 1 {
		return found[0].usage() + ": " + found[0].does
	}
	var names []string
	for _, c := range found {
		if c.name != "/exit" {
			names = append(names, c.name)
		}
	}
	return "Tab: " + strings.Join(names, " ")
}
