package sdk

import "fmt"

// GetState decodes a key of the agent's state into the value that into points
// to, and reports whether the key exists. It needs `state: read`.
func GetState(key string, into any) (found bool, err error) {
	text := hostStateGet(key)
	if text == nil {
		return false, nil
	}
	if err := decode(text, into); err != nil {
		return true, fmt.Errorf("the state key %q: %w", key, err)
	}
	return true, nil
}

// SetState stores a value as JSON. It needs `state: write`.
func SetState(key string, value any) error {
	text, err := encode(value)
	if err != nil {
		return fmt.Errorf("the state key %q: %w", key, err)
	}
	hostStateSet(key, text)
	return nil
}

// DeleteState removes a key, if it exists. It needs `state: write`.
func DeleteState(key string) { hostStateDelete(key) }

// StateKeys lists the keys of the agent's state. It needs `state: read`.
func StateKeys() []string { return hostStateKeys() }

// GetVar returns one of the plugin's own variables. They need no grant, the model
// does not see them, and they are rewound with the state.
func GetVar(name string) (value []byte, found bool) {
	value = hostVarGet(name)
	return value, value != nil
}

// SetVar sets one of the plugin's own variables.
func SetVar(name string, value []byte) {
	if value == nil {
		value = []byte{}
	}
	hostVarSet(name, value)
}

// DeleteVar removes one of the plugin's own variables, if it exists.
func DeleteVar(name string) { hostVarSet(name, nil) }

// Config returns a value of the plugin's `config` in the manifest.
func Config(key string) (value string, found bool) {
	text := hostConfig(key)
	return string(text), text != nil
}

// Request is an HTTP request. The host adds the headers of the grant.
type Request struct {
	// Method is GET when empty.
	Method  string            `json:"method,omitempty"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    []byte            `json:"-"`
}

// Response is a service's answer. Header names are lower case.
type Response struct {
	Status  int
	Headers map[string]string
	Body    []byte
}

// JSON decodes the body into the value that into points to.
func (r Response) JSON(into any) error { return decode(r.Body, into) }

// HTTP sends a request that an `http` grant covers. An answer with any status is
// returned; a request that is refused or gets no answer ends the call.
func HTTP(request Request) Response { return hostHTTP(request) }

// HTTPJSON sends a request whose body is a value encoded as JSON.
func HTTPJSON(method, url string, body any) (Response, error) {
	text, err := encode(body)
	if err != nil {
		return Response{}, fmt.Errorf("the request's body: %w", err)
	}
	headers := map[string]string{"content-type": "application/json"}
	return HTTP(Request{Method: method, URL: url, Headers: headers, Body: text}), nil
}

// CompensateWith names the tool of this plugin, and its arguments, that reverse
// the call's latest effect.
func CompensateWith(tool string, args any) error {
	text, err := encode(args)
	if err != nil {
		return fmt.Errorf("the arguments of %s: %w", tool, err)
	}
	hostCompensateWith(tool, text)
	return nil
}

// SendMessage publishes to other agents. The topic must be among the plugin's `topics`.
func SendMessage(topic, text string) { hostMessageSend(topic, text) }

// Level is how much a line of the log matters.
type Level int

// The levels, least important first.
const (
	Debug Level = iota
	Info
	Warn
	Error
)

// Logf writes a line to the host's log.
func Logf(level Level, format string, args ...any) { hostLog(level, fmt.Sprintf(format, args...)) }
