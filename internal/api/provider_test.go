package api_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

// useProvider deploys the process again, with a model behind a provider's API.
func (w *world) useProvider(provider, script string) *modeltest.Server {
	model := modeltest.Start(w.t, provider, script)
	options := fmt.Sprintf("base_url: %q, api_key: '${MODEL_KEY}'", model.URL)
	if api := model.Options().API; api != "" {
		options += ", api: " + api
	}
	w.write("shop.agent", fmt.Sprintf("name: shop\nmodel: %s\nmodel_options: {%s}\n", model.Spec, options))
	must(w.Deploy(w.ctx, w.path("shop.agent"), host.StartOptions{}))
	return model
}

// display applies deltas as a client would.
type display struct {
	mu   sync.Mutex
	text string
	// ever holds every delta's text, and attempts counts those that began anew.
	ever     string
	attempts int
}

func (d *display) apply(delta host.Delta) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if delta.Offset == 0 {
		d.text = ""
		d.attempts++
	}
	if delta.Offset != len(d.text) {
		return fmt.Errorf("a delta at %d follows %d bytes", delta.Offset, len(d.text))
	}
	d.text += delta.Text
	d.ever += delta.Text
	return nil
}

func (d *display) shows(text string, attempts int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.text == text && d.attempts == attempts
}

// Either worker may call the model, so one of the two readers is always on the other.
func TestAProvidersTextCrossesWorkers(t *testing.T) {
	const redacted = "The key is [REDACTED], so keep it quiet."
	for _, provider := range modeltest.Providers {
		t.Run(provider, func(t *testing.T) {
			w := newWorldOn(t, testjournal.Postgres(t))
			options := w.options
			options.WorkerOnly, options.DataDir = true, ""
			worker := must(host.Open(w.ctx, options))
			t.Cleanup(func() { w.ok(worker.Close()) })
			model := w.useProvider(provider, "rules: [{reply: 'The key is "+modeltest.Key+", so keep it quiet.'}]")

			var displays [2]display
			var following, ready sync.WaitGroup
			for i, client := range []*api.Client{w.Client, serve(t, worker, server.Config{})} {
				ready.Add(1)
				connected := sync.OnceFunc(ready.Done)
				following.Go(func() {
					defer connected()
					refused(t, client.Follow(w.ctx, "shop", host.Follower{
						After: host.FromNow, OnDelta: displays[i].apply,
						OnStatus: func(s host.Status) error {
							connected()
							if s.Runs > 0 && s.OpenRun == 0 {
								return fault.New(fault.InvalidState, "enough")
							}
							return nil
						},
					}), fault.InvalidState)
				})
			}
			ready.Wait()

			// The first stream breaks off, and the second stays open after its text.
			model.CutStreams(1)
			release := model.HoldStreams()
			posted := w.open("POST", "/messages", `{"text":"hello","stream":true}`, "")
			w.until("the second attempt's text on both workers", func() bool {
				return displays[0].shows(redacted, 2) && displays[1].shows(redacted, 2)
			})
			equal(t, w.status().OpenRun, 1)
			release()

			shown, result := posted.untilResult(t)
			equal(t, shown, redacted)
			holds(t, result, `"response":"`+redacted+`"`)
			following.Wait()
			equal(t, displays[0].ever+displays[1].ever, strings.Repeat(redacted, 4))
		})
	}
}

func TestAServerThatAnswersInOnePieceStillStreams(t *testing.T) {
	long(t)
	w := newWorld(t)
	w.useProvider("openai", "rules: [{reply: All at once.}]").NeverStream()
	shown, _ := w.open("POST", "/messages", `{"text":"hello","stream":true}`, "").untilResult(t)
	equal(t, shown, "All at once.")
}

func TestTheChatSaysThatItWaitsForTheProvider(t *testing.T) {
	long(t)
	w := newWorld(t)
	model := w.useProvider("anthropic", "rules: [{reply: Back again.}]")
	model.StartOutage(modeltest.Overloaded)
	term := w.sit(false)
	term.press("hello\n", "shop waits for its model's provider")
	term.awaitFrom(0, "Overloaded")
	model.EndOutage()
	term.awaitFrom(0, "Back again.\n")
}

func TestAMessageCarriesImagesAndMetadata(t *testing.T) {
	long(t)
	w := newWorld(t)
	model := w.useProvider("anthropic", "rules: [{reply: Seen.}]")
	png := []byte("\x89PNG\r\n\x1a\npixels")
	encoded := base64.StdEncoding.EncodeToString(png)
	w.expect(full, "POST", "~/messages", `{"wait":true,"metadata":{"customer":"c_91"},"images":["`+encoded+`","data:image/png;base64,`+encoded+`"]}`, 200, "Seen.")
	sent := string(model.Bodies()[0])
	equal(t, strings.Count(sent, encoded), 2)
	equal(t, strings.Contains(sent, "c_91"), false)
	w.expect(full, "GET", "~/journal?type=trigger_event", "", 200, `"metadata":{"customer":"c_91"}`)

	for body, want := range map[string]string{
		`{"images":["https://example.com/a.png"]}`: "fetches no URL",
		`{"images":["data:image/png,raw"]}`:        "not base64",
		`{"images":["aGVsbG8="]}`:                  "PNG, JPEG",
		`{"images":[{"data":""}]}`:                 "images",
		`{"text":"hi","metadata":[1]}`:             "not a JSON object",
	} {
		w.expect(full, "POST", "~/messages", body, 422, want)
	}

	must(w.Suspend(w.ctx, "shop", host.ControlOptions{}))
	large := append(bytes.Clone(png), make([]byte, 4<<20-len(png))...)
	must(w.Send(w.ctx, "shop", "", "", host.Attachment{Images: [][]byte{large, large, large}, Metadata: json.RawMessage(`{"a":1}`)}))
	_, err := w.Send(w.ctx, "shop", "", "", host.Attachment{Images: [][]byte{large, large, large, png}})
	refused(t, err, fault.TooLarge)
}
