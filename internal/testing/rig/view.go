package rig

import (
	"context"
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/journal"
)

// Status returns the process as it stands.
func (a Agent) Status() service.Status {
	a.rig.t.Helper()
	return check.Must(a.rig.Status(a.rig.Ctx, a.Name))(a.rig.t)
}

// State returns the live state as a JSON object, with its keys in order.
func (a Agent) State() string {
	a.rig.t.Helper()
	state := check.Must(a.rig.State(a.rig.Ctx, a.Name, ""))(a.rig.t)
	return string(check.Must(json.Marshal(state.Values))(a.rig.t))
}

// Conversation returns the live messages.
func (a Agent) Conversation() []journal.Message {
	a.rig.t.Helper()
	return check.Must(a.rig.Conversation(a.rig.Ctx, a.Name, "", 0))(a.rig.t)
}

// Roles returns the role of each live message.
func (a Agent) Roles() (roles []string) {
	a.rig.t.Helper()
	for _, m := range a.Conversation() {
		roles = append(roles, m.Role)
	}
	return roles
}

// Runs returns the newest runs, oldest first.
func (a Agent) Runs() []journal.Run {
	a.rig.t.Helper()
	return check.Must(a.rig.Runs(a.rig.Ctx, a.Name, service.RunsQuery{}))(a.rig.t)
}

// Entries returns up to 500 entries of a type, or of all types if that is empty.
func (a Agent) Entries(entryType string) []journal.Entry {
	a.rig.t.Helper()
	return check.Must(a.rig.Service.Journal(a.rig.Ctx, a.Name, service.JournalQuery{Type: entryType, Limit: 500}))(a.rig.t)
}

// Effects returns the ledger, oldest first.
func (a Agent) Effects() []journal.Effect {
	a.rig.t.Helper()
	return check.Must(a.rig.Effects(a.rig.Ctx, a.Name, service.EffectQuery{}))(a.rig.t)
}

// Statuses returns the status of each effect.
func (a Agent) Statuses() (statuses []string) {
	a.rig.t.Helper()
	for _, e := range a.Effects() {
		statuses = append(statuses, e.Status)
	}
	return statuses
}

// Verb is a method of the service that acts on effects, such as Release or Resolve.
type Verb = func(ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error)

// Act applies a verb to the effect with an index in [Agent.Effects], and returns it as it is then.
func (a Agent) Act(verb Verb, index int) (journal.Effect, error) {
	a.rig.t.Helper()
	effects, err := verb(a.rig.Ctx, a.Name, []string{a.Effects()[index].ID}, service.Settlement{Actor: "ops"})
	if err != nil || len(effects) == 0 {
		return journal.Effect{}, err
	}
	return effects[0], nil
}

// Compensate reverses the effects with some ids, or else all that are marked.
func (a Agent) Compensate(ids ...string) ([]journal.Effect, error) {
	return a.rig.Compensate(a.rig.Ctx, a.Name, service.Selection{IDs: ids}, service.Settlement{})
}

// Threads returns the keys of the agent's threads that a query picks.
func (a Agent) Threads(q service.ThreadQuery) (keys []string) {
	a.rig.t.Helper()
	for _, thread := range check.Must(a.rig.Threads(a.rig.Ctx, a.Name, q))(a.rig.t) {
		keys = append(keys, thread.Thread)
	}
	return keys
}

// TypesAfter returns the type of each entry after one.
func (a Agent) TypesAfter(seq int64) (types []string) {
	a.rig.t.Helper()
	for _, e := range a.Entries("") {
		if e.Seq > seq {
			types = append(types, e.Type)
		}
	}
	return types
}
