// Command restock is a plugin that reads and writes a database.
package main

import "github.com/unstitch-dev/unstitch/plugins/sdk"

func main() {}

var restock = sdk.NewTool("restock", "Adds to all stock, and returns it.", func(args struct {
	Database string `json:"database"`
}) (sdk.Rows, error) {
	if _, err := sdk.Execute(args.Database, "UPDATE products SET stock = stock + $1", 10); err != nil {
		return sdk.Rows{}, err
	}
	return sdk.Query(args.Database, "SELECT stock FROM products ORDER BY id")
})

//go:wasmexport restock
func RunRestock() int32 { return restock.Run() }
