// Command tools is the guest behind every built-in plugin. The host offers each
// plugin its share of the tools, and enforces the grants.
//
// Every call pays for this package's initialization, so its variables do no work.
package main

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

func main() {}

type updateStateArgs struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value" description:"Any JSON value."`
}

type updateStateResult struct {
	Updated string `json:"updated"`
}

var updateState = sdk.NewTool("update_state", "Sets one key of your persistent state.",
	func(args updateStateArgs) (updateStateResult, error) {
		if args.Key == "" {
			return updateStateResult{}, errors.New("the key is empty")
		}
		return updateStateResult{args.Key}, sdk.SetState(args.Key, args.Value)
	})

//go:wasmexport update_state
func RunUpdateState() int32 { return updateState.Run() }

type sendMessageArgs struct {
	Topic string `json:"topic"`
	Text  string `json:"text"`
}

type sendMessageResult struct {
	SentTo string `json:"sent_to"`
}

var sendMessage = sdk.NewTool("send_message", "Sends a message to the agents that listen on a topic.",
	func(args sendMessageArgs) (sendMessageResult, error) {
		sdk.SendMessage(args.Topic, args.Text)
		return sendMessageResult{args.Topic}, nil
	})

//go:wasmexport send_message
func RunSendMessage() int32 { return sendMessage.Run() }

type httpArgs struct {
	Method  string            `json:"method,omitempty" description:"GET by default."`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    json.RawMessage   `json:"body,omitempty" description:"A string is sent as it is, and any other value as JSON."`
}

type httpResult struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    any               `json:"body"`
}

var httpRequest = sdk.NewTool("http_request", "Sends an HTTP request, and returns its status, headers and body.",
	func(args httpArgs) (httpResult, error) {
		request, err := args.request()
		if err != nil {
			return httpResult{}, err
		}
		response := sdk.HTTP(request)
		result := httpResult{response.Status, response.Headers, string(response.Body)}
		if result.Headers == nil {
			result.Headers = map[string]string{}
		}
		if utf8.Valid(response.Body) && json.Valid(response.Body) {
			result.Body = json.RawMessage(response.Body)
		}
		return result, nil
	})

//go:wasmexport http_request
func RunHTTPRequest() int32 { return httpRequest.Run() }

func (args httpArgs) request() (sdk.Request, error) {
	request := sdk.Request{Method: args.Method, URL: args.URL, Headers: args.Headers}
	if len(args.Body) == 0 || string(args.Body) == "null" {
		return request, nil
	}
	if args.Body[0] == '"' {
		var text string
		err := json.Unmarshal(args.Body, &text)
		request.Body = []byte(text)
		return request, err
	}
	request.Body = args.Body
	for name := range request.Headers {
		if strings.EqualFold(name, "content-type") {
			return request, nil
		}
	}
	if request.Headers == nil {
		request.Headers = map[string]string{}
	}
	request.Headers["content-type"] = "application/json"
	return request, nil
}
