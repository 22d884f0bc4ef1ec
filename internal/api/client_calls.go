package api

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Health reports whether the host answers. It needs no token.
func (c *Client) Health(ctx context.Context) error {
	reply, err := fetch[StatusReply](ctx, c, "/health")
	if err == nil && reply.Status != "ok" {
		return c.stranger("with no status")
	}
	return err
}

// Ready is [host.Host.Ready].
func (c *Client) Ready(ctx context.Context) error {
	_, err := fetch[StatusReply](ctx, c, "/ready")
	return err
}

// Shutdown asks the host to end, and does not wait for that.
func (c *Client) Shutdown(ctx context.Context) error {
	_, err := submit[StatusReply](ctx, c, http.MethodPost, "/shutdown", struct{}{})
	return err
}

// Processes is [host.Host.Processes].
func (c *Client) Processes(ctx context.Context) ([]service.Status, error) {
	reply, err := fetch[ProcessesReply](ctx, c, "/processes")
	return reply.Processes, err
}

// Status is [host.Host.Status].
func (c *Client) Status(ctx context.Context, name string) (service.Status, error) {
	return fetch[service.Status](ctx, c, of(name))
}

// fromHere makes relative paths absolute, since the host has another working directory.
func fromHere(paths ...*string) (err error) {
	for _, path := range paths {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

// Deploy is [host.Host.Deploy]. The manifest is read on the host's disk.
func (c *Client) Deploy(ctx context.Context, path string, opts service.StartOptions) (service.Deployed, error) {
	if err := fromHere(&path); err != nil {
		return service.Deployed{}, err
	}
	return submit[service.Deployed](ctx, c, http.MethodPost, "/processes", DeployRequest{Path: path, Fresh: opts.Fresh, Actor: opts.Actor})
}

// Start is [host.Host.Start].
func (c *Client) Start(ctx context.Context, name string, opts service.StartOptions) (service.Status, error) {
	return submit[service.Status](ctx, c, http.MethodPost, of(name, "start"), opts)
}

// Stop is [host.Host.Stop].
func (c *Client) Stop(ctx context.Context, name string, opts service.ControlOptions) (service.Status, error) {
	return submit[service.Status](ctx, c, http.MethodPost, of(name, "stop"), opts)
}

// Suspend is [host.Host.Suspend].
func (c *Client) Suspend(ctx context.Context, name string, opts service.ControlOptions) (service.Status, error) {
	return submit[service.Status](ctx, c, http.MethodPost, of(name, "suspend"), opts)
}

// Resume is [host.Host.Resume].
func (c *Client) Resume(ctx context.Context, name string, opts service.ControlOptions) (service.Status, error) {
	return submit[service.Status](ctx, c, http.MethodPost, of(name, "resume"), opts)
}

// Send is [host.Host.Send].
func (c *Client) Send(ctx context.Context, name, text, eventID string, attachments ...service.Attachment) (string, error) {
	in := service.Combine(attachments)
	body := MessageRequest{Text: text, EventID: eventID, Metadata: in.Metadata}
	for _, image := range in.Images {
		body.Images = append(body.Images, base64.StdEncoding.EncodeToString(image))
	}
	reply, err := submit[EventReply](ctx, c, http.MethodPost, of(name, "messages"), body)
	return reply.EventID, err
}

// Ask is [host.Host.Ask].
func (c *Client) Ask(ctx context.Context, name, text string) (journal.Run, error) {
	return submit[journal.Run](ctx, c, http.MethodPost, of(name, "messages"), MessageRequest{Text: text, Wait: true})
}

// Wait is [host.Host.Wait].
func (c *Client) Wait(ctx context.Context, name, eventID string) (journal.Run, error) {
	return fetch[journal.Run](ctx, c, of(name, "events", eventID))
}

// Queue is [host.Host.Queue].
func (c *Client) Queue(ctx context.Context, name string, limit int) ([]service.Queued, error) {
	reply, err := fetch[QueueReply](ctx, c, query{}.limit(limit).on(of(name, "queue")))
	return reply.Events, err
}

// Drop is [host.Host.Drop].
func (c *Client) Drop(ctx context.Context, name, eventID, actor string) error {
	_, err := submit[EventReply](ctx, c, http.MethodPost, of(name, "queue", eventID, "drop"), DropRequest{Actor: actor})
	return err
}

// Retry is [host.Host.Retry].
func (c *Client) Retry(ctx context.Context, name, target, actor string) (string, error) {
	reply, err := submit[EventReply](ctx, c, http.MethodPost, of(name, "retry"), RetryRequest{Target: target, Actor: actor})
	return reply.EventID, err
}

// Tools is [host.Host.Tools].
func (c *Client) Tools(ctx context.Context, name string) ([]service.Tool, error) {
	reply, err := fetch[ToolsReply](ctx, c, of(name, "tools"))
	return reply.Tools, err
}

// Call is [host.Host.Call].
func (c *Client) Call(ctx context.Context, name, tool string, args json.RawMessage) (journal.Run, error) {
	return submit[journal.Run](ctx, c, http.MethodPost, of(name, "call"), CallRequest{Tool: tool, Args: args})
}

// PostCall is [host.Host.PostCall].
func (c *Client) PostCall(ctx context.Context, name, tool string, args json.RawMessage) (string, error) {
	reply, err := submit[EventReply](ctx, c, http.MethodPost, of(name, "call"), CallRequest{Tool: tool, Args: args, Wait: new(false)})
	return reply.EventID, err
}

// State is [host.Host.State].
func (c *Client) State(ctx context.Context, name, at string) (service.State, error) {
	return fetch[service.State](ctx, c, query{}.text("at", at).on(of(name, "context")))
}

// SetState is [host.Host.SetState].
func (c *Client) SetState(ctx context.Context, name string, values map[string]json.RawMessage, actor string) ([]string, error) {
	if len(values) == 0 {
		_, err := c.Status(ctx, name)
		return []string{}, err
	}
	body := ContextRequest{State: map[string]json.RawMessage{}, Actor: actor}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key] == nil {
			body.Delete = append(body.Delete, key)
		} else {
			body.State[key] = values[key]
		}
	}
	reply, err := submit[UpdatedReply](ctx, c, http.MethodPatch, of(name, "context"), body)
	return reply.Keys, err
}

