package cli

import (
	"context"
	"sync"
	"time"
)

const progressEvery = 2 * time.Second

// showProgress says how far a host's job has got, until the returned function is called.
func (a *app) showProgress(ctx context.Context, l *link, kind, name string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for shown, ticks := -1, time.Tick(progressEvery); ; {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
			// The job's own call reports a host that has gone.
			jobs, _ := l.jobs(ctx)
			for _, job := range jobs {
				if job.Kind == kind && job.Name == name && job.Percent != shown {
					shown = job.Percent
					a.notes.Linef("%s: %d%% done", kind, shown)
				}
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}
