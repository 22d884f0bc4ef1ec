package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

const eventStream media = "text/event-stream"

const (
	// keepAlive is the time between the comments that keep a proxy from closing a stream.
	keepAlive = 15 * time.Second
	// writePatience is how long a caller may leave an event unread.
	writePatience = time.Minute
)

func (c *call) follow() (any, error) {
	after, err := c.resumeAfter()
	if err != nil {
		return nil, err
	}
	// An unknown process gets a status code, which is too late once the stream has begun.
	status, err := c.host.Status(c.ctx, c.name)
	if err != nil {
		return nil, err
	}
	return c.sendEvents(func(ctx context.Context, out *eventWriter) error {
		ctx, cancel := UntilClosed(ctx, c.Closing)
		defer cancel()
		follower := service.Follower{
			After:   min(after, status.LastSeq),
			OnEntry: func(e journal.Entry) error { return out.send(api.EntryEvent, e.Seq, e) },
			OnDelta: out.sendDelta,
		}
		if c.flag("status") {
			follower.OnStatus = func(s service.Status) error { return out.send(api.StatusEvent, 0, s) }
		}
		return c.host.Follow(ctx, c.name, follower)
	})
}

// resumeAfter prefers the header, since a browser reconnects to the URL that it began with.
func (c *call) resumeAfter() (int64, error) {
	id := c.r.Header.Get("Last-Event-ID")
	if id == "" {
		return c.number("after"), nil
	}
	seq, err := strconv.ParseInt(id, 10, 64)
	if err != nil || seq < 0 {
		return 0, fault.New(fault.InvalidField, "Last-Event-ID must be %s, not %.40q", number, id).
			WithHint("Give the id of the last entry event, which is its seq.")
	}
	return seq, nil
}

// streamRun answers with the text of an event's run, and then with the run.
func (c *call) streamRun(eventID string) (any, error) {
	return c.sendEvents(func(ctx context.Context, out *eventWriter) error {
		run, err := c.host.Stream(ctx, c.name, eventID, out.sendDelta)
		if err != nil {
			return err
		}
		return out.send(api.ResultEvent, 0, run)
	})
}

// sendEvents answers with the events that produce sends. Its error is the last event,
// unless the caller has left or the server is closing.
func (c *call) sendEvents(produce func(context.Context, *eventWriter) error) (any, error) {
	c.w.Header().Set("Content-Type", string(eventStream))
	// Without this, nginx holds events back.
	c.w.Header().Set("X-Accel-Buffering", "no")
	ctx, cancel := context.WithCancel(c.ctx)
	out := &eventWriter{w: c.w, abandon: cancel}
	out.comment()

	var pinging sync.WaitGroup
	defer pinging.Wait()
	defer cancel()
	pinging.Go(func() { out.ping(ctx) })

	err := produce(ctx, out)
	if err != nil && ctx.Err() == nil && !errors.Is(err, context.Canceled) {
		// If this fails too, there is nobody to tell.
		_ = out.send(api.ErrorEvent, 0, api.ErrorReply{Error: *c.explain(err)})
	}
	return nil, nil
}

// eventWriter writes server-sent events. It is safe for concurrent use.
type eventWriter struct {
	mu sync.Mutex
	w  http.ResponseWriter
	// abandon is called when a write fails.
	abandon func()
}

// send writes an event, which has an id unless that is zero.
func (e *eventWriter) send(name string, id int64, value any) error {
	data, err := record.Encode(value)
	if err != nil {
		return err
	}
	head := "event: " + name + "\n"
	if id != 0 {
		head += fmt.Sprintf("id: %d\n", id)
	}
	return e.write(fmt.Sprintf("%sdata: %s\n\n", head, data))
}

func (e *eventWriter) sendDelta(d journal.Delta) error { return e.send(api.DeltaEvent, 0, d) }

// comment writes a line that readers skip. A failure has abandoned the stream already.
func (e *eventWriter) comment() { _ = e.write(":\n\n") }

func (e *eventWriter) ping(ctx context.Context) {
	for {
		select {
		case <-time.After(keepAlive):
			e.comment()
		case <-ctx.Done():
			return
		}
	}
}

func (e *eventWriter) write(text string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	// A writer with no connection has neither a deadline nor a buffer.
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(writePatience))
	_, err := io.WriteString(e.w, text)
	if err == nil {
		err = control.Flush()
	}
	if err != nil && !errors.Is(err, http.ErrNotSupported) {
		e.abandon()
		return err
	}
	return nil
}
