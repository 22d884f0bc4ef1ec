package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

const addressTools = `name: ` + serverAgent + `
model: scripted:./addresses.yaml
plugins:
  - wasm: builtin:http
    http: [{url: SERVICE/}]
    tools:
      get: {request: {url: "SERVICE/{{args.id}}"}}
      set:
        request: {method: PUT, url: "SERVICE/{{args.id}}", json: {address: "{{args.address}}"}}
        before: {tool: get, args: {id: "{{args.id}}"}}
        compensate: {tool: set, args: {id: "{{args.id}}", address: "{{before.body.address}}"}}
`

const addressModel = `rules:
  - {when: {event: '^(?P<id>customer\d+)'}, call: {tool: set, args: {id: "{{match.id}}", address: wrong}}}
  - {when: {turn: 2}, reply: Done.}
`

// checkedReverses has each thread overwrite a record of a service, and then times one revert of it all.
func (b *bench) checkedReverses() error {
	threads := b.size(1000, 50)
	var records sync.Map
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent, _ := io.ReadAll(r.Body); len(sent) > 0 {
			records.Store(r.URL.Path, string(sent))
		}
		now, _ := records.LoadOrStore(r.URL.Path, `{"address":"home"}`)
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, now)
	}))
	defer service.Close()
	s, err := b.newServer(false, scriptedModel)
	if err != nil {
		return err
	}
	if err := errors.Join(
		s.stop(),
		os.WriteFile(filepath.Join(s.home, "addresses.yaml"), []byte(addressModel), 0o644),
		os.WriteFile(filepath.Join(s.home, "desk.agent"), []byte(strings.ReplaceAll(addressTools, "SERVICE", service.URL)), 0o644),
		s.start(),
	); err != nil {
		return err
	}
	const senders = 10
	err = together(senders, func(first int) (err error) {
		for i := first; i < threads && err == nil; i += senders {
			_, err = s.Ask(s.ctx, serverAgent+"/"+threadKey(i), threadKey(i))
		}
		return err
	})
	if err != nil {
		return err
	}
	holding := func(address string) (n int) {
		for _, record := range records.Range {
			n += strings.Count(record.(string), address)
		}
		return n
	}
	wrong := holding("wrong")
	seconds, err := timed(func() error {
		_, err := s.Apply(s.ctx, serverAgent, wire.Request{Operation: wire.Revert, Threads: "all", Deployment: 2, Compensate: true})
		return err
	})
	if err == nil && (wrong != threads || holding("home") != threads) {
		err = fmt.Errorf("%d records were wrong, and %d are right again", wrong, holding("home"))
	}
	b.results = append(b.results, report.Result{
		Title:  fmt.Sprintf("A revert with checked reverses across %s threads, against a minute", count(threads)),
		Target: report.Target{Bound: 1}, Over: figure("the revert", seconds), Under: figure("the bound", 60),
	})
	return err
}
