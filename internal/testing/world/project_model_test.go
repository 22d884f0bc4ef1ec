package world

import (
	"maps"
	"slices"
)

// The model of a project is a list of events, each with the changes that it was seen to make.
// To take events back is to apply the inverse of their changes. What a person does is no event:
// it shows as a gap between one change and the next.

// change is what one call or operation did to one path.
type change struct {
	path   string
	before string
	after  string
}

func changesBetween(before, after state) (changes []change) {
	for _, path := range differing(before, after) {
		changes = append(changes, change{path: path, before: before[path], after: after[path]})
	}
	return changes
}

// event is a turn or an operation.
type event struct {
	// turn is a turn's number. An operation has an id instead.
	turn    int
	id      string
	changes []change
	// clock orders it among the contents that were written.
	clock int
	// ranCommand says that it may have changed something outside the project.
	ranCommand bool
	// reverses marks an operation that takes back another.
	reverses bool
	// sweeping marks a rewind, or an operation that was told what to do about conflicts.
	sweeping bool
	// kept holds the paths that an operation would have changed, but for someone's later change.
	kept []string
	// undoneBefore and undoneAfter are what had been taken back on each side of it.
	undoneBefore parts
	undoneAfter  parts
	// trimmed says that the bound on history may have dropped it.
	trimmed bool
}

// part is an event's changes to one path. With no path it is the event itself.
type part struct {
	event *event
	path  string
}

type parts map[part]bool

// add adds an event, or only its changes to one path.
func (p parts) add(e *event, only string) {
	if only == "" {
		p[part{event: e}] = true
	}
	for _, c := range e.changes {
		if only == "" || only == c.path {
			p[part{event: e, path: c.path}] = true
		}
	}
}

type history struct {
	events []*event
	undone parts
	// partial says that earlier events have been forgotten.
	partial bool
	// personal holds the time at which a person wrote each of their contents.
	personal map[string]int
}

func (h *history) stands(e *event, path string) bool { return !h.undone[part{event: e, path: path}] }

func (h *history) hasChangesThatStand(e *event) bool {
	return slices.ContainsFunc(e.changes, func(c change) bool { return h.stands(e, c.path) })
}

// intent is what an operation means.
type intent struct {
	// takes holds the changes to take back, and undone all that is taken back afterwards.
	takes  parts
	undone parts
	// turn is the one that an undo must pick, and passed are those that it must not pass in silence.
	turn   int
	passed []int
	// unknown says that it reaches into trimmed history, so the model cannot tell what it does.
	unknown  bool
	reverses bool
}

func (h *history) revert(e *event) intent {
	in := intent{takes: parts{}, undone: maps.Clone(h.undone), unknown: e.trimmed, reverses: e.turn == 0}
	if e.turn != 0 {
		in.takes.add(e, "")
		maps.DeleteFunc(in.takes, func(p part, _ bool) bool { return h.undone[p] })
		in.undone.add(e, "")
		return in
	}
	if !h.stands(e, "") {
		return in
	}
	in.takes.add(e, "")
	maps.DeleteFunc(in.undone, func(p part, _ bool) bool { return e.undoneAfter[p] && !e.undoneBefore[p] })
	for p := range e.undoneBefore {
		if !e.undoneAfter[p] {
			in.undone[p] = true
		}
	}
	in.undone.add(e, "")
	return in
}

func (h *history) undo() intent {
	var passed []int
	for _, e := range slices.Backward(h.events) {
		switch {
		case e.turn == 0:
		case e.trimmed:
			return intent{unknown: true}
		case !h.stands(e, ""):
		case h.hasChangesThatStand(e):
			in := h.revert(e)
			in.turn = e.turn
			in.passed = passed
			return in
		case e.ranCommand && len(e.changes) == 0:
			passed = append(passed, e.turn)
		}
	}
	return intent{undone: h.undone, unknown: h.partial}
}

func (h *history) redo() intent {
	for _, e := range slices.Backward(h.events) {
		if e.turn == 0 && !e.reverses && h.stands(e, "") {
			return h.revert(e)
		}
	}
	return intent{undone: h.undone, unknown: h.partial}
}

