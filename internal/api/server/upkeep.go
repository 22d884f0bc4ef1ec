package server

import (
	"slices"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (c *call) usage() (api.UsageReply, error) {
	days, err := c.host.Usage(c.ctx, c.name, int(c.number("days")))
	return api.UsageReply{Days: days}, err
}

func (c *call) jobs() (api.JobsReply, error) {
	return api.JobsReply{Jobs: slices.DeleteFunc(c.host.Jobs(), func(job service.Job) bool { return !c.token.Covers(job.Name) })}, nil
}
