package console

import (
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// overviewPage has the charts of a process, and for an agent a page of its threads.
type overviewPage struct {
	paged[service.Status]
	Charts []chart
}

func (v *visit) overview() error {
	p := page{Template: "overview", Title: "Overview"}
	if key := v.r.Form.Get("key"); key != "" {
		thread, err := v.host.Status(v.ctx, record.Within(v.name, key))
		if err == nil {
			return v.redirect(api.ConsolePath(thread.Name))
		}
		p.Notice = v.refusal(err)
	}
	days, err := v.host.Usage(v.ctx, v.name, chartDays)
	if err != nil {
		return err
	}
	body := overviewPage{Charts: chartsOf(days, time.Now())}
	if !record.IsThread(v.name) {
		if body.paged, err = v.threads(); err != nil {
			return err
		}
	}
	p.Body = body
	return v.showProcess(p)
}

func (v *visit) threads() (none paged[service.Status], err error) {
	only := v.r.Form.Get("only")
	q := service.ThreadQuery{AwaitingApproval: only == "approval", Stuck: only == "stuck", Limit: pageSize + 1}
	if only != "" && !q.AwaitingApproval && !q.Stuck {
		return none, fault.New(fault.InvalidField, "only must be approval or stuck, not %.40q", only).WithHint("Check the page's address.")
	}
	if q.Before, err = v.number("before"); err != nil {
		return none, err
	}
	threads, err := v.host.Threads(v.ctx, v.name, q)
	return pageOf(threads, pageSize, func(s service.Status) any { return s.Cursor }), err
}

// deploymentsSize is how many deployments a page shows, each with its diff.
const deploymentsSize = 10

type deployment struct {
	service.Deployment
	Diff fileDiff
	// NoDiff says why there is none.
	NoDiff string
}

func (v *visit) deployments() error {
	if record.IsThread(v.name) {
		return v.redirect(link(record.AgentOf(v.name), "deployments"))
	}
	before, err := v.number("before")
	if err != nil {
		return err
	}
	all, err := v.host.Deployments(v.ctx, v.name)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(d service.Deployment) bool { return before != 0 && d.Number >= before })
	slices.Reverse(all)
	shown := pageOf(all, deploymentsSize, func(d service.Deployment) any { return d.Number })
	body := paged[deployment]{Next: shown.Next}
	for _, d := range shown.Items {
		row := deployment{Deployment: d}
		unified, err := v.host.DiffDeployment(v.ctx, v.name, d.Number)
		switch {
		case err != nil:
			row.NoDiff = "It cannot be compared: " + sentence(v.explain(err).Message)
		case strings.TrimSpace(unified) == "":
			row.NoDiff = "Its settings and plugins are those of the one before."
		default:
			row.Diff = parseDiff("manifest.yaml", unified)
		}
		body.Items = append(body.Items, row)
	}
	return v.showProcess(page{Template: "deployments", Title: "Deployments", Body: body})
}
