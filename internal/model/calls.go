package model

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// callList collects the calls of one reply.
type callList struct {
	calls []Call
	seen  map[Call]bool
}

// add appends a call, and reports false if it only repeats an earlier one, id and all.
// Calls that share nothing but an id are both kept: some servers give every call the same.
func (l *callList) add(call Call) bool {
	if isBlank(call.Args) {
		call.Args = "{}"
	}
	call.Args = withoutRepeats(call.Args)
	key := Call{ID: call.ID, Tool: call.Tool, Args: canonical(call.Args)}
	if call.ID != "" && l.seen[key] {
		return false
	}
	if l.seen == nil {
		l.seen = map[Call]bool{}
	}
	l.seen[key] = true
	l.calls = append(l.calls, call)
	return true
}

// withoutRepeats returns the one object in arguments that a server has written several times, or
// beside an empty placeholder. Objects that differ stay as they are, and so are not valid.
func withoutRepeats(args string) string {
	if json.Valid([]byte(args)) {
		return args
	}
	only := "{}"
	decoder := json.NewDecoder(strings.NewReader(args))
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return only
		}
		if err != nil {
			return args
		}
		switch next := canonical(string(value)); {
		case next == "{}", next == `""`, next == canonical(only):
		case only == "{}":
			only = string(value)
		default:
			return args
		}
	}
}

// canonical returns JSON with its keys sorted and no spaces, and other text as it is.
func canonical(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return text
	}
	return string(encode(value))
}

// callIDs hands out ids that no earlier turn has. Some servers give no ids, or the same
// ones on every turn.
type callIDs struct {
	taken map[string]bool
	turns int
}

// assign returns a copy of the next turn's calls, each with an id of its own.
func (ids *callIDs) assign(calls []Call) []Call {
	if ids.taken == nil {
		ids.taken = map[string]bool{"": true}
	}
	ids.turns++
	calls = slices.Clone(calls)
	for i := range calls {
		for n := i + 1; ids.taken[calls[i].ID]; n++ {
			calls[i].ID = fmt.Sprintf("call_%d_%d", ids.turns, n)
		}
		ids.taken[calls[i].ID] = true
	}
	return calls
}

// withIDs returns a copy of calls in which each id is new to the run.
func withIDs(calls []Call, earlier []Turn) []Call {
	var ids callIDs
	for _, turn := range earlier {
		ids.assign(turn.Reply.Calls)
	}
	return ids.assign(calls)
}

// replaceIDs returns a copy of calls without the ids that an API refuses. An earlier run
// may have had another provider.
func replaceIDs(calls []Call, refused func(id string) bool) []Call {
	calls = slices.Clone(calls)
	for i, call := range calls {
		if refused(call.ID) {
			sum := sha256.Sum256([]byte(call.ID))
			calls[i].ID = fmt.Sprintf("call_%x", sum[:12])
		}
	}
	return calls
}
