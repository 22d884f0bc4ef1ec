//go:build !wasip1

package sdk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

// Fake is the host of a plugin that runs natively, in a unit test. It grants
// everything. Set its fields before a call, and read them after.
type Fake struct {
	State  map[string]json.RawMessage
	Vars   map[string][]byte
	Config map[string]string
	// Respond answers HTTP requests. When it is nil, each gets an empty 200.
	Respond func(Request) Response
	// Database answers statements. When it is nil, each gets no rows.
	Database func(name string, statement Statement) Rows

	Requests      []Request
	Compensations []Compensation
	Messages      []Message
	Statements    []Statement
	Logs          []string

	input, output []byte
	failure       string
}

// Compensation is a use of [CompensateWith].
type Compensation struct {
	Tool string
	Args json.RawMessage
}

// Message is a use of [SendMessage].
type Message struct{ Topic, Text string }

var current *Fake

// NewFake serves the package's host calls until the test t ends. There is one
// host at a time, so tests that use it cannot run in parallel.
func NewFake(t interface{ Cleanup(func()) }) *Fake {
	previous := current
	t.Cleanup(func() { current = previous })
	current = &Fake{State: map[string]json.RawMessage{}, Vars: map[string][]byte{}, Config: map[string]string{}}
	return current
}

// Call runs a tool with JSON arguments and returns its output. As on a real
// host, a call that fails keeps none of its state, variables and messages, and
// its requests stand. The arguments are not checked against the schema.
func (f *Fake) Call(tool *Tool, args string) (string, error) {
	state, vars, messages := maps.Clone(f.State), maps.Clone(f.Vars), f.Messages
	f.input = []byte(args)
	if tool.Run() != 0 {
		f.State, f.Vars, f.Messages = state, vars, messages
		return "", errors.New(f.failure)
	}
	return string(f.output), nil
}

func fake() *Fake {
	if current == nil {
		panic("sdk: there is no host. Build for GOOS=wasip1, or call sdk.NewFake(t) in a test.")
	}
	return current
}

func hostInput() []byte        { return fake().input }
func hostOutput(output []byte) { fake().output = output }
func hostFail(message string)  { fake().failure = message }

func hostConfig(key string) []byte {
	if value, ok := fake().Config[key]; ok {
		return []byte(value)
	}
	return nil
}

func hostVarGet(name string) []byte { return bytes.Clone(fake().Vars[name]) }

func hostVarSet(name string, value []byte) {
	if value == nil {
		delete(fake().Vars, name)
		return
	}
	fake().Vars[name] = bytes.Clone(value)
}

func hostStateGet(key string) []byte        { return fake().State[key] }
func hostStateSet(key string, value []byte) { fake().State[key] = value }
func hostStateDelete(key string)            { delete(fake().State, key) }
func hostStateKeys() []string               { return slices.Sorted(maps.Keys(fake().State)) }

func hostHTTP(request Request) Response {
	f := fake()
	request.Method = strings.ToUpper(cmp.Or(request.Method, "GET"))
	f.Requests = append(f.Requests, request)
	if f.Respond == nil {
		return Response{Status: 200}
	}
	return f.Respond(request)
}

func hostCompensateWith(tool string, args []byte) {
	fake().Compensations = append(fake().Compensations, Compensation{tool, args})
}

func hostMessageSend(topic, text string) {
	fake().Messages = append(fake().Messages, Message{topic, text})
}

func hostLog(_ Level, message string) { fake().Logs = append(fake().Logs, message) }

func hostDatabaseQuery(name string, text []byte) []byte {
	var statement Statement
	_ = decode(text, &statement) // This package has just encoded it.
	f := fake()
	f.Statements = append(f.Statements, statement)
	var rows Rows
	if f.Database != nil {
		rows = f.Database(name, statement)
	}
	result, _ := encode(rows) // A test that gives values which are not JSON gets an error from its tool.
	return result
}

func hostDatabaseExecute(name string, text []byte) []byte { return hostDatabaseQuery(name, text) }
