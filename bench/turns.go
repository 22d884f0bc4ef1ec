package main

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
)

// shortHistory fills the prompt's window of 100 messages, with room to spare.
const shortHistory = 100

func (b *bench) turnsAt(history int) (side, error) {
	a, err := b.newAgent(history, "")
	if err != nil {
		return side{}, err
	}
	return side{fmt.Sprintf("a turn, from %s turns on", count(history)), 5, a.turn}, nil
}

func (b *bench) history() error {
	turns := b.size(10_000, 1000)
	long, err := b.turnsAt(turns)
	if err != nil {
		return err
	}
	short, err := b.turnsAt(shortHistory)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("A turn at %s turns of history, against one at %d", count(turns), shortHistory)
	return b.compare(report.Result{Title: title, Target: report.Target{Bound: 1.1}}, 15, long, short)
}

func (b *bench) bare() error {
	ours, err := b.turnsAt(shortHistory)
	if err != nil {
		return err
	}
	execute, err := b.bareWorker()
	if err != nil {
		return err
	}
	theirs := side{"the bare workflow, from its start to its result", ours.batch, func() (float64, error) { return timed(execute) }}
	title := "A turn, against a bare Temporal workflow of three empty activities"
	return b.compare(report.Result{Title: title, Target: report.Target{Bound: 0.55}}, 15, ours, theirs)
}

func (b *bench) throughput() error {
	n, each := b.size(50, 10), b.size(3, 2)
	crowd, err := b.newCrowd(n)
	if err != nil {
		return err
	}
	execute, err := b.bareWorker()
	if err != nil {
		return err
	}
	rate := func(name string, once func(i int) error) side {
		return side{name, 1, func() (float64, error) {
			seconds, err := timed(func() error {
				return together(n, func(i int) (err error) {
					for done := 0; done < each && err == nil; done++ {
						err = once(i)
					}
					return err
				})
			})
			return float64(n*each) / seconds, err
		}}
	}
	ours := rate("turns", func(i int) error {
		_, err := crowd[i].turn()
		return err
	})
	return b.compare(report.Result{
		Title: fmt.Sprintf("Throughput with %d busy agents, against the bare workflow", n),
		Unit:  report.PerSecond, Target: report.Target{Bound: 3, AtLeast: true},
	}, 5, ours, rate("bare workflows", func(int) error { return execute() }))
}

// bareWorker returns a function that runs the bare workflow. Its worker has as many
// pollers as a host's.
func (b *bench) bareWorker() (func() error, error) {
	const queue, pollers = "bare", 8
	c, err := b.temporal()
	if err != nil {
		return nil, err
	}
	w := worker.New(c, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: pollers, MaxConcurrentActivityTaskPollers: pollers})
	w.RegisterWorkflow(bareWorkflow)
	w.RegisterActivity(emptyActivity)
	if err := w.Start(); err != nil {
		return nil, err
	}
	b.onClose(func() error { w.Stop(); return nil })
	return func() error {
		run, err := c.ExecuteWorkflow(b.ctx, client.StartWorkflowOptions{TaskQueue: queue}, bareWorkflow)
		if err != nil {
			return err
		}
		return run.Get(b.ctx, nil)
	}, nil
}

func bareWorkflow(ctx workflow.Context) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for range 3 {
		if err := workflow.ExecuteActivity(ctx, emptyActivity).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func emptyActivity(context.Context) error { return nil }
