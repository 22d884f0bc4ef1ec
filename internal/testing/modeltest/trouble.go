package modeltest

import (
	"encoding/json"
	"net/http"
	"strings"
)

// Overloaded is how Anthropic answers in an outage.
var Overloaded = Response{Status: 529, Body: `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`}

// Queue answers the next requests with these responses, one each.
func (s *Server) Queue(responses ...Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued = append(s.queued, responses...)
}

// StartOutage answers every request with this response, until EndOutage.
func (s *Server) StartOutage(response Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outage = &response
}

// EndOutage lets the script answer again.
func (s *Server) EndOutage() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outage = nil
}

// LimitContext refuses, in the provider's words, a prompt for which Tokens gives more
// than limit. Zero lifts the limit.
func (s *Server) LimitContext(limit int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contextLimit = limit
}

// Filter refuses a prompt that holds this text, as a content filter does.
func (s *Server) Filter(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filtered = text
}

// Reason makes a Chat Completions server attach reasoning to its replies and a signature
// to its calls, as DeepSeek and Gemini do, and refuse a prompt in which they are missing.
// The other APIs' servers always attach reasoning.
func (s *Server) Reason() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reasoning = true
}

func (s *Server) reasons() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reasoning
}

// trouble returns the response that takes the place of the script's, if any.
func (s *Server) trouble(t *transcript) (Response, bool) {
	req := t.req
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.queued) > 0:
		next := s.queued[0]
		s.queued = s.queued[1:]
		return next, true
	case s.outage != nil:
		return *s.outage, true
	case s.contextLimit > 0 && Tokens(req) > s.contextLimit:
		return s.dialect.tooLong(Tokens(req), s.contextLimit), true
	case s.filtered != "" && strings.Contains(strings.Join(pieces(req), "\n"), s.filtered):
		return badRequest("content_filter", "The prompt was filtered."), true
	case s.reasoning && t.unreasoned > 0:
		return badRequest("", "The `reasoning_content` in the thinking mode must be passed back to the API."), true
	}
	return Response{}, false
}

func badRequest(code, message string) Response {
	body, _ := json.Marshal(object{"type": "error", "error": object{"type": "invalid_request_error", "code": code, "message": message}})
	return Response{Status: http.StatusBadRequest, Body: string(body)}
}
