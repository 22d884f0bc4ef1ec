package console

import (
	"cmp"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// pageSize is how many rows a list shows. Each asks for one more, to learn whether it goes on.
const pageSize = 30

// paged is a part of a list.
type paged[T any] struct {
	Items []T
	// Next is the value of the parameter that gives the next part, or nil at the end.
	Next any
}

// pageOf keeps items with the same cursor together, since the next part begins after it.
func pageOf[T any](items []T, size int, cursor func(T) any) paged[T] {
	if len(items) <= size {
		return paged[T]{Items: items}
	}
	next := cursor(items[size-1])
	for size < len(items) && cursor(items[size]) == next {
		size++
	}
	return paged[T]{Items: items[:size], Next: next}
}

// previewSize is how many concerns of each kind the first page shows.
const previewSize = 5

// concernList is one kind of concern.
type concernList struct {
	Kind, Title, About string
	// Total is how many there are, such as "6" or "over 30". Later pages do not have it.
	Total string
	paged[service.Concern]
}

var concernLists = []concernList{
	{Kind: record.ConcernApprovals, Title: "Waiting for approval"},
	{Kind: record.ConcernStuck, Title: "Stuck"},
	{Kind: record.ConcernHeld, Title: "Held calls", About: "Each is made when its time is up, unless you cancel it."},
	{Kind: record.ConcernEffects, Title: "Effects to settle", About: "Their runs were undone, or their outcome is unknown."},
	{Kind: record.ConcernFailed, Title: "Failed runs", About: "From the last seven days, until they are retried or reverted."},
}

type concernsPage struct {
	// Lists leaves out those that are empty. Next is set when one kind is shown, and goes on.
	Lists []concernList
	// Alarmed holds the agents that have an alarm raised.
	Alarmed []service.Status
	Next    any
}

// concerns shows the start of every kind, or a page of one.
func (v *visit) concerns() error {
	after, err := v.number("after")
	if err != nil {
		return err
	}
	kind, lists, size := v.r.Form.Get("kind"), concernLists, previewSize
	if kind != "" {
		at := slices.IndexFunc(lists, func(list concernList) bool { return list.Kind == kind })
		if at < 0 {
			return fault.New(fault.InvalidField, "there is no kind %.40q", kind).WithHint("Check the page's address.")
		}
		lists, size = lists[at:at+1], pageSize
	}
	agents, err := v.visibleAgents()
	if err != nil {
		return err
	}
	body := concernsPage{Alarmed: slices.DeleteFunc(agents, func(s service.Status) bool { return len(s.Alarms) == 0 })}
	for _, list := range lists {
		found, err := v.host.Concerns(v.ctx, list.Kind, after, pageSize+1, v.session.token.Agents...)
		if err != nil {
			return err
		}
		list.paged = pageOf(found, size, func(c service.Concern) any { return c.Cursor })
		if after == 0 {
			list.Total = totalOf(len(found))
		}
		if len(found) > 0 {
			body.Lists = append(body.Lists, list)
		}
		if kind != "" {
			body.Next = list.Next
		}
	}
	v.show(page{Template: "concerns", Title: "Needs me", Body: body})
	return nil
}

// totalOf words the length of a list of which a page and one more were read.
func totalOf(found int) string {
	if found > pageSize {
		return "over " + number(pageSize)
	}
	return number(found)
}

// agentRow is an agent, with what it and its threads have used lately.
type agentRow struct {
	service.Status
	Used service.DayUsage
}

func (v *visit) agents() error {
	all, err := v.visibleAgents()
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(s service.Status) bool { return s.Name <= v.r.Form.Get("after") })
	shown := pageOf(all, pageSize, func(s service.Status) any { return s.Name })
	body := paged[agentRow]{Next: shown.Next}
	for _, status := range shown.Items {
		days, err := v.host.Usage(v.ctx, status.Name, chartDays)
		if err != nil {
			return err
		}
		body.Items = append(body.Items, agentRow{status, sum(days)})
	}
	v.show(page{Template: "agents", Title: "Agents", Body: body})
	return nil
}

// effects shows a thread's ledger, or that of an agent and all its threads.
func (v *visit) effects() error {
	before, err := v.number("before")
	if err != nil {
		return err
	}
	q := service.EffectQuery{Status: v.r.Form.Get("status"), AllThreads: !record.IsThread(v.name), Before: before, Limit: pageSize + 1}
	effects, err := v.host.Effects(v.ctx, v.name, q)
	if err != nil {
		return err
	}
	slices.Reverse(effects)
	body := pageOf(effects, pageSize, func(e journal.Effect) any { return cmp.Or(e.Cursor, e.Seq) })
	return v.showProcess(page{Template: "effects", Title: "Effects", Body: body})
}

func (v *visit) visibleAgents() ([]service.Status, error) {
	all, err := v.host.Processes(v.ctx)
	return slices.DeleteFunc(all, func(s service.Status) bool { return !v.session.token.Covers(s.Name) }), err
}
