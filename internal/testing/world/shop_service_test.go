package world

import (
	"context"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

// shopManifest has the tools of the stand-in service. Every call carries a value that no other
// has, and so does its reverse, as "of". That tells the test which is which.
const shopManifest = `plugins:
  - wasm: builtin:http
    http: [{url: $SHOP/}]
    tools:
      get: {request: {url: "$SHOP/get?id={{args.id}}"}}
      set:
        request: {url: $SHOP/set, json: {id: "{{args.id}}", value: "{{args.value}}"}}
        before: {tool: get, args: {id: "{{args.id}}"}}
        compensate: {tool: restore, args: {id: "{{args.id}}", value: "{{before.body.value}}", of: "{{args.value}}"}}
      set_later:
        hold: $HOLD
        request: {url: $SHOP/set, json: {id: "{{args.id}}", value: "{{args.value}}"}}
        before: {tool: get, args: {id: "{{args.id}}"}}
        compensate: {tool: restore, args: {id: "{{args.id}}", value: "{{before.body.value}}", of: "{{args.value}}"}}
      restore: {hidden: true, request: {url: $SHOP/restore, json: {id: "{{args.id}}", value: "{{args.value}}", of: "{{args.of}}"}}}
      mail: {hold: $HOLD, request: {url: $SHOP/mail, json: {value: "{{args.value}}"}}}
`

// mood is how the service treats a write.
type mood string

const (
	works   mood = ""
	refuses mood = "refuses"
	// ignores answers that all is well, and changes nothing.
	ignores mood = "ignores"
	// losesAnswer acts and then hangs up, and losesRequest only hangs up.
	losesAnswer  mood = "loses the answer"
	losesRequest mood = "loses the request"
)

// write is a request that changed something.
type write struct {
	Path  string
	ID    string
	Value string
	Of    string
	// Replaced is what the record held until then.
	Replaced string
}

// standIn is a service with records and mail. It takes no idempotency keys.
type standIn struct {
	server *httptest.Server

	mu      sync.Mutex
	records map[string]string
	writes  []write
	// moods holds one for each record.
	moods map[string]mood
	// kill, if set, is called in place of answering the next reverse.
	kill func()
	// life counts the kills and the restarts. A request that was sent before the last one never arrives.
	life int
}

type lifeKey struct{}

func newStandIn(t rig.T, records map[string]string) *standIn {
	s := &standIn{records: maps.Clone(records), moods: map[string]mood{}}
	s.server = httptest.NewUnstartedServer(s)
	s.server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		s.mu.Lock()
		defer s.mu.Unlock()
		return context.WithValue(ctx, lifeKey{}, s.life)
	}
	s.server.Start()
	t.Cleanup(s.server.Close)
	return s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	got := write{Path: r.URL.Path}
	unreadable := r.Method != http.MethodGet && json.NewDecoder(r.Body).Decode(&got) != nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if unreadable || r.Context().Value(lifeKey{}) != s.life {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodGet {
		_ = json.NewEncoder(w).Encode(map[string]string{"value": s.records[r.URL.Query().Get("id")]})
		return
	}
	mood := s.moods[got.ID]
	if mood == works || mood == losesAnswer {
		s.act(got)
	}
	switch {
	case s.kill != nil && got.Of != "":
		s.kill()
		s.kill = nil
		s.life++
		panic(http.ErrAbortHandler)
	case mood == losesAnswer || mood == losesRequest:
		delete(s.moods, got.ID)
		panic(http.ErrAbortHandler)
	case mood == refuses:
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	_, _ = w.Write([]byte("{}"))
}

func (s *standIn) act(got write) {
	if got.ID != "" {
		got.Replaced = s.records[got.ID]
		s.records[got.ID] = got.Value
	}
	s.writes = append(s.writes, got)
}

// change runs fn while no request is served.
func (s *standIn) change(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

// dropConnections ends all that a host has sent, as its death would.
func (s *standIn) dropConnections() {
	s.change(func() { s.life++ })
	s.server.CloseClientConnections()
}

// take returns the records, and the writes since it was last called. The service then works again.
func (s *standIn) take() (records map[string]string, writes []write) {
	s.change(func() {
		records = maps.Clone(s.records)
		writes = s.writes
		s.writes = nil
		s.kill = nil
		clear(s.moods)
	})
	return records, writes
}
