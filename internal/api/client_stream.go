package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/unstitch-dev/unstitch/internal/service"
)

// Follow is [host.Host.Follow]. It does not reconnect: when the host goes away, the
// error is [fault.Unavailable].
func (c *Client) Follow(ctx context.Context, name string, f service.Follower) error {
	q := query{}.number("after", f.After)
	if f.OnStatus != nil {
		q.text("status", "true")
	}
	return c.do(ctx, http.MethodGet, q.on(of(name, "stream")), "", nil, func(body io.Reader) error {
		lines := bufio.NewReader(body)
		for {
			event, data, err := nextEvent(lines)
			if errors.Is(err, io.EOF) {
				return c.unreachable(ctx, errors.New("it ended the stream"))
			}
			if err == nil {
				err = c.dispatch(f, event, data)
			}
			if err != nil {
				return err
			}
		}
	})
}

// nextEvent reads a server-sent event as a host writes it, with its data last and on one line.
func nextEvent(lines *bufio.Reader) (name string, data []byte, err error) {
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return "", nil, err
		}
		field, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": "))
		switch string(field) {
		case "event":
			name = string(value)
		case "data":
			return name, value, nil
		}
	}
}

// dispatch gives an event to the follower, if it is of a kind that followers take.
func (c *Client) dispatch(f service.Follower, event string, data []byte) error {
	switch event {
	case EntryEvent:
		return deliver(c, data, f.OnEntry)
	case DeltaEvent:
		return deliver(c, data, f.OnDelta)
	case StatusEvent:
		return deliver(c, data, f.OnStatus)
	case ErrorEvent:
		return deliver(c, data, func(reply ErrorReply) error { return &reply.Error })
	}
	return nil
}

func deliver[T any](c *Client, data []byte, to func(T) error) error {
	if to == nil {
		return nil
	}
	var value T
	if json.Unmarshal(data, &value) != nil {
		return c.stranger("with an event that is not JSON")
	}
	return to(value)
}
