// The Go guest of the benchmark. It uses only Extism's own calls, so that both hosts
// load the same file.
package main

import (
	"strconv"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

type countArgs struct {
	Key string `json:"key"`
}

var count = sdk.NewTool("count", "Adds one to a variable.", func(args countArgs) (string, error) {
	stored, _ := sdk.GetVar(args.Key)
	n, _ := strconv.Atoi(string(stored))
	next := strconv.Itoa(n + 1)
	sdk.SetVar(args.Key, []byte(next))
	return next, nil
})

// RunCount is the tool's export.
//
//go:wasmexport count
func RunCount() int32 { return count.Run() }

func main() {}
