package render

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/journal"
)

// State prints each key with its value.
func (p Page) State(values map[string]json.RawMessage) {
	if len(values) == 0 {
		p.Linef("The state is empty.")
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		p.Linef("%s = %s", Whole(key), Value(values[key]))
	}
}

// Runs prints a table of runs.
func (p Page) Runs(runs []journal.Run) {
	var rows [][]string
	for _, r := range runs {
		rows = append(rows, []string{
			Run(r.Number), Time(r.Timestamp), r.Trigger, Standing(r), printable.Line(r.Input, narrow),
			printable.Line(strings.Join(slices.Compact(slices.Clone(r.Tools)), ", "), narrow), changedFiles(r), printable.Line(cmp.Or(r.Error, r.Response), narrow),
		})
	}
	p.Table([]string{"TARGET", "TIME", "TRIGGER", "STATUS", "INPUT", "TOOLS", "FILES", "REPLY"}, rows)
}

// RunsAcross prints the runs of several threads.
func (p Page) RunsAcross(runs []journal.Run) {
	var rows [][]string
	for _, r := range runs {
		deployment := "unknown"
		if r.Deployment != 0 {
			deployment = strconv.FormatInt(r.Deployment, 10)
		}
		rows = append(rows, []string{
			Whole(r.Thread), Run(r.Number), Time(r.Timestamp), deployment, Standing(r),
			printable.Line(r.Input, narrow), changedFiles(r), printable.Line(cmp.Or(r.Error, r.Response), narrow),
		})
	}
	p.Table([]string{"THREAD", "TARGET", "TIME", "DEPLOYMENT", "STATUS", "INPUT", "FILES", "REPLY"}, rows)
}

// Standing returns how a run ended, or on which planes it is undone.
func Standing(r journal.Run) string {
	const planes = 4
	switch len(r.Undone) {
	case 0:
		return r.Status
	case planes:
		return "undone"
	}
	return "undone (" + strings.Join(r.Undone, ", ") + ")"
}

// Effects prints effects, each with its arguments and what came of it. Long values
// are cut unless full is set.
func (p Page) Effects(effects []journal.Effect, full bool) {
	cut := Brief
	if full {
		cut = Whole
	}
	for _, e := range effects {
		p.Linef("%s  %s  %s  %s  %s", ID(e.ID), Run(e.Run), Time(e.Timestamp), Whole(e.Tool), e.Status)
		rows := [][]string{{"request", cut(e.Description)}, {"arguments", cut(Value(e.Args))}}
		if e.Thread != "" {
			rows = append(rows, []string{"thread", Whole(e.Thread)})
		}
		var response struct{ Status, Body json.RawMessage }
		if json.Unmarshal(e.Response, &response) == nil {
			rows = append(rows, []string{"response", cut(strings.TrimSpace(string(response.Status) + " " + Value(response.Body)))})
		}
		if !e.Due.IsZero() {
			rows = append(rows, []string{"due", Time(e.Due)})
		}
		if e.Before != nil {
			rows = append(rows, []string{"before", cut(Value(e.Before))})
		}
		if e.Error != "" {
			rows = append(rows, []string{"error", cut(e.Error)})
		}
		if c := e.Compensation; c != nil {
			rows = append(rows, []string{"reverse", cut(c.Tool + " " + Value(c.Args))})
		}
		if e.Actor != "" {
			rows = append(rows, []string{"settled by", cut(strings.TrimSuffix(e.Actor+": "+e.Note, ": "))})
		}
		p.Indented().Table(nil, rows)
	}
}
