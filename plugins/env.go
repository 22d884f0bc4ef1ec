package plugins

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/egress"
)

// envFunctions is Extism's ABI. It is written here, and not taken from Extism's
// SDK, so that variables and requests go through the journal.
var envFunctions = map[string]hostFunction{
	"alloc":         {"I", "I", func(in *instance, size, _ uint64) uint64 { return in.alloc(size).address }},
	"free":          {"I", "", func(in *instance, handle, _ uint64) uint64 { in.blocks.free(handle); return 0 }},
	"length":        {"I", "I", (*instance).length},
	"length_unsafe": {"I", "I", (*instance).length},
	"memory_bytes":  {"", "I", func(in *instance, _, _ uint64) uint64 { return uint64(in.blocks.size()) }},
	"reset":         {"", "", (*instance).reset},

	"load_u8":   {"I", "i", func(in *instance, address, _ uint64) uint64 { return uint64(in.at(address, 1)[0]) }},
	"load_u64":  {"I", "I", (*instance).loadWord},
	"store_u8":  {"Ii", "", func(in *instance, address, b uint64) uint64 { in.at(address, 1)[0] = byte(b); return 0 }},
	"store_u64": {"II", "", (*instance).storeWord},

	"input_length":   {"", "I", func(in *instance, _, _ uint64) uint64 { return uint64(len(in.input.data)) }},
	"input_offset":   {"", "I", (*instance).inputOffset},
	"input_load_u8":  {"I", "i", func(in *instance, offset, _ uint64) uint64 { return in.inputWord(offset, 0) & 0xff }},
	"input_load_u64": {"I", "I", (*instance).inputWord},
	"input_set":      {"II", "", func(in *instance, address, size uint64) uint64 { in.input = in.span(address, size); return 0 }},

	"output_length": {"", "I", func(in *instance, _, _ uint64) uint64 { return uint64(len(in.output.data)) }},
	"output_offset": {"", "I", func(in *instance, _, _ uint64) uint64 { return in.output.address }},
	"output_set":    {"II", "", (*instance).outputSet},

	"error_get": {"", "I", func(in *instance, _, _ uint64) uint64 { return in.errorText.address }},
	"error_set": {"I", "", func(in *instance, handle, _ uint64) uint64 { in.errorText = span{handle, in.read(handle)}; return 0 }},

	"config_get": {"I", "I", (*instance).configGet},
	"var_get":    {"I", "I", (*instance).varGet},
	"var_set":    {"II", "", (*instance).varSet},

	"http_request":     {"II", "I", (*instance).httpRequest},
	"http_status_code": {"", "i", func(in *instance, _, _ uint64) uint64 { return uint64(in.response.Status) }},
	"http_headers":     {"", "I", (*instance).httpHeaders},

	// Level 0 is trace. The host's logger does the filtering.
	"get_log_level": {"", "i", func(*instance, uint64, uint64) uint64 { return 0 }},
	"log_trace":     logAt(hclog.Trace),
	"log_debug":     logAt(hclog.Debug),
	"log_info":      logAt(hclog.Info),
	"log_warn":      logAt(hclog.Warn),
	"log_error":     logAt(hclog.Error),
}

func logAt(level hclog.Level) hostFunction {
	return hostFunction{"I", "", func(in *instance, message, _ uint64) uint64 {
		in.log(level, in.read(message))
		return 0
	}}
}

func (in *instance) alloc(size uint64) span {
	block, err := in.blocks.alloc(size)
	in.check(err)
	return block
}

// give copies data into a new block and returns its handle, or 0 for nil.
func (in *instance) give(data []byte) uint64 {
	if data == nil {
		return 0
	}
	block := in.alloc(uint64(len(data)))
	copy(block.data, data)
	return block.address
}

// read returns a block's bytes, which the guest can still change, or nil for 0.
func (in *instance) read(handle uint64) []byte {
	data := in.blocks.get(handle)
	if data == nil && handle != 0 {
		in.failf("the plugin passed %d to the host, which is not a memory handle", handle)
	}
	return data
}

