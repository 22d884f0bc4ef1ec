package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"
)

// answerReader reads one API's answer, in whichever form the server chose.
type answerReader interface {
	// whole reads an answer that came in one piece.
	whole(body []byte) (answer, error)
	// add takes a stream's next event.
	add(event []byte) error
	// ended reports whether the events so far hold the reply's end. done is whether the
	// server closed them with [DONE].
	ended(done bool) bool
	// assembled returns the answer that the events make up.
	assembled() (answer, error)
}

// receive reads a response that httpClient has accepted.
func receive(resp *http.Response, reader answerReader, limits *timeouts) (answer, error) {
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") != eventStream {
		body, err := io.ReadAll(resp.Body)
		if err != nil {
			return answer{}, err
		}
		return reader.whole(body)
	}

	// The three APIs frame their events alike. Some servers leave the last one open.
	framed := *resp
	framed.Body = io.NopCloser(io.MultiReader(resp.Body, strings.NewReader("\n\n")))
	events := ssestream.NewDecoder(&framed)
	var characters characterJoiner
	done := false
	for !done && events.Next() {
		event := bytes.TrimSpace(events.Event().Data)
		done = string(event) == "[DONE]"
		if isKeepAlive(event) {
			continue
		}
		limits.stall.Reset()
		if err := addEvent(reader, characters.join(event)); err != nil {
			return answer{}, err
		}
	}
	switch err := events.Err(); {
	case reader.ended(done):
		return reader.assembled()
	case err != nil:
		return answer{}, err
	}
	return answer{}, cutShort()
}

func isKeepAlive(event []byte) bool {
	const longestPing = 64
	if !bytes.HasPrefix(event, []byte("{")) {
		return true
	}
	return len(event) <= longestPing && slices.Contains([]string{"ping", "keepalive"}, field(event, "type"))
}

func addEvent(reader answerReader, event []byte) error {
	switch {
	case !json.Valid(event):
		return cutShort()
	case holdsError(event):
		return lateRefusal(event)
	}
	if err := reader.add(event); err != nil {
		// streamRefused matches this, so the reply is asked for again in one piece.
		return &Error{Message: fmt.Sprintf("cannot read the stream: %v", err)}
	}
	return nil
}

func cutShort() *Error {
	return &Error{Message: "the stream ended before the reply did", Retryable: true}
}

// deltas passes a reply's text on to Request.OnDelta, and remembers how much it has.
type deltas struct {
	onDelta  func(text string)
	sent     strings.Builder
	thinking thinkingFilter
}

// send takes the next piece of the text, as the server wrote it.
func (d *deltas) send(piece string) { d.pass(d.thinking.next(piece)) }

func (d *deltas) pass(text string) {
	if text == "" || d.onDelta == nil {
		return
	}
	d.sent.WriteString(text)
	d.onDelta(text)
}

// finish sends what is missing of the reply's text, which is all of it if none was streamed.
func (d *deltas) finish(text string) {
	if rest, ok := strings.CutPrefix(text, d.sent.String()); ok {
		d.pass(rest)
	}
}
