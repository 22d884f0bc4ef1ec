package undo

import (
	"slices"
	"sync/atomic"
	"time"
)

// Job is long work that a caller waits for.
type Job struct {
	Kind, Name string
	Started    time.Time

	done, total atomic.Int64
}

// StartJob lists a job until the returned function is called.
func (c *Core) StartJob(kind, name string) (job *Job, end func()) {
	job = &Job{Kind: kind, Name: name, Started: time.Now().UTC()}
	c.jobs.Store(job, nil)
	return job, func() { c.jobs.Delete(job) }
}

// Report says how far the job has got, in any one unit.
func (j *Job) Report(done, total int64) {
	j.total.Store(total)
	j.done.Store(done)
}

// Percent returns the part of the work that is done.
func (j *Job) Percent() int { return int(min(100*j.done.Load()/max(j.total.Load(), 1), 100)) }

// Jobs returns those that this core is doing, oldest first.
func (c *Core) Jobs() (jobs []*Job) {
	for job := range c.jobs.Range {
		jobs = append(jobs, job.(*Job))
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return a.Started.Compare(b.Started) })
	return jobs
}
