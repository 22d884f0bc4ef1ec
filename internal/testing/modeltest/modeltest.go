// Package modeltest runs loopback servers that speak the providers' APIs. They
// answer from a script, record their prompts, and fail the test on a request that
// the real provider would refuse.
package modeltest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
)

// Key is the API key that the servers require.
const Key = "sk-modeltest-3f9a1c"

// Providers lists what Start takes, for tests that run on each. "openai" speaks Chat
// Completions. "responses" sends a client on from there to the Responses API, as OpenAI does.
var Providers = []string{"openai", "responses", "anthropic"}

// dialect is one provider's wire format.
type dialect struct {
	// provider is the first half of a manifest's model, and api its model_options.api.
	provider, api string
	base, path    string
	key           func(http.Header) string
	// decode refuses what the provider refuses.
	decode func(t *transcript, body []byte) error
	encode func(a answer) object
	// events returns what encode does, as a stream.
	events func(a answer) []object
	// tooLong is the provider's refusal of a prompt that does not fit.
	tooLong func(tokens, limit int64) Response
	// lookback is how many blocks before a cache mark are searched for an entry.
	lookback int
}

// answer is the script's reply to a request.
type answer struct {
	model.Reply
	req model.Request
	// reasoning is set by Server.Reason.
	reasoning bool
}

var dialects = map[string]dialect{"openai": openAI, "responses": responses, "anthropic": anthropic}

// Response is an answer given in place of the script's.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Server is one provider's API.
type Server struct {
	// Spec is the manifest's model, and URL its model_options.base_url.
	Spec, URL string

	t       testing.TB
	dialect dialect
	script  model.Model

	mu      sync.Mutex
	prompts []model.Request
	bodies  []json.RawMessage
	headers []http.Header
	queued  []Response
	cache   map[[sha256.Size]byte]bool
	// These are set by the test.
	outage       *Response
	contextLimit int64
	filtered     string
	reasoning    bool
	streams      streamMode
}

// Start runs a server until the test ends. The script sees the prompt as it was
// sent: neighbouring messages of one role are joined, and the run is not known. The
// situation is taken out of the last message again, and counts as system text.
func Start(t testing.TB, provider, script string) *Server {
	t.Helper()
	d, ok := dialects[provider]
	if !ok {
		t.Fatalf("modeltest: unknown provider %q", provider)
	}
	scripted, err := model.New("scripted:script", manifest.ModelOptions{}, model.Env{Script: []byte(script)})
	if err != nil {
		t.Fatalf("modeltest: %v", err)
	}
	s := &Server{Spec: d.provider + ":test-model", t: t, dialect: d, script: scripted, cache: map[[sha256.Size]byte]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+d.base+d.path, s.answer)
	if d.api == manifest.APIResponses {
		mux.HandleFunc("POST "+openAI.base+openAI.path, sendToResponses)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + d.base
	return s
}

// Options returns the model options that reach the server.
func (s *Server) Options() manifest.ModelOptions {
	return manifest.ModelOptions{BaseURL: s.URL, APIKey: Key, API: s.dialect.api}
}

// Prompts returns every valid request so far, oldest first, whether or not it was answered.
func (s *Server) Prompts() []model.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.prompts)
}

// Bodies returns the same requests as they were sent.
func (s *Server) Bodies() []json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bodies)
}

// Headers returns the headers of the same requests.
func (s *Server) Headers() []http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.headers)
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client hung up.
	}
	if key := s.dialect.key(r.Header); key != Key {
		// OpenAI repeats the key too, which is how one could reach a journal.
		writeError(w, http.StatusUnauthorized, "incorrect API key provided: "+key)
		return
	}
	t, err := s.dialect.read(body)
	if err != nil {
		s.t.Errorf("%s would refuse this request: %v\n%s", s.Spec, err, body)
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	req := t.req
	s.record(req, body, r.Header)
	if response, ok := s.trouble(t); ok {
		response.write(w)
		return
	}

	reply, err := s.script.Complete(r.Context(), req)
	if failure, ok := errors.AsType[*model.Error](err); ok {
		writeFailure(w, failure)
	}
	if err != nil {
		return
	}
	reply.Usage = model.Usage{InputTokens: Tokens(req), OutputTokens: int64(len(reply.Text)/2 + 1), CachedTokens: s.useCache(t)}
	s.send(w, r, body, answer{Reply: reply, req: req, reasoning: s.reasons()})
}

func (s *Server) record(req model.Request, body []byte, header http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prompts, s.bodies = append(s.prompts, req), append(s.bodies, body)
	s.headers = append(s.headers, header.Clone())
}

// read decodes a request under the rules of every provider, and then of this one.
func (d dialect) read(body []byte) (*transcript, error) {
	if err := checkUnicode(string(body)); err != nil {
		return nil, err
	}
	t := &transcript{}
	if err := d.decode(t, body); err != nil {
		return nil, err
	}
	return t, t.end()
}

func (r Response) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	_, _ = io.WriteString(w, r.Body)
}

type object = map[string]any

func writeFailure(w http.ResponseWriter, failure *model.Error) {
	status := http.StatusBadRequest
	if failure.Retryable {
		status = http.StatusTooManyRequests
	}
	if failure.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatFloat(failure.RetryAfter.Seconds(), 'f', -1, 64))
	}
	writeError(w, status, failure.Message)
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, object{"type": "error", "error": object{"type": "api_error", "message": message}})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}
