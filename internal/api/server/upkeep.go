package server

import "github.com/unstitch-dev/unstitch/internal/api"

func (c *call) usage() (api.UsageReply, error) {
	days, err := c.host.Usage(c.ctx, c.name, int(c.number("days")))
	return api.UsageReply{Days: days}, err
}

func (c *call) jobs() (api.JobsReply, error) { return api.JobsReply{Jobs: c.host.Jobs()}, nil }
