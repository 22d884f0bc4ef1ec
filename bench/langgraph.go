package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
)

// form is a way for LangGraph to store its messages.
type form struct {
	name string
	// snapshots is the number of updates between two snapshots of a DeltaChannel, or
	// zero for the plain list.
	snapshots int
	file      string
	*peer
}

// langGraph takes one conversation from its start to a long history, on every side.
func (b *bench) langGraph() (err error) {
	forms := []*form{
		{name: "LangGraph, default"},
		{name: "LangGraph, delta", snapshots: 100},
		{name: "LangGraph, delta with a tenth of the snapshots", snapshots: 1000},
	}
	for i, f := range forms {
		f.file = filepath.Join(b.scratch, fmt.Sprintf("langgraph-%d.db", i))
		if f.peer, err = b.startPeer("langgraph_peer.py", f.file, strconv.Itoa(f.snapshots)); err != nil {
			return err
		}
	}
	a, err := b.newAgent(0, "")
	if err != nil {
		return err
	}
	ours := []string{filepath.Join(a.data(), "journal.db"), filepath.Join(b.scratch, "temporal.db")}
	empty, err := sizes(ours...)
	if err != nil {
		return err
	}
	if err := b.raceTurns("A turn at the start", report.Target{Bound: 0.625, AtLeast: true}, a, forms, 2); err != nil {
		return err
	}

	turns := b.size(1000, 60)
	if err := grow(turns, a, forms); err != nil {
		return err
	}
	if err := b.weigh(turns, ours, empty, forms[1:]); err != nil {
		return err
	}
	before, err := databaseBytes(forms[0].file)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("A turn at %s turns", count(turns))
	if err := b.raceTurns(title, report.Target{Bound: 6, AtLeast: true}, a, forms, b.size(10, 3)); err != nil {
		return err
	}
	after, err := databaseBytes(forms[0].file)
	b.note("By then LangGraph's default form adds %s a turn, so its bytes are left out.", report.Bytes.Format((after-before)/float64(forms[0].turns-turns)))
	return err
}

func (b *bench) raceTurns(title string, target report.Target, a *agent, forms []*form, batch int) error {
	sides := []side{{"Unstitch", batch, a.turn}}
	for _, f := range forms {
		sides = append(sides, side{f.name, batch, f.turn})
	}
	// Every turn of the default form costs the same, and at a long history much.
	sides[1].batch = 2
	series, err := b.interleave(7, sides...)
	if err != nil {
		return err
	}
	best, others := report.Least(series[1:])
	b.results = append(b.results, report.Result{
		Title: title + ": times faster than LangGraph's best form", Target: target, Over: best, Under: series[0], Others: others,
	})
	return nil
}

// grow takes real turns, since their bytes are measured. Only the default form is
// seeded: each of its checkpoints is whole, so the rest would add gigabytes, and
// change nothing about its next turn.
func grow(turns int, a *agent, forms []*form) error {
	return together(len(forms)+1, func(i int) (err error) {
		switch {
		case i == len(forms):
			for a.turns < turns && err == nil {
				_, err = a.turn()
			}
		case forms[i].snapshots == 0:
			err = forms[i].seed(turns)
		default:
			for forms[i].turns < turns && err == nil {
				_, err = forms[i].turn()
			}
		}
		return err
	})
}

// weigh compares what the stores have grown by. Ours names the journal and Temporal's database.
func (b *bench) weigh(turns int, ours []string, empty []float64, forms []*form) error {
	files := slices.Clone(ours)
	for _, f := range forms {
		files = append(files, f.file)
	}
	now, err := sizes(files...)
	if err != nil {
		return err
	}
	var theirs []report.Series
	for i, f := range forms {
		theirs = append(theirs, figure(f.name, now[len(ours)+i]))
	}
	best, others := report.Least(theirs)
	b.results = append(b.results, report.Result{
		Title: fmt.Sprintf("Both stores' bytes at %s turns: times smaller than LangGraph's best form", count(turns)),
		Unit:  report.Bytes, Target: report.Target{Bound: 2.5, AtLeast: true},
		Over: best, Under: figure("what the turns added to both of Unstitch's stores", now[0]-empty[0]+now[1]-empty[1]),
		Others: append(others,
			figure("what they added to the journal, with its search index", now[0]-empty[0]),
			figure("Unstitch's journal before the first turn, with its plugin", empty[0]),
			figure("what they added to Temporal's database", now[1]-empty[1])),
	})
	return nil
}

func figure(name string, value float64) report.Series {
	return report.Series{Name: name, Rounds: []float64{value}}
}

func sizes(files ...string) (all []float64, err error) {
	all = make([]float64, len(files))
	for i, file := range files {
		if all[i], err = databaseBytes(file); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return all, nil
}
