package api

import (
	"github.com/unstitch-dev/unstitch/internal/service"
)

type usageReply struct {
	Days []service.DayUsage `json:"days"`
}

func (c *call) usage() (usageReply, error) {
	days, err := c.host.Usage(c.ctx, c.name, int(c.number("days")))
	return usageReply{Days: days}, err
}

type jobsReply struct {
	Jobs []service.Job `json:"jobs"`
}

func (c *call) jobs() (jobsReply, error) { return jobsReply{Jobs: c.host.Jobs()}, nil }
