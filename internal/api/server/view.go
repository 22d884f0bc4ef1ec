package server

import (
	"encoding/json"
	"maps"
	"strconv"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (c *call) state() (service.State, error) { return c.host.State(c.ctx, c.name, c.query.Get("at")) }

func (c *call) setState(body api.ContextRequest) (api.UpdatedReply, error) {
	if body.State == nil && body.Delete == nil {
		return api.UpdatedReply{}, missing("state").WithHint(`Send {"state": {"key": "value"}}, or {"delete": ["key"]}.`)
	}
	values := map[string]json.RawMessage{}
	maps.Copy(values, body.State)
	for _, key := range body.Delete {
		if _, set := body.State[key]; set {
			return api.UpdatedReply{}, fault.New(fault.InvalidField, "the key %.60q is both set and deleted", key)
		}
		values[key] = nil
	}
	c.changed = len(values) > 0
	keys, err := c.host.SetState(c.ctx, c.name, values, c.as(body.Actor))
	return api.UpdatedReply{Keys: list(keys)}, err
}

func (c *call) conversation() (api.MessagesReply, error) {
	// A chat widget reloads its conversation, but what has been taken back is not for it.
	if c.token.Role == api.Sender && (len(c.token.Agents) == 0 || c.query.Has("at")) {
		return api.MessagesReply{}, mayChange(c.token)
	}
	messages, err := c.host.Conversation(c.ctx, c.name, c.query.Get("at"), c.limit())
	return api.MessagesReply{Messages: list(messages)}, err
}

func (c *call) journal() (api.EntriesReply, error) {
	entries, err := c.host.Journal(c.ctx, c.name, service.JournalQuery{
		Type: c.query.Get("type"), After: c.number("after"), Before: c.number("before"), Limit: c.limit(),
	})
	return api.EntriesReply{Entries: list(entries)}, err
}

func (c *call) runs() (api.RunsReply, error) {
	across, err := c.allThreads()
	if err != nil {
		return api.RunsReply{}, err
	}
	runs, err := c.host.Runs(c.ctx, c.name, service.RunsQuery{AllThreads: across, Tool: c.query.Get("tool"), Before: c.number("before"), Limit: c.limit()})
	return api.RunsReply{Runs: list(runs)}, err
}

func (c *call) runDetail() (service.RunDetail, error) {
	n := c.r.PathValue("n")
	number, err := strconv.ParseInt(n, 10, 64)
	if err != nil {
		return service.RunDetail{}, fault.New(fault.InvalidField, "%.40q is not the number of a run", n)
	}
	return c.host.Run(c.ctx, c.name, number, service.RunQuery{Diff: c.flag("diff"), Paths: c.query["path"], After: c.number("after"), Before: c.number("before")})
}

func (c *call) search() (api.MatchesReply, error) {
	across, err := c.allThreads()
	if err != nil {
		return api.MatchesReply{}, err
	}
	matches, err := c.host.Search(c.ctx, c.name, service.SearchQuery{
		Text: c.query.Get("text"), IncludeUndone: c.flag("include_undone"), AllThreads: across, Before: c.number("before"), Limit: c.limit(),
	})
	return api.MatchesReply{Matches: list(matches)}, err
}

func (c *call) blame() (service.Blame, error) {
	if c.query.Get("subject") == "" {
		return service.Blame{}, missing("subject").WithHint("Give a key, or a path in the workspace.")
	}
	return c.host.Blame(c.ctx, c.name, c.query.Get("subject"))
}