// readName reads a key, a variable's name or a topic.
func (in *instance) readName(what string, handle uint64) string {
	name := in.read(handle)
	if len(name) > maxName {
		in.failf("the %s is %d bytes long, over the limit of %d", what, len(name), maxName)
	}
	if !utf8.Valid(name) {
		in.failf("the %s %q is not UTF-8", what, name)
	}
	return string(name)
}

func (in *instance) at(address, size uint64) []byte {
	data := in.blocks.at(address, size)
	if data == nil {
		in.failf("the plugin used %d bytes at address %d, outside any memory that it allocated", size, address)
	}
	return data
}

func (in *instance) span(address, size uint64) span {
	if size == 0 {
		return span{address: address}
	}
	return span{address, in.at(address, size)}
}

func (in *instance) length(handle, _ uint64) uint64 { return uint64(len(in.blocks.get(handle))) }

func (in *instance) reset(_, _ uint64) uint64 {
	in.blocks.reset()
	in.input, in.output, in.errorText = span{}, span{}, span{}
	return 0
}

func (in *instance) loadWord(address, _ uint64) uint64 {
	return binary.LittleEndian.Uint64(in.at(address, wordSize))
}

func (in *instance) storeWord(address, word uint64) uint64 {
	binary.LittleEndian.PutUint64(in.at(address, wordSize), word)
	return 0
}

// inputOffset puts the input in a block on first use; most guests never ask.
func (in *instance) inputOffset(_, _ uint64) uint64 {
	if in.input.address == 0 {
		in.input.address = in.give(in.input.data)
	}
	return in.input.address
}

// inputWord reads zeros past the end of the input, as Extism does.
func (in *instance) inputWord(offset, _ uint64) uint64 {
	var word [wordSize]byte
	if offset < uint64(len(in.input.data)) {
		copy(word[:], in.input.data[offset:])
	}
	return binary.LittleEndian.Uint64(word[:])
}

func (in *instance) outputSet(address, size uint64) uint64 {
	in.checkOutputSize(size)
	in.output = in.span(address, size)
	return 0
}

func (in *instance) checkOutputSize(size uint64) {
	if size > maxOutput {
		in.failf("the tool's output is larger than the limit of %s", formatSize(maxOutput))
	}
}

func (in *instance) configGet(key, _ uint64) uint64 {
	value, ok := in.call.Plugin.Config[string(in.read(key))]
	if !ok {
		return 0
	}
	return in.give([]byte(value))
}

func (in *instance) varGet(name, _ uint64) uint64 {
	value, err := in.call.Host.VarGet(in.ctx, in.readName("variable name", name))
	in.check(err)
	return in.give(value)
}

func (in *instance) varSet(nameHandle, valueHandle uint64) uint64 {
	name, value := in.readName("variable name", nameHandle), in.read(valueHandle)
	in.hold(heldKey{"variable", name}, len(value))
	in.check(in.call.Host.VarSet(in.ctx, name, bytes.Clone(value)))
	return 0
}

func (in *instance) httpRequest(requestHandle, body uint64) uint64 {
	var request struct {
		Method  string            `json:"method"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
	}
	if err := json.Unmarshal(in.readJSON("HTTP request", requestHandle), &request); err != nil {
		in.failf("the HTTP request must be an object with a url, a method and headers, all of them text")
	}
	response, err := in.call.Host.HTTP(in.ctx, egress.Request{
		Method:  strings.ToUpper(cmp.Or(request.Method, "GET")),
		URL:     request.URL,
		Headers: request.Headers,
		Body:    append([]byte(nil), in.read(body)...),
	})
	in.check(err)
	response = response.AsUTF8()
	in.response = egress.Response{Status: response.Status, Headers: response.Headers}
	if len(response.Body) == 0 {
		return 0
	}
	return in.give(response.Body)
}

func (in *instance) httpHeaders(_, _ uint64) uint64 {
	if len(in.response.Headers) == 0 {
		return 0
	}
	return in.giveJSON(in.response.Headers)
}
