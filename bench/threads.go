package main

import (
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

const scriptedModel = "model: scripted:./model.yaml"

func storeName(postgres bool) string {
	if postgres {
		return "PostgreSQL"
	}
	return "SQLite"
}

// on makes a row of a measurement that can be taken on either journal.
func on(postgres bool, measure func(*bench, bool) error) func(*bench) error {
	return func(b *bench) error { return measure(b, postgres) }
}

func threadKey(i int) string { return fmt.Sprint("customer", i) }

// withThreads returns a server whose agent has some idle threads, each with one seeded turn.
func (b *bench) withThreads(postgres bool, threads int) (*server, error) {
	s, err := b.newServer(postgres, scriptedModel)
	if err != nil {
		return nil, err
	}
	if err := s.stop(); err != nil {
		return nil, err
	}
	err = b.writeBatches(s.journal, s.data(), serverAgent, threads, func(agent *journal.Tx, n int) error {
		thread, err := agent.Thread(threadKey(n))
		if err == nil {
			err = process.BeginThread(thread)
		}
		if err != nil {
			return err
		}
		return writeTurn(thread, n)
	})
	if err != nil {
		return nil, err
	}
	return s, s.start()
}

// turn takes a turn in one thread.
func (s *server) turn(thread int) error {
	text, _, _ := message(thread)
	run, err := s.Ask(s.ctx, serverAgent+"/"+threadKey(thread), text)
	if err != nil {
		return err
	}
	return checkTurn(run, reply(thread))
}

// idleThreads holds an agent with very many idle threads against one with few.
func (b *bench) idleThreads(postgres bool) error {
	sizes := []int{b.size(100_000, 3000), 1000}
	servers := make([]*server, len(sizes))
	for i, threads := range sizes {
		var err error
		if servers[i], err = b.withThreads(postgres, threads); err != nil {
			return err
		}
	}
	woken := 0
	for _, m := range []struct {
		title         string
		unit          report.Unit
		rounds, batch int
		sample        func(*server) (float64, error)
	}{
		{"A restart", report.Seconds, 7, 1, (*server).restart},
		{"`status`", report.Seconds, 11, 20, func(s *server) (float64, error) {
			return timed(func() error {
				_, err := s.Status(s.ctx, serverAgent)
				return err
			})
		}},
		{"`/metrics`", report.Seconds, 11, 10, func(s *server) (float64, error) { return timed(s.metrics) }},
		{"A turn in an idle thread", report.Seconds, 11, 5, func(s *server) (float64, error) {
			woken++
			return timed(func() error { return s.turn(woken) })
		}},
		{"Idle CPU", report.Cores, 3, 1, func(s *server) (float64, error) { return s.cores(time.Duration(b.size(10, 1)) * time.Second) }},
		{"Memory", report.Bytes, 3, 1, func(s *server) (float64, error) {
			resident, _, err := memory(s.info.PID)
			return resident, err
		}},
	} {
		var sides [2]side
		for i, s := range servers {
			sides[i] = side{fmt.Sprintf("with %s threads", count(sizes[i])), m.batch, func() (float64, error) { return m.sample(s) }}
		}
		title := fmt.Sprintf("%s with %s idle threads, against %s (%s)", m.title, count(sizes[0]), count(sizes[1]), storeName(postgres))
		if err := b.compare(report.Result{Title: title, Unit: m.unit, Target: report.Target{Bound: 1.2}}, m.rounds, sides[0], sides[1]); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) restart() (float64, error) {
	if err := s.stop(); err != nil {
		return 0, err
	}
	return timed(s.start)
}

// incident reverts one run in each of many threads, as one operation.
func (b *bench) incident(postgres bool) error {
	threads := b.size(1000, 50)
	s, err := b.withThreads(postgres, threads)
	if err != nil {
		return err
	}
	seconds, err := timed(func() error {
		result, err := s.Apply(s.ctx, serverAgent, wire.Request{Operation: wire.Revert, Threads: "all", Deployment: 1})
		if err == nil && (result.Plan.Totals.Threads != threads || result.FailedTotal > 0) {
			err = fmt.Errorf("it planned %d threads, and %d failed", result.Plan.Totals.Threads, result.FailedTotal)
		}
		return err
	})
	if err != nil {
		return err
	}
	status, err := s.Status(s.ctx, serverAgent+"/"+threadKey(threads))
	if err != nil {
		return err
	}
	if status.Messages != 0 {
		return fmt.Errorf("the last thread still has %d messages", status.Messages)
	}
	b.results = append(b.results, report.Result{
		Title:  fmt.Sprintf("A revert across %s threads, against a minute (%s)", count(threads), storeName(postgres)),
		Target: report.Target{Bound: 1}, Over: figure("the revert", seconds), Under: figure("the bound", 60),
	})
	return nil
}
