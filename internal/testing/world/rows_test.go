package world

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testdb"
)

// The model of a table is its cells. A row that is absent is nil.
type (
	cells [2]string
	table [3]*cells
)

// rowWrite is one run's statement, as what the table held on both sides of it.
type rowWrite struct {
	thread        string
	run           int
	before, after table
	// revert is the operation that has put its rows back, if one has.
	revert string
}

func (m table) String() string {
	var rows []string
	for id, row := range m {
		if row != nil {
			rows = append(rows, fmt.Sprintf("%d,%s,%s", id, row[0], row[1]))
		}
	}
	return strings.Join(rows, " ")
}

// move takes what differs between two tables from the one to the other. It reports false if
// someone has changed any of that since.
func (m table) move(from, to table) (table, bool) {
	for id, now := range m {
		was, want := from[id], to[id]
		switch {
		case reflect.DeepEqual(was, want):
		case was == nil || want == nil:
			if !reflect.DeepEqual(now, was) && !reflect.DeepEqual(now, want) {
				return m, false
			}
			m[id] = want
		case now == nil:
			return m, false
		default:
			next := *now
			for i := range next {
				if was[i] != want[i] && now[i] != was[i] && now[i] != want[i] {
					return m, false
				}
				if was[i] != want[i] {
					next[i] = want[i]
				}
			}
			m[id] = &next
		}
	}
	return m, true
}

// drawStatement returns a statement whose values no other has, and the table after it.
func (m table) drawStatement(t *rapid.T, value string) (string, table) {
	id, column := pick(t, "row", 0, 1, 2), pick(t, "column", 0, 1)
	set, where := fmt.Sprintf("UPDATE things SET c%d = '%s'", column, value), fmt.Sprintf(" WHERE id = %d", id)
	kind := pick(t, "statement", "update", "update", "no WHERE", "delete")
	switch {
	case m[id] == nil:
		m[id] = &cells{value, value}
		return fmt.Sprintf("INSERT INTO things VALUES (%d, '%s', '%[2]s')", id, value), m
	case kind == "delete":
		m[id] = nil
		return "DELETE FROM things" + where, m
	case kind == "no WHERE":
		where = ""
	}
	for i, row := range m {
		if row != nil && (i == id || where == "") {
			m[i] = new(*row)
			m[i][column] = value
		}
	}
	return set + where, m
}

// store is an agent's threads and a person, who write one table.
type store struct {
	rig    *rig.Rig
	agent  rig.Agent
	db     testdb.DB
	model  table
	values int
	runs   map[string]int
	// writes holds those that can still be reverted, or brought back.
	writes []*rowWrite
}

func TestRows(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		db.Exec(t, "CREATE TABLE things (id integer PRIMARY KEY, c0 text, c1 text)")
		play(t, 20, func(t *rapid.T, _ tally) {
			db.Exec(t, "DELETE FROM things")
			s := &store{db: db, runs: map[string]int{}, rig: rig.New(t, rig.Options{Secrets: map[string]string{"SHOP_DB": db.Address}})}
			s.agent = s.rig.DeployWithTables("shop", db.Address, "", "things")
			t.Repeat(map[string]func(*rapid.T){
				"a run": s.run, "another run": s.run, "a person writes": s.person, "an operation": s.operate, "another operation": s.operate,
				"": func(t *rapid.T) { check.Equal(t, db.Rows(t, "SELECT * FROM things ORDER BY id"), s.model.String()) },
			})
		})
	})
}

func (s *store) write(t *rapid.T, who string) (sql string) {
	s.values++
	sql, s.model = s.model.drawStatement(t, fmt.Sprint(who, s.values))
	t.Logf("> %s: %s", who, sql)
	return sql
}

func (s *store) person(t *rapid.T) { s.db.Exec(t, s.write(t, "person")) }

func (s *store) run(t *rapid.T) {
	w := &rowWrite{thread: pick(t, "thread", "ann", "bo"), before: s.model}
	s.agent.Thread(w.thread).Call("shop_execute", `{"sql":%q}`, s.write(t, w.thread))
	s.runs[w.thread]++
	w.run = s.runs[w.thread]
	w.after = s.model
	s.writes = append(s.writes, w)
}

// operate reverts a run, or takes its revert back. It must say so exactly when the rows did not move.
func (s *store) operate(t *rapid.T) {
	if len(s.writes) == 0 {
		t.Skip("there is no run")
	}
	w := rapid.SampledFrom(s.writes).Draw(t, "write")
	req := rig.With(rig.Revert(fmt.Sprint("run:", w.run)), rig.Compensate)
	next, fits := s.model.move(w.after, w.before)
	if w.revert != "" {
		req = rig.Revert(w.revert)
		next, fits = s.model.move(w.before, w.after)
	}
	t.Logf("> revert run %d of %s, or else %q; it fits: %v", w.run, w.thread, w.revert, fits)
	result := s.agent.Thread(w.thread).Apply(req)
	check.Equal(t, review.OfResult("shop/"+w.thread, result, time.Now()).Outcome == review.Complete, fits)
	if !fits {
		s.writes = slices.DeleteFunc(s.writes, func(other *rowWrite) bool { return other == w })
		return
	}
	// What is taken back next is what really moved.
	if w.revert == "" {
		w.revert = result.RewindEntryID
		w.after, w.before = s.model, next
	} else {
		w.revert = ""
		w.before, w.after = s.model, next
	}
	s.model = next
}
