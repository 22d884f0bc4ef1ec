package embedded

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"go.temporal.io/server/common/log/tag"
)

// serverLog passes the server's log to hclog, turned down: the server reports
// as errors much that it retries by itself, above all while it starts and stops.
type serverLog struct {
	out     hclog.Logger
	running atomic.Bool
}

func newServerLog(out hclog.Logger) *serverLog {
	if out == nil {
		out = hclog.NewNullLogger()
	}
	return &serverLog{out: out}
}

// Debug is dropped, since the server calls it several times for each request.
func (l *serverLog) Debug(string, ...tag.Tag) {}

func (l *serverLog) Info(msg string, tags ...tag.Tag)   { l.trace(msg, tags) }
func (l *serverLog) Warn(msg string, tags ...tag.Tag)   { l.trace(msg, tags) }
func (l *serverLog) DPanic(msg string, tags ...tag.Tag) { l.Error(msg, tags...) }

func (l *serverLog) Error(msg string, tags ...tag.Tag) {
	if !l.running.Load() || canceled(tags) {
		l.trace(msg, tags)
		return
	}
	l.out.Warn(msg, pairs(tags)...)
}

// Panic and Fatal must not return: the server's code relies on that.
func (l *serverLog) Panic(msg string, tags ...tag.Tag) {
	panic(fmt.Sprintf("temporal: %s %v", msg, pairs(tags)))
}

func (l *serverLog) Fatal(msg string, tags ...tag.Tag) {
	l.out.Error(msg, pairs(tags)...)
	// The logger may be a null one, and an exit needs its reason.
	fmt.Fprintf(os.Stderr, "error: the Temporal server cannot go on: %s %v\n", msg, pairs(tags))
	os.Exit(1)
}

func (l *serverLog) trace(msg string, tags []tag.Tag) {
	if l.out.IsTrace() {
		l.out.Trace(msg, pairs(tags)...)
	}
}

// canceled reports whether the error is only that a caller hung up.
func canceled(tags []tag.Tag) bool {
	for _, t := range tags {
		if t.Key() == "error" && strings.Contains(fmt.Sprint(t.Value()), context.Canceled.Error()) {
			return true
		}
	}
	return false
}

func pairs(tags []tag.Tag) []any {
	args := make([]any, 0, 2*len(tags))
	for _, t := range tags {
		args = append(args, t.Key(), t.Value())
	}
	return args
}