// Conversation is [host.Host.Conversation].
func (c *Client) Conversation(ctx context.Context, name, at string, limit int) ([]journal.Message, error) {
	reply, err := fetch[MessagesReply](ctx, c, query{}.text("at", at).limit(limit).on(of(name, "conversation")))
	return reply.Messages, err
}

// Journal is [host.Host.Journal].
func (c *Client) Journal(ctx context.Context, name string, q service.JournalQuery) ([]journal.Entry, error) {
	bounds := query{}.text("type", q.Type).number("after", q.After).number("before", q.Before).limit(q.Limit)
	reply, err := fetch[EntriesReply](ctx, c, bounds.on(of(name, "journal")))
	return reply.Entries, err
}

// Runs is [host.Host.Runs].
func (c *Client) Runs(ctx context.Context, name string, q service.RunsQuery) ([]journal.Run, error) {
	reply, err := fetch[RunsReply](ctx, c, query{}.text("tool", q.Tool).number("before", q.Before).limit(q.Limit).across(q.AllThreads, q.Before).on(of(name, "runs")))
	return reply.Runs, err
}

// Search is [host.Host.Search].
func (c *Client) Search(ctx context.Context, name string, q service.SearchQuery) ([]service.Match, error) {
	words := query{}.text("text", q.Text).limit(q.Limit).number("before", q.Before).across(q.AllThreads, q.Before)
	if q.IncludeUndone {
		words.text("include_undone", "true")
	}
	reply, err := fetch[MatchesReply](ctx, c, words.on(of(name, "search")))
	return reply.Matches, err
}

// Blame is [host.Host.Blame].
func (c *Client) Blame(ctx context.Context, name, keyOrPath string) (service.Blame, error) {
	return fetch[service.Blame](ctx, c, query{}.text("subject", keyOrPath).on(of(name, "blame")))
}

// Plan is [host.Host.Plan], for the operation that the request names.
func (c *Client) Plan(ctx context.Context, name string, req wire.Request) (journal.Plan, error) {
	req.DryRun = true
	reply, err := operate[PlanReply](ctx, c, name, req)
	return reply.Plan, err
}

// Apply is [host.Host.Apply], for the operation that the request names.
func (c *Client) Apply(ctx context.Context, name string, req wire.Request) (journal.Result, error) {
	if req.DryRun {
		return journal.Result{}, fault.New(fault.InvalidField, "a dry run cannot be applied").WithHint("Ask for its plan instead.")
	}
	return operate[journal.Result](ctx, c, name, req)
}

func operate[Reply any](ctx context.Context, c *Client, name string, req wire.Request) (Reply, error) {
	if !slices.Contains([]string{wire.Rewind, wire.Revert, wire.Undo, wire.Redo}, req.Operation) {
		return *new(Reply), fault.New(fault.InvalidField, "there is no operation %.40q", req.Operation).WithHint("Use rewind, revert, undo or redo.")
	}
	return submit[Reply](ctx, c, http.MethodPost, of(name, req.Operation), req)
}

// Fork is [host.Host.Fork]. Its paths are on the host's disk.
func (c *Client) Fork(ctx context.Context, name string, opts service.ForkOptions) (service.Status, error) {
	if err := fromHere(&opts.Manifest, &opts.Workspace); err != nil {
		return service.Status{}, err
	}
	return submit[service.Status](ctx, c, http.MethodPost, of(name, "fork"), opts)
}

// Prune is [host.Host.Prune].
func (c *Client) Prune(ctx context.Context, name string, opts service.PruneOptions) (service.Pruned, error) {
	body := PruneRequest{OlderThan: opts.OlderThan.String(), KeepRuns: opts.KeepRuns, DryRun: opts.DryRun}
	return submit[service.Pruned](ctx, c, http.MethodPost, of(name, "prune"), body)
}

// Verify is [host.Host.Verify].
func (c *Client) Verify(ctx context.Context, name string) (journal.Report, error) {
	return fetch[journal.Report](ctx, c, of(name, "verify"))
}

// Export is [host.Host.Export].
func (c *Client) Export(ctx context.Context, name string, w io.Writer) error {
	return c.do(ctx, http.MethodGet, of(name, "export"), "", nil, func(r io.Reader) error {
		_, err := io.Copy(w, r)
		return err
	})
}

// Import is [host.Host.Import]. It does not close r.
func (c *Client) Import(ctx context.Context, r io.Reader, name string) (service.Status, error) {
	return exchange[service.Status](ctx, c, http.MethodPost, query{}.text("name", name).on("/import"), JSONLines, io.NopCloser(r))
}
