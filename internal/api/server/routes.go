package server

import (
	"net/http"
	"strings"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// route is one row of the API. The server, and the test that writes openapi.json,
// both read it.
type route struct {
	method, path, summary string
	query                 params
	// body is a value of the request's type, or nil for none.
	body any
	// replies holds, by status, a value of each type that a success can have.
	replies map[int][]any
	// public needs no token. dryRun leaves it to serve to refuse a read-only one.
	public, dryRun bool
	// agentOnly has no twin under a thread's path.
	agentOnly bool
	// anyScope is for a route outside a process that a token for some agents may use. One under a
	// process may be used for those agents, unless it is hostWide.
	anyScope, hostWide bool
	// role may use the route, beside those that may by its method.
	role api.Role
	// serve returns the reply, or nil if it has written one itself.
	serve func(*call) (any, error)
}

// media is the content type of a body that is not one of our JSON types.
type media string

const jsonLines media = api.JSONLines

const process = api.Prefix + "/processes/{name}"

func get[Reply any](path, summary string, query params, serve func(*call) (Reply, error)) route {
	return route{
		method: http.MethodGet, path: path, summary: summary, query: query,
		replies: map[int][]any{http.StatusOK: {*new(Reply)}},
		serve:   func(c *call) (any, error) { return serve(c) },
	}
}

func send[Body, Reply any](method, path, summary string, serve func(*call, Body) (Reply, error)) route {
	return route{
		method: method, path: path, summary: summary, body: *new(Body),
		replies: map[int][]any{http.StatusOK: {*new(Reply)}},
		serve: func(c *call) (any, error) {
			var body Body
			if err := c.decode(&body); err != nil {
				return nil, err
			}
			return serve(c, body)
		},
	}
}

func post[Body, Reply any](path, summary string, serve func(*call, Body) (Reply, error)) route {
	return send(http.MethodPost, path, summary, serve)
}

func stream(path, summary string, content media, serve func(*call) (any, error)) route {
	return get(path, summary, nil, serve).replying(map[int][]any{http.StatusOK: {content}})
}

func operation(name, summary string) route {
	return route{
		method: http.MethodPost, path: process + "/" + name, summary: summary, body: wire.Request{}, dryRun: true,
		replies: map[int][]any{http.StatusOK: {journal.Result{}, api.PlanReply{}}},
		serve:   func(c *call) (any, error) { return c.operate(name) },
	}
}

func (rt route) replying(replies map[int][]any) route {
	rt.replies = replies
	return rt
}

func (rt route) withoutToken() route {
	rt.public = true
	return rt
}

func (rt route) alsoFor(role api.Role) route {
	rt.role = role
	return rt
}

func (rt route) inAnyScope() route {
	rt.anyScope = true
	return rt
}

func (rt route) forWholeHost() route {
	rt.hostWide = true
	return rt
}

func (rt route) forAgents() route {
	rt.agentOnly = true
	return rt
}

// paths returns where a route is served: a process's routes are also each thread's.
func (rt route) paths() []string {
	rest, ofProcess := strings.CutPrefix(rt.path, process)
	if !ofProcess || rt.agentOnly {
		return []string{rt.path}
	}
	return []string{rt.path, process + "/threads/{key}" + rest}
}

func (rt route) withDryRun() route {
	rt.dryRun = true
	return rt
}

var routes = []route{
	get("/health", "Report that the server answers", nil, (*call).health).withoutToken(),
	get("/ready", "Report whether an event could be stored and run", nil, (*call).probe).withoutToken(),
	stream("/metrics", "Give Prometheus metrics", "text/plain", (*call).metrics),
	get(api.Prefix+"/health", "Report that the server answers", nil, (*call).health).withoutToken(),
	get(api.Prefix+"/ready", "Report whether an event could be stored and run, and why not", nil, (*call).ready).inAnyScope(),
	stream(api.Prefix+"/metrics", "Give Prometheus metrics", "text/plain", (*call).metrics),
	stream(api.Prefix+"/openapi.json", "Give this description", "application/json", (*call).openAPI).inAnyScope(),
	post(api.Prefix+"/console/links", "Give a link that signs one browser in to the console, with this token's rights", (*call).consoleLink).inAnyScope().withDryRun(),
	post(api.Prefix+"/shutdown", "End the host, and leave its processes durable", (*call).shutdown).
		replying(map[int][]any{http.StatusAccepted: {api.StatusReply{}}}),

	get(api.Prefix+"/processes", "List the processes", nil, (*call).processes).inAnyScope(),
	post(api.Prefix+"/processes", "Deploy a manifest, from the host's disk or from its text", (*call).deploy),
	get(process, "Give a process's status", nil, (*call).describe),
	{
		method: http.MethodDelete, path: process, summary: "Erase a thread, or an agent with its threads",
		query: params{"force": boolean, "actor": text}, replies: map[int][]any{http.StatusOK: {service.Deleted{}}}, serve: (*call).erase,
	},
	get(process+"/threads", "List the threads, the most recent first", params{"limit": number, "before": number, "awaiting_approval": boolean, "stuck": boolean}, (*call).threads).forAgents(),
	get(process+"/deployments", "List the versions of the manifest", params{"diff": number}, (*call).deployments),
	post(process+"/rollback", "Return to an earlier deployment", (*call).rollback).forAgents(),
	post(process+"/start", "Start a stopped process again, or make a thread", (*call).start),
	post(process+"/stop", "Stop a process", control((*host.Host).Stop)),
	post(process+"/suspend", "Keep runs from starting", control((*host.Host).Suspend)),
	post(process+"/resume", "Lift a suspension", control((*host.Host).Resume)),

	post(process+"/messages", "Send a message", (*call).message).alsoFor(api.Sender).
		replying(map[int][]any{http.StatusOK: {journal.Run{}, eventStream}, http.StatusAccepted: {api.EventReply{}}}),
	get(process+"/events/{id}", "Wait for the run that takes an event to end", nil, (*call).wait).alsoFor(api.Sender),
	get(process+"/queue", "List the events that wait", params{"limit": number}, (*call).queue),
	post(process+"/queue/{id}/drop", "Take an event out of the queue", (*call).drop),
	post(process+"/retry", "Queue the event of a failed run again", (*call).retry),
	post(process+"/register", "Make an agent for a program that takes its own turns, or update its tools", (*call).register).forAgents(),
	post(process+"/turns", "Begin a program's turn, and learn which earlier ones to leave out of its prompt", (*call).beginTurn),
	post(process+"/turns/{n}/renew", "Keep a turn open", inTurn((*call).renewTurn)),
	post(process+"/turns/{n}/calls", "Journal a call before it runs, and learn whether it may", inTurn((*call).beginCall)),
	post(process+"/turns/{n}/calls/{id}", "Report how a call ended", inTurn((*call).endCall)),
	post(process+"/turns/{n}/end", "End a turn", inTurn((*call).endTurn)),
	post(process+"/work", "Wait a few seconds for reverses, reads and held calls to run", (*call).takeWork).forAgents(),
	post(process+"/work/{id}/answer", "Report how such work ended", (*call).answerWork).forAgents(),

	get(process+"/tools", "List the tools on offer", nil, (*call).tools),
	post(process+"/call", "Run one tool with no model", (*call).callTool).
		replying(map[int][]any{http.StatusOK: {journal.Run{}}, http.StatusAccepted: {api.EventReply{}}}),

	get(process+"/context", "Give the state", params{"at": text}, (*call).state),
	send(http.MethodPatch, process+"/context", "Set and delete keys, all or none", (*call).setState),
	get(process+"/conversation", "List the live messages", params{"at": text, "limit": number}, (*call).conversation).alsoFor(api.Sender),
	get(process+"/journal", "List the newest entries", params{"limit": number, "type": text, "before": number, "after": number}, (*call).journal),
	get(process+"/stream", "Follow the entries, and the model's text, as server-sent events", params{"after": number, "status": boolean}, (*call).follow).
		replying(map[int][]any{http.StatusOK: {eventStream}}),
	get(process+"/runs", "List the newest runs", params{"tool": text, "limit": number, "before": number, "threads": text}, (*call).runs),
	get(process+"/runs/{n}", "Give a run with its steps, changes, effects and tokens", params{"diff": boolean, "path": texts, "after": number, "before": number}, (*call).runDetail),
	get(process+"/search", "Find messages, tool calls and results", params{"text": text, "include_undone": boolean, "limit": number, "threads": text, "before": number}, (*call).search),
	get(process+"/usage", "Count runs, rewinds and tokens by day", params{"days": number}, (*call).usage),
	get(process+"/blame", "Give the last live write of a key or a path", params{"subject": text}, (*call).blame),

	get(process+"/rewind/plan", "Plan a rewind", params{"target_entry_id": text, "mode": text, "diff": boolean}, (*call).plan),
	operation(wire.Rewind, "Go back to just before a target"),
	operation(wire.Revert, "Take out runs or rewinds, and keep what came after them"),
	operation(wire.Undo, "Revert the last turns"),
	operation(wire.Redo, "Revert the latest operation"),

	get(process+"/effects", "List the newest effects",
		params{"status": text, "tool": text, "since": instant, "until": instant, "before": number, "limit": number, "threads": text}, (*call).effects),
	post(process+"/effects/compensate", "Reverse some effects, or all that are marked", (*call).compensateAll).withDryRun().
		replying(map[int][]any{http.StatusOK: {api.EffectsReply{}, service.CompensationPlan{}}}),
	post(process+"/effects/resolve", "Record that some effects were settled by other means", (*call).resolveAll),
	post(process+"/effects/{id}/compensate", "Reverse an effect", settle(compensateByID)),
	post(process+"/effects/{id}/resolve", "Record that an effect was settled by other means", settle((*host.Host).Resolve)),
	post(process+"/effects/{id}/release", "Make a held call now", settle((*host.Host).Release)).alsoFor(api.Approver),
	post(process+"/effects/{id}/cancel", "Drop a held call", settle((*host.Host).Cancel)).alsoFor(api.Approver),
	post(process+"/effects/{id}/allow", "Let a tool be called again for the once_per value of an effect", settle((*host.Host).Allow)),
	post(process+"/approvals/{id}/approve", "Let the call that waits go ahead", decide((*host.Host).Approve, "approved")).alsoFor(api.Approver),
	post(process+"/approvals/{id}/deny", "Refuse the call that waits", decide((*host.Host).Deny, "denied")).alsoFor(api.Approver),

	post(process+"/alarms/{tool}/clear", "Let a tool whose alarm is raised run unasked again", (*call).clearAlarm),
	get(api.Prefix+"/jobs", "List the long jobs that this host is doing", nil, (*call).jobs).inAnyScope(),
	post(process+"/fork", "Start a new process from a copy of the view", (*call).fork).forWholeHost(),
	post(process+"/prune", "Archive old history, and let go of it", (*call).prune).withDryRun(),
	get(process+"/verify", "Check a process's history", nil, (*call).verify),
	stream(process+"/export", "Give a process whole", jsonLines, (*call).export),
	{
		method: http.MethodPost, path: api.Prefix + "/import", summary: "Create a process from an export", query: params{"name": text},
		body: jsonLines, replies: map[int][]any{http.StatusOK: {service.Status{}}}, serve: (*call).importProcess,
	},
}
