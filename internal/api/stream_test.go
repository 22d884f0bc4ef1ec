package api_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/journal"
)

var errEnough = errors.New("enough")

// events is an open stream.
type events struct{ lines *bufio.Reader }

func (w *world) open(method, path, body, lastEventID string) events {
	w.t.Helper()
	req := must(http.NewRequestWithContext(w.ctx, method, w.url+"/api/v1/processes/shop"+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+full)
	req.Header.Set("Last-Event-ID", lastEventID)
	resp, err := http.DefaultClient.Do(req)
	w.ok(err)
	w.t.Cleanup(func() { _ = resp.Body.Close() })
	equal(w.t, resp.Header.Get("Content-Type"), "text/event-stream")
	return events{bufio.NewReader(resp.Body)}
}

// next returns the lines of the next event, or nothing at the end of the stream.
func (e events) next() string {
	var event string
	for {
		line, err := e.lines.ReadString('\n')
		if err != nil || line == "\n" && event != "" {
			return event
		}
		if line != "\n" && !strings.HasPrefix(line, ":") {
			event += line
		}
	}
}

// untilResult returns the text that the deltas add up to, and the last event.
func (e events) untilResult(t *testing.T) (shown, last string) {
	t.Helper()
	var d display
	for {
		event := e.next()
		data, isDelta := strings.CutPrefix(event, "event: delta\ndata: ")
		if !isDelta {
			holds(t, event, "event: result\n")
			equal(t, e.next(), "")
			return d.text, event
		}
		var delta host.Delta
		if err := errors.Join(json.Unmarshal([]byte(data), &delta), d.apply(delta)); err != nil {
			t.Fatal(err)
		}
	}
}

func tourTheStream(w *world) {
	var seqs []int64
	err := w.Follow(w.ctx, "shop", host.Follower{
		After: 2,
		OnEntry: func(e host.Entry) error {
			seqs = append(seqs, e.Seq)
			return nil
		},
		OnStatus: func(host.Status) error { return errEnough },
	})
	if !errors.Is(err, errEnough) || seqs[0] != 3 || int64(len(seqs)) != w.status().LastSeq-2 {
		w.t.Errorf("followed %v, and ended with %v", seqs, err)
	}
}

func TestAStreamResumesWithNoGap(t *testing.T) {
	w := newWorld(t)
	w.ask("hello")
	holds(t, w.open("GET", "/stream", "", "").next(), "event: entry\nid: 1\ndata: {\"seq\":1,")
	holds(t, w.open("GET", "/stream?after=2", "", "").next(), "id: 3\n")

	head := w.status().LastSeq
	resumed := w.open("GET", "/stream?after=1", "", fmt.Sprint(head-1))
	fromNow := w.open("GET", "/stream?after=999999", "", "")
	w.ask("set a to 1")
	holds(t, fromNow.next(), fmt.Sprintf("id: %d\n", head+1), "set a to 1")
	for seq, last := head, w.status().LastSeq; seq <= last; {
		event := resumed.next()
		if !strings.HasPrefix(event, "event: delta") {
			holds(t, event, fmt.Sprintf("id: %d\n", seq))
			seq++
		}
	}
}

func TestAStreamRefusesBadInputBeforeItBegins(t *testing.T) {
	w := newWorld(t)
	w.expect("", "GET", "~/stream", "", 401, "UNAUTHORIZED")
	w.expect(reader, "GET", "~/stream?after=-1", "", 422, "whole number")
	w.expect(reader, "POST", "~/messages", `{"text":"hi","stream":true}`, 403, "WRITE_DENIED")
	w.expect(full, "POST", "~/messages", `{"stream":true}`, 422)
	refused(t, w.Follow(w.ctx, "nobody", host.Follower{}), fault.ProcessNotFound)

	req := must(http.NewRequestWithContext(w.ctx, http.MethodGet, w.url+"/api/v1/processes/shop/stream", nil))
	req.Header.Set("Authorization", "Bearer "+reader)
	req.Header.Set("Last-Event-ID", "seven")
	resp, err := http.DefaultClient.Do(req)
	w.ok(err)
	defer resp.Body.Close()
	holds(t, string(must(io.ReadAll(resp.Body))), "Last-Event-ID must be a whole number")
}

func TestAStreamedMessageEndsWithItsRun(t *testing.T) {
	w := newWorld(t)
	for text, want := range map[string]string{"hello": "You said: hello", "set a to 1": `Done: {"updated":"a"}`} {
		shown, result := w.open("POST", "/messages", `{"text":"`+text+`","stream":true}`, "").untilResult(t)
		equal(t, shown, want)
		holds(t, result, `"status":"completed"`)
	}

	holds(t, w.open("POST", "/messages", `{"text":"fail","stream":true}`, "").next(), "event: result\n", `"status":"failed"`)

	must(w.Suspend(w.ctx, "shop", host.ControlOptions{}))
	stream := w.open("POST", "/messages", `{"text":"later","stream":true,"event_id":"e1"}`, "")
	w.ok(w.Drop(w.ctx, "shop", "e1", ""))
	holds(t, stream.next(), "event: error\n", "EVENT_NOT_FOUND")
}

func TestTextFromAnotherWorkerReachesEveryReader(t *testing.T) {
	database := testjournal.Postgres(t)
	w := newWorldOn(t, database)
	worker := testjournal.Process{T: t, Name: "shop", Store: testjournal.Open(t, new(must(dsn.Parse(database, ""))))}
	lines, screen := w.sit(false), w.sit(true)
	followed := w.open("GET", "/stream", "", "")
	posted := w.open("POST", "/messages", `{"text":"hang","stream":true,"event_id":"e1"}`, "")
	screen.awaitFrom(0, "1…")
	worker.Read(func(*journal.Tx) {})
	write := func(attempt, text, wantOffset string) {
		t.Helper()
		worker.Store.SendDelta("shop", journal.Delta{Run: 1, EventID: "e1", Attempt: attempt, Text: text})
		event := followed.next()
		for strings.HasPrefix(event, "event: entry") {
			event = followed.next()
		}
		holds(t, event, "event: delta\ndata: ", `"attempt":"`+attempt+`","offset":`+wantOffset)
		equal(t, posted.next(), event)
	}

	write("first", "Wrong \x1b]0;ti", "0")
	lines.awaitFrom(0, "Wrong")
	screen.awaitFrom(0, "Wrong")
	write("first", "tle\astart\n", "12")
	lines.awaitFrom(0, "Wrong start")
	write("second", "Better", "0")
	lines.awaitFrom(0, "Wrong start\n[The text above was cut short, and is not part of the reply.]\nBetter")
	screen.awaitFrom(0, "Better")

	lines.press("/interrupt\n", "The run was interrupted")
	holds(t, posted.next(), "event: result\n", `"status":"failed"`)
}

func TestClosingEndsAStream(t *testing.T) {
	w := newWorld(t)
	closing := make(chan struct{})
	client := serve(t, w.host, server.Config{Closing: closing})
	err := client.Follow(w.ctx, "shop", host.Follower{OnStatus: func(host.Status) error {
		close(closing)
		return nil
	}})
	refused(t, err, fault.Unavailable)
}

func TestADrippedBodyIsCut(t *testing.T) {
	const patience = 300 * time.Millisecond
	w := newWorld(t)
	web := httptest.NewServer(server.NewHandler(w.host, server.Config{Tokens: []api.Token{{Value: full}}, BodyPatience: patience}))
	t.Cleanup(web.Close)
	for _, c := range []struct{ request, token, want string }{
		{"POST /api/v1/processes/shop/messages", "", "401"},
		{"POST /nowhere", full, "404"},
		{"GET /health", "", "200"},
		{"POST /api/v1/processes/shop/messages", full, "did not arrive whole"},
		{"POST /api/v1/import", full, "too slowly"},
	} {
		conn := must(net.Dial("tcp", web.Listener.Addr().String()))
		w.ok(conn.SetDeadline(time.Now().Add(time.Minute)))
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: local\r\nAuthorization: Bearer %s\r\nContent-Length: 100000\r\n\r\n", c.request, c.token)
		go func() {
			for range time.Tick(patience / 10) {
				if _, err := conn.Write([]byte(" ")); err != nil {
					return
				}
			}
		}()
		reply, err := io.ReadAll(conn)
		if cause, ok := errors.AsType[net.Error](err); ok && cause.Timeout() {
			t.Errorf("%s stayed open", c.request)
		}
		holds(t, string(reply), c.want)
		w.ok(conn.Close())
	}

	// The deadline is the body's, and does not end a call that waits.
	ctx, cancel := context.WithTimeout(w.ctx, 5*patience)
	defer cancel()
	_, err := api.NewClient(web.URL, full).Ask(ctx, "shop", "hang")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the wait ended with %v", err)
	}
}
