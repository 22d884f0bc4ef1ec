package plugins

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf8"
)

// userFunctions is what Unstitch adds to Extism's ABI.
var userFunctions = map[string]hostFunction{
	"state_get":        {"I", "I", (*instance).stateGet},
	"state_set":        {"II", "", (*instance).stateSet},
	"state_delete":     {"I", "", (*instance).stateDelete},
	"state_keys":       {"", "I", (*instance).stateKeys},
	"compensate_with":  {"II", "", (*instance).compensateWith},
	"message_send":     {"II", "", (*instance).messageSend},
	"database_query":   {"II", "I", (*instance).databaseQuery},
	"database_execute": {"II", "I", (*instance).databaseExecute},
}

// heldKey names something that the host keeps for a call until it commits.
type heldKey struct{ kind, name string }

// hold charges the call for a value given to the host, in place of the last one
// under the same key. Otherwise writes in a loop would escape the memory limit.
func (in *instance) hold(key heldKey, size int) {
	cost := int64(len(key.name) + size + 2*blockOverhead)
	if !in.budget.take(cost - in.held[key]) {
		in.check(in.budget.exceeded())
	}
	if in.held == nil {
		in.held = map[heldKey]int64{}
	}
	in.held[key] = cost
}

// readJSON returns a copy of a block that holds one JSON value.
func (in *instance) readJSON(what string, handle uint64) json.RawMessage {
	text := in.read(handle)
	switch {
	case len(text) > maxInput:
		in.failf("the %s is larger than the limit of %s", what, formatSize(maxInput))
	case nestedTooDeep(text):
		in.failf("the %s is nested deeper than the limit of %d levels", what, maxNesting)
	case !utf8.Valid(text) || !json.Valid(text):
		in.failf("the %s is not valid JSON", what)
	}
	return bytes.Clone(bytes.TrimSpace(text))
}

func (in *instance) giveJSON(value any) uint64 {
	text, err := json.Marshal(value)
	in.check(err)
	return in.give(text)
}

func (in *instance) stateGet(key, _ uint64) uint64 {
	value, err := in.call.Host.StateGet(in.ctx, in.readName("state key", key))
	in.check(err)
	return in.give(value)
}

func (in *instance) stateSet(key, value uint64) uint64 {
	in.writeState(in.readName("state key", key), in.readJSON("state value", value))
	return 0
}

func (in *instance) stateDelete(key, _ uint64) uint64 {
	in.writeState(in.readName("state key", key), nil)
	return 0
}

func (in *instance) writeState(key string, value json.RawMessage) {
	in.hold(heldKey{"state", key}, len(value))
	in.check(in.call.Host.StateSet(in.ctx, key, value))
}

func (in *instance) stateKeys(_, _ uint64) uint64 {
	keys, err := in.call.Host.StateKeys(in.ctx)
	in.check(err)
	return in.giveJSON(append([]string{}, keys...))
}

func (in *instance) compensateWith(tool, args uint64) uint64 {
	name, arguments := in.readName("tool name", tool), in.readJSON("compensation's input", args)
	if arguments[0] != '{' {
		in.failf("the compensation's input is not a JSON object")
	}
	in.check(in.call.Host.CompensateWith(in.ctx, name, arguments))
	return 0
}

func (in *instance) messageSend(topicHandle, textHandle uint64) uint64 {
	topic, text := in.readName("topic", topicHandle), in.read(textHandle)
	if len(text) > maxInput {
		in.failf("the message is larger than the limit of %s", formatSize(maxInput))
	}
	if !utf8.Valid(text) {
		in.failf("the message is not UTF-8")
	}
	in.hold(heldKey{"message", strconv.Itoa(len(in.held))}, len(topic)+len(text))
	in.check(in.call.Host.MessageSend(in.ctx, topic, string(text)))
	return 0
}

func (in *instance) databaseQuery(name, statement uint64) uint64 {
	result, err := in.call.Host.DatabaseQuery(in.ctx, in.readName("database", name), in.readJSON("statement", statement))
	in.check(err)
	return in.give(result)
}

func (in *instance) databaseExecute(name, statement uint64) uint64 {
	result, err := in.call.Host.DatabaseExecute(in.ctx, in.readName("database", name), in.readJSON("statement", statement))
	in.check(err)
	return in.give(result)
}
