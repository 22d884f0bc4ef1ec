package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// reconnectPause comes before each attempt to find a host that has gone.
const reconnectPause = 200 * time.Millisecond

// logTail prints a journal as it grows.
type logTail struct {
	logView
	app *app
	// seen is the newest seq that needs no printing.
	seen int64
	// live holds the model's text below the last entry, until the next one.
	live *render.LiveText
	text string
}

// followLogs prints the newest entries and all that come after, until it is interrupted.
func (a *app) followLogs(ctx context.Context, l *link, view logView) error {
	status, err := l.Status(ctx, view.name)
	if err != nil {
		return err
	}
	entries, err := view.newest(ctx, l)
	if err != nil {
		return err
	}
	a.printed = true
	tail := &logTail{logView: view, app: a, seen: status.LastSeq, live: a.out.Live(terminalSize)}
	defer tail.live.Withdraw()
	for _, e := range entries {
		if err := tail.showEntry(e); err != nil {
			return err
		}
	}
	err = tail.follow(ctx, l)
	if ctx.Err() != nil || a.out.Err() != nil {
		return nil
	}
	return err
}

func (t *logTail) follow(ctx context.Context, l *link) error {
	a := t.app
	follower := service.Follower{OnEntry: t.showEntry}
	width, _ := terminalSize()
	if a.showsLiveText() && width > 0 && t.kind == "" {
		follower.OnDelta = t.showDelta
	}
	for {
		follower.After = t.seen
		err := l.Follow(ctx, t.name, follower)
		if !fault.Is(err, fault.Unavailable) || a.url != "" {
			return err
		}
		// The host may have gone, or come back on another port. The journal stays.
		if err := cmp.Or(pause(ctx, reconnectPause), a.close()); err != nil {
			return err
		}
		l, err = a.connectFor(ctx, t.name, false)
		if err != nil {
			return err
		}
	}
}

func (t *logTail) showEntry(e journal.Entry) error {
	t.seen = max(t.seen, e.Seq)
	if t.kind != "" && e.Type != t.kind {
		return nil
	}
	if t.app.json {
		return jsonEncoder().Encode(e)
	}
	t.live.Withdraw()
	t.app.out.Entry(e, t.gist(e))
	return t.app.out.Err()
}

// showDelta shows the end of the text, on a row that can always be erased.
func (t *logTail) showDelta(d journal.Delta) error {
	t.text = t.text[:min(d.Offset, len(t.text))] + d.Text
	width, _ := terminalSize()
	label := render.Run(d.Run) + " writes: "
	// A character can take two columns.
	room := max((width-len(label))/2, 1)
	words := []rune(render.Whole(t.text))
	t.live.Show(label + strings.TrimSpace(string(words[max(len(words)-room, 0):])))
	return t.app.out.Err()
}
