package console

import (
	"slices"

	"github.com/unstitch-dev/unstitch/host"
)

// pageSize is how many rows a list shows. Each asks for one more, to learn whether it goes on.
const pageSize = 30

// paged is a part of a list.
type paged[T any] struct {
	Items []T
	// Next is the value of the parameter that gives the next part, or nil at the end.
	Next any
}

func pageOf[T any](items []T, size int, cursor func(T) any) paged[T] {
	if len(items) <= size {
		return paged[T]{Items: items}
	}
	return paged[T]{Items: items[:size], Next: cursor(items[size-1])}
}

// concernsPage holds the concerns of some processes, by what the operator must do.
type concernsPage struct {
	paged[host.Concern]
	Approvals, Held, Open, Stuck, Failed []host.Concern
}

func (v *visit) concerns() error {
	concerns, err := v.host.Concerns(v.ctx, v.r.Form.Get("after"), pageSize+1)
	if err != nil {
		return err
	}
	body := concernsPage{paged: pageOf(concerns, pageSize, func(c host.Concern) any { return c.Status.Name })}
	for _, c := range body.Items {
		addIf := func(list *[]host.Concern, concerned bool) {
			if concerned {
				*list = append(*list, c)
			}
		}
		addIf(&body.Approvals, c.Status.Approval != nil)
		addIf(&body.Held, len(c.Held) > 0)
		addIf(&body.Open, len(c.Open) > 0)
		addIf(&body.Stuck, c.Stuck)
		addIf(&body.Failed, len(c.Failed) > 0)
	}
	slices.SortFunc(body.Approvals, func(a, b host.Concern) int { return a.Status.Approval.Deadline.Compare(b.Status.Approval.Deadline) })
	slices.SortFunc(body.Held, func(a, b host.Concern) int { return a.Held[0].Due.Compare(b.Held[0].Due) })
	v.show(page{Template: "concerns", Title: "Needs me", Body: body})
	return nil
}

func (v *visit) agents() error {
	all, err := v.host.Processes(v.ctx)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(s host.Status) bool { return s.Name <= v.r.Form.Get("after") })
	v.show(page{Template: "agents", Title: "Agents", Body: pageOf(all, pageSize, func(s host.Status) any { return s.Name })})
	return nil
}

func (v *visit) effects() error {
	before, err := v.number("before")
	if err != nil {
		return err
	}
	effects, err := v.host.Effects(v.ctx, v.name, host.EffectQuery{Status: v.r.Form.Get("status"), Before: before, Limit: pageSize + 1})
	if err != nil {
		return err
	}
	slices.Reverse(effects)
	return v.showProcess(page{Template: "effects", Title: "Effects", Body: pageOf(effects, pageSize, func(e host.Effect) any { return e.Seq })})
}
