// Package egress owns the requests that plugins make: which grant covers one,
// whether it is an effect, and how it leaves with the host's secrets. It knows
// nothing of the journal or Temporal.
package egress

// Request is an HTTP request as a plugin wrote it. It holds no secret.
type Request struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    []byte            `json:"body,omitempty"`
}

// Response is a service's answer, bounded and with secrets redacted. Header
// names are lower case.
type Response struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    []byte            `json:"body,omitempty"`
}
