package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// streamLife ends a stream before a proxy finds it idle. The browser then opens another,
	// for which its session is checked again.
	streamLife = 45 * time.Second
	// writePatience is how long a browser may leave an event unread.
	writePatience = 15 * time.Second
)

// live tells the script when a process has changed, and gives it the model's text.
func (v *visit) live() error {
	if _, err := v.host.Status(v.ctx, v.name); err != nil {
		return err
	}
	ctx, cancel := server.UntilClosed(v.ctx, v.config.Closing)
	defer cancel()
	ctx, stop := context.WithTimeout(ctx, streamLife)
	defer stop()
	v.w.Header().Set("Content-Type", "text/event-stream")
	// Without this, nginx holds events back.
	v.w.Header().Set("X-Accel-Buffering", "no")
	// However it ends, the browser connects again, and is then told of any error.
	_ = v.host.Follow(ctx, v.name, service.Follower{
		After:    service.FromNow,
		OnStatus: func(s service.Status) error { return v.sendEvent("change", s.LastSeq) },
		OnDelta:  func(d journal.Delta) error { return v.sendEvent("delta", d) },
	})
	return nil
}

func (v *visit) sendEvent(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	control := http.NewResponseController(v.w)
	// A writer with no connection has no deadline.
	_ = control.SetWriteDeadline(time.Now().Add(writePatience))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	if _, err := fmt.Fprintf(v.w, "retry: 500\nevent: %s\ndata: %s\n\n", name, data); err != nil {
		return err
	}
	return control.Flush()
}
