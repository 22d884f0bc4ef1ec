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
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// seed gives a new agent a history. All but the last turn go straight into its journal.
// The host then opens with a new workflow, as it does when Temporal has lost its data.
func (a *agent) seed(turns int) error {
	if err := a.Close(); err != nil {
		return err
	}
	a.turns = turns - 1
	if err := a.writeBatches("sqlite", a.data(), a.name, a.turns, writeTurn); err != nil {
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

// writeBatches calls write for each number from 1 to total, in large transactions on one process.
func (b *bench) writeBatches(address, data, name string, total int, write func(tx *journal.Tx, n int) error) error {
	const perCommit = 1000
	where, err := dsn.Parse(address, data)
	if err != nil {
		return err
	}
	store, err := journal.Open(b.ctx, &where)
	if err != nil {
		return err
	}
	for done := 0; done < total && err == nil; done += perCommit {
		err = store.Write(b.ctx, name, func(tx *journal.Tx) (err error) {
			for n := done + 1; n <= min(done+perCommit, total) && err == nil; n++ {
				err = write(tx, n)
			}
			return err
		})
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
	return process.CompleteRun(tx, record.Reply{Response: reply(n)})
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
