// Command conformance is a plugin that uses every host call and fails in every
// way. Its twin in Rust has the tools of this file; those of wasi.go need WASI.
package main

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

func main() {}

// ending says what a tool does once its work is done.
type ending struct {
	SleepMS int    `json:"sleep_ms,omitempty"`
	Then    string `json:"then,omitempty" enum:"trap,fail,loop"`
}

func (e ending) end() error {
	time.Sleep(time.Duration(e.SleepMS) * time.Millisecond)
	switch e.Then {
	case "trap":
		panic("trapped on purpose")
	case "fail":
		return errors.New("failed on purpose")
	case "loop":
		for {
			calls++
		}
	}
	return nil
}

type (
	none    struct{}
	keyArgs struct {
		Key string `json:"key" description:"The name."`
	}
	textArgs struct {
		Text string `json:"text"`
	}
	sizeArgs struct {
		Bytes int `json:"bytes"`
	}
	lookup struct {
		Found bool `json:"found"`
		Value any  `json:"value"`
	}
)

var echo = sdk.NewTool("echo", "Returns the text.", func(args textArgs) (string, error) { return args.Text, nil })

var get = sdk.NewTool("get", "Reads a state key.", func(args keyArgs) (lookup, error) {
	var value json.RawMessage
	found, err := sdk.GetState(args.Key, &value)
	return lookup{found, value}, err
})

var set = sdk.NewTool("set", "Writes a state key.", func(args struct {
	keyArgs
	Value json.RawMessage `json:"value"`
	ending
}) (none, error) {
	return none{}, errors.Join(sdk.SetState(args.Key, args.Value), args.end())
})

var remove = sdk.NewTool("delete", "Deletes a state key.", func(args keyArgs) (none, error) {
	sdk.DeleteState(args.Key)
	return none{}, nil
})

var keys = sdk.NewTool("keys", "Lists the state keys.", func(none) ([]string, error) { return sdk.StateKeys(), nil })

var add = sdk.NewTool("add", "Adds one to the number at a state key, and stores the sum there or at another.", func(args struct {
	keyArgs
	To *string `json:"to"`
	// Via is a URL to get between the read and the write.
	Via *string `json:"via"`
}) (sum int64, err error) {
	if _, err := sdk.GetState(args.Key, &sum); err != nil {
		return 0, err
	}
	if args.Via != nil {
		sdk.HTTP(sdk.Request{Method: "GET", URL: *args.Via})
	}
	if args.To != nil {
		args.Key = *args.To
	}
	return sum + 1, sdk.SetState(args.Key, sum+1)
})

var varGet = sdk.NewTool("var_get", "Reads a variable.", func(args keyArgs) (lookup, error) {
	value, found := sdk.GetVar(args.Key)
	return lookup{found, string(value)}, nil
})

var varSet = sdk.NewTool("var_set", "Writes a variable, or deletes it when there is no value.", func(args struct {
	keyArgs
	Value *string `json:"value"`
	ending
}) (none, error) {
	if args.Value == nil {
		sdk.DeleteVar(args.Key)
	} else {
		sdk.SetVar(args.Key, []byte(*args.Value))
	}
	return none{}, args.end()
})

var config = sdk.NewTool("config", "Reads the config.", func(args keyArgs) (lookup, error) {
	value, found := sdk.Config(args.Key)
	return lookup{found, value}, nil
})

var log = sdk.NewTool("log", "Logs a warning.", func(args textArgs) (none, error) {
	sdk.Logf(sdk.Warn, "%s", args.Text)
	return none{}, nil
})

var send = sdk.NewTool("send", "Publishes a message.", func(args struct {
	Topic string `json:"topic"`
	textArgs
	ending
}) (none, error) {
	sdk.SendMessage(args.Topic, args.Text)
	return none{}, args.end()
})

var restock = sdk.NewTool("restock", "Adds to all stock in a database, and returns it.", func(args struct {
	Database string `json:"database"`
}) ([][]json.RawMessage, error) {
	if _, err := sdk.Execute(args.Database, "UPDATE products SET stock = stock + $1", 10); err != nil {
		return nil, err
	}
	stock, err := sdk.Query(args.Database, "SELECT stock FROM products ORDER BY id")
	return stock.Rows, err
})

type httpArgs struct {
	Method     string            `json:"method,omitempty"`
	URL        string            `json:"url"`
	Headers    map[string]string `json:"headers,omitempty"`
	Body       string            `json:"body,omitempty"`
	Times      int               `json:"times,omitempty"`
	Compensate *struct {
		Tool string          `json:"tool"`
		Args json.RawMessage `json:"args"`
	} `json:"compensate"`
	SaveAs string `json:"save_as,omitempty" description:"A state key for the response's status."`
	ending
}

type httpResult struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

var (
	httpTool = sdk.NewTool("http", "Sends a request.", request)
	undoHTTP = sdk.NewTool("undo_http", "Sends a request, for compensations.", request).Hide()
)

func request(args httpArgs) (result httpResult, err error) {
	for range max(args.Times, 1) {
		response := sdk.HTTP(sdk.Request{Method: args.Method, URL: args.URL, Headers: args.Headers, Body: []byte(args.Body)})
		result = httpResult{response.Status, response.Headers, string(response.Body)}
		if args.Compensate != nil {
			err = errors.Join(err, sdk.CompensateWith(args.Compensate.Tool, args.Compensate.Args))
		}
	}
	if args.SaveAs != "" {
		err = errors.Join(err, sdk.SetState(args.SaveAs, result.Status))
	}
	return result, errors.Join(err, args.end())
}

var calls int

var count = sdk.NewTool("count", "Counts the calls that this instance has served.", func(none) (int, error) {
	calls++
	return calls, nil
})

var (
	trap = sdk.NewTool("trap", "Crashes.", func(none) (none, error) { return none{}, ending{Then: "trap"}.end() })
	loop = sdk.NewTool("loop", "Never returns.", func(none) (none, error) { return none{}, ending{Then: "loop"}.end() })
	fail = sdk.NewTool("fail", "Fails with the text.", func(args textArgs) (none, error) { return none{}, errors.New(args.Text) })
)

var recurse = sdk.NewTool("recurse", "Branches for longer than any time limit.", func(none) (int, error) { return branch(100), nil })

func branch(depth int) int {
	if depth < 2 {
		return depth
	}
	return branch(depth-1) + branch(depth-2)
}

var grow = sdk.NewTool("grow", "Allocates memory.", func(args sizeArgs) (int, error) {
	var held [][]byte
	for range args.Bytes >> 20 {
		held = append(held, make([]byte, 1<<20))
	}
	return len(held) << 20, nil
})

var output = sdk.NewTool("output", "Returns so many bytes.", func(args sizeArgs) (string, error) {
	return strings.Repeat("x", args.Bytes), nil
})