// rewind goes back to just before a turn, with all files or only one.
func (h *history) rewind(to *event, only string) intent {
	in := intent{takes: parts{}, undone: maps.Clone(h.undone)}
	for _, e := range h.events[slices.Index(h.events, to):] {
		in.takes.add(e, only)
		in.unknown = in.unknown || e.trimmed
	}
	maps.DeleteFunc(in.undone, func(p part, _ bool) bool { return only == "" || p.path == only })
	for p := range to.undoneBefore {
		if only == "" || p.path == only {
			in.undone[p] = true
		}
	}
	maps.Copy(in.undone, in.takes)
	return in
}

// claim says whose the content at a path is.
type claim int

const (
	// theirs is for content that only the changes to take back have led to. It must go back.
	theirs claim = iota
	// mixed is for content that the last of them left, with someone else's work in between. It may
	// go back, or be a conflict.
	mixed
	// foreign is for someone else's content. It stays unless the operator says otherwise.
	foreign
)

// verdict is what taking changes back means for one path.
type verdict struct {
	// first is what the path held before the first of them. So is want, unless the path had come
	// back to that, and someone else then changed it.
	first string
	want  string
	claim claim
	// cancelled says that they came to nothing, so what has happened since may simply stay.
	cancelled bool
	// tangled says that a sweeping operation has changed the path since the first of them, or any
	// other that stays while a person changed it too. Then a needless conflict is no fault.
	tangled bool
	// byHand says that a person has changed the path since the first of them.
	byHand bool
	// superseded says that they are an operation's, and a turn that stands has changed the path since.
	superseded bool
}

// verdicts returns one for each path that an operation is about.
func (h *history) verdicts(in intent, now state) map[string]verdict {
	verdicts := map[string]verdict{}
	left := state{}
	last := state{}
	operated := map[string]bool{}
	for _, e := range h.events {
		for _, path := range e.kept {
			if v, known := verdicts[path]; known {
				v.tangled, v.byHand = true, true
				verdicts[path] = v
			}
		}
		for _, c := range e.changes {
			v, known := verdicts[c.path]
			switch taken := in.takes[part{event: e, path: c.path}]; {
			case taken && !known:
				v.first = c.before
				v.want = c.before
				left[c.path] = c.after
			case taken:
				if c.before != left[c.path] {
					v.claim = mixed
				}
				if left[c.path] == v.want {
					v.want = c.before
				}
				left[c.path] = c.after
			case !known:
				continue
			case e.turn != 0 && h.stands(e, c.path):
				v.claim = mixed
				v.superseded = in.reverses
			case e.turn == 0:
				operated[c.path] = true
			}
			v.tangled = v.tangled || known && e.sweeping
			v.byHand = v.byHand || known && c.before != last[c.path]
			last[c.path] = c.after
			verdicts[c.path] = v
		}
	}
	beginning, _ := h.beginning(in)
	for path, v := range verdicts {
		v.cancelled = left[path] == v.want
		v.byHand = v.byHand || now[path] != last[path]
		v.tangled = v.tangled || operated[path] && v.byHand
		if now[path] != left[path] {
			v.claim = foreign
		} else if v.tangled || h.personal[now[path]] > beginning {
			v.claim = max(v.claim, mixed)
		}
		verdicts[path] = v
	}
	return verdicts
}

// beginning returns the time of the oldest event that an operation takes back.
func (h *history) beginning(in intent) (clock int, found bool) {
	for _, e := range h.events {
		if slices.ContainsFunc(e.changes, func(c change) bool { return in.takes[part{event: e, path: c.path}] }) {
			return e.clock, true
		}
	}
	return 0, false
}

// trim notes what the bound on history may drop, and returns the contents that it must spare: all
// that the newest turn with changes replaced, and whatever a turn has deleted or emptied.
func (h *history) trim() (spared []string) {
	newest := true
	for _, e := range slices.Backward(h.events) {
		stands := e.turn != 0 && h.hasChangesThatStand(e)
		for _, c := range e.changes {
			whole := newest && !e.trimmed
			if stands && h.stands(e, c.path) && isFile(c.path) && (whole || c.after == absent || c.after == emptied) {
				spared = append(spared, c.before)
			}
		}
		e.trimmed = e.trimmed || !newest || !stands
		newest = newest && !stands
	}
	return spared
}

// forget starts afresh, after an operation of which the model cannot tell what it took back.
func (h *history) forget() {
	h.events = nil
	h.undone = parts{}
	h.partial = true
}
