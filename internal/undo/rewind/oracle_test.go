package rewind_test

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// oracle is the slow, obvious reading of the rules: a flag for each entry on each
// plane, a full copy of the flags before each entry, and a view by replay.
type oracle struct {
	entries []journal.Entry
	dead    flags
	before  map[int64]flags
	ops     []*operation
}

type flag struct {
	plane record.Plane
	seq   int64
}

type flags map[flag]bool

type operation struct {
	seq            int64
	planes         []record.Plane
	undid, revived []flag
	reverser       bool
}

var planes = map[string][]record.Plane{
	"both": {0, 1, 2, 3}, "conversation_only": {0}, "code_only": {1, 2, 3}, "files_only": {2}, "summarize": nil, "fresh": {0, 1},
}

func (o *oracle) head() int64 { return int64(len(o.entries)) }

// follow takes in the entries that are new. Next holds the flags after the first.
func (o *oracle) follow(fresh []journal.Entry, next flags) {
	for _, e := range fresh {
		o.before[e.Seq] = o.dead
		o.entries = append(o.entries, e)
		if next != nil {
			o.dead = next
		}
	}
}

func (o *oracle) rewind(target int64, mode string) flags {
	next := maps.Clone(o.dead)
	for _, plane := range planes[mode] {
		for seq := int64(1); seq <= o.head(); seq++ {
			next[flag{plane, seq}] = seq >= target || o.before[target][flag{plane, seq}]
		}
	}
	return next
}

func (o *oracle) revertRuns(runs []int64, mode string) flags {
	next := maps.Clone(o.dead)
	for _, e := range o.entries {
		for _, plane := range planes[mode] {
			if slices.Contains(runs, e.Run) {
				next[flag{plane, e.Seq}] = true
			}
		}
	}
	return next
}

func (o *oracle) revertOp(op *operation, mode string) flags {
	next := maps.Clone(o.dead)
	for _, plane := range planes[mode] {
		if o.dead[flag{plane, op.seq}] || !slices.Contains(op.planes, plane) {
			continue
		}
		for _, f := range op.undid {
			next[f] = next[f] && f.plane != plane
		}
		for _, f := range op.revived {
			next[f] = next[f] || f.plane == plane
		}
		next[flag{plane, op.seq}] = true
	}
	return next
}

func (o *oracle) record(mode string, next flags, reverser bool) {
	op := &operation{seq: o.head() + 1, planes: planes[mode], reverser: reverser}
	if mode == "summarize" {
		op.planes = []record.Plane{record.Conversation}
	}
	for f, dead := range next {
		if dead && !o.dead[f] {
			op.undid = append(op.undid, f)
		} else if !dead && o.dead[f] {
			op.revived = append(op.revived, f)
		}
	}
	o.ops = append(o.ops, op)
}

func (o *oracle) redoable() *operation {
	for _, op := range slices.Backward(o.ops) {
		if !op.reverser && slices.ContainsFunc(op.planes, func(p record.Plane) bool { return !o.dead[flag{p, op.seq}] }) {
			return op
		}
	}
	return nil
}

// withDependents adds the live runs that read from runs, until there are no more.
func (o *oracle) withDependents(runs []int64) []int64 {
	for _, e := range o.entries {
		var result record.ToolResult
		if e.Type != "tool_result" || o.dead[flag{record.State, e.Seq}] || slices.Contains(runs, e.Run) || json.Unmarshal(e.Data, &result) != nil {
			continue
		}
		for _, read := range result.Reads {
			if read.Seq != 0 && !o.dead[flag{record.State, read.Seq}] && slices.Contains(runs, o.entries[read.Seq-1].Run) {
				runs = append(runs, e.Run)
			}
		}
	}
	return runs
}

type view struct {
	state    map[string]string
	messages []int64
	turns    []int64
	marked   []int64
}

func (o *oracle) view(dead flags, before int64) view {
	v := view{state: map[string]string{"a": `"world"`}}
	for _, e := range o.entries[:min(before-1, o.head())] {
		var data struct {
			Key, Note string
			Value     json.RawMessage
			Deleted   bool
		}
		_ = json.Unmarshal(e.Data, &data)
		message := e.Type == "trigger_event" || e.Type == "invocation_result" || e.Type == "rewind" && data.Note != ""
		switch {
		case message && !dead[flag{record.Conversation, e.Seq}]:
			if v.messages = append(v.messages, e.Seq); e.Run != 0 && !slices.Contains(v.turns, e.Run) {
				v.turns = append(v.turns, e.Run)
			}
		case e.Type == "context_update" && !dead[flag{record.State, e.Seq}]:
			if v.state[data.Key] = string(data.Value); data.Deleted {
				delete(v.state, data.Key)
			}
		case e.Type == "effect" && dead[flag{record.Effects, e.Seq}]:
			v.marked = append(v.marked, e.Seq)
		}
	}
	return v
}
