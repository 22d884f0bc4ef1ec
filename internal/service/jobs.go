package service

import "time"

// Job is long work that a host is doing.
type Job struct {
	// Kind is "import", "prune", "fork", "delete" or "verify".
	Kind string `json:"kind"`
	// Name is the process's, as it was asked for. An import's may be empty.
	Name    string    `json:"name,omitempty"`
	Started time.Time `json:"started"`
	Percent int       `json:"percent"`
}

// Jobs returns the long jobs of this host, oldest first.
func (s *Service) Jobs() []Job {
	jobs := []Job{}
	for _, job := range s.core.Jobs() {
		jobs = append(jobs, Job{Kind: job.Kind, Name: job.Name, Started: job.Started, Percent: job.Percent()})
	}
	return jobs
}
