package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// seed gives a new agent a history. All but the last turn go straight into its journal.
// The host then opens with a new workflow, as it does when Temporal has lost its data.
func (a *agent) seed(turns int) error {
	if err := a.Close(); err != nil {
		return err
	}
	if err := a.writeTurns(turns - 1); err != nil {
		return err
	}
	if err := a.open(filepath.Base(a.home) + "-seeded"); err != nil {
		return err
	}
	if _, err := a.turn(); err != nil {
		return err
	}
	return a.checkSeed()
}

func (a *agent) writeTurns(turns int) error {
	const perCommit = 2000
	where, err := dsn.Parse("sqlite", a.data())
	if err != nil {
		return err
	}
	store, err := journal.Open(a.ctx, &where)
	if err != nil {
		return err
	}
	for a.turns < turns && err == nil {
		last := min(a.turns+perCommit, turns)
		err = store.Write(a.ctx, a.name, func(tx *journal.Tx) (err error) {
			for n := a.turns + 1; n <= last && err == nil; n++ {
				err = writeTurn(tx, n)
			}
			return err
		})
		a.turns = last
	}
	return errors.Join(err, store.Close())
}

func writeTurn(tx *journal.Tx, n int) error {
	const tool = "update_state"
	text, key, value := message(n)
	payload, err := record.Encode(record.Said{Text: text})
	if err != nil {
		return err
	}
	event := record.Trigger{TriggerID: record.TriggerManual, TriggerType: record.TriggerManual, EventID: uuid.NewString(), Payload: payload}
	if _, err := process.Accept(tx, event); err != nil {
		return err
	}
	if err := process.OpenRun(tx, record.Start{}); err != nil {
		return err
	}
	call := record.ToolCall{Tool: tool, CallID: "call_1", Args: fmt.Appendf(nil, `{"key":%q,"value":%q}`, key, value)}
	if err := process.AskForTools(tx, []record.ToolCall{call}); err != nil {
		return err
	}
	tx.Append(tx.P.Runs, record.Write{Key: key, Value: record.Quote(value), Source: "tool:" + tool})
	if err := process.EndCall(tx, 0, record.ToolResult{Tool: tool, Result: fmt.Appendf(nil, `{"updated":%q}`, key)}); err != nil {
		return err
	}
	return process.CompleteRun(tx, record.Reply{Response: text + text})
}

// checkSeed holds the last seeded turn against the real one after it.
func (a *agent) checkSeed() error {
	entries, err := a.Journal(a.ctx, a.name, host.JournalQuery{Limit: 3 * turnEntries})
	if err != nil {
		return err
	}
	shapes := map[int][]string{}
	for _, e := range entries {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(e.Data, &fields); err != nil {
			return err
		}
		shapes[int(e.Run)] = append(shapes[int(e.Run)], fmt.Sprint(e.Type, slices.Sorted(maps.Keys(fields))))
	}
	if seeded, taken := shapes[a.turns-1], shapes[a.turns]; len(taken) != turnEntries || !slices.Equal(seeded, taken) {
		return fmt.Errorf("a seeded turn has the entries %q, and a real one %q", seeded, taken)
	}
	return nil
}
