// Command unstitch-host has every command of unstitch, and also hosts agents: it links Temporal,
// the models, the sandbox, MCP, the chat and the console.
package main

import (
	"os"

	"github.com/unstitch-dev/unstitch/internal/cli"
	"github.com/unstitch-dev/unstitch/internal/cli/full"
)

func main() { os.Exit(cli.Main(os.Args[1:], full.Host{})) }
