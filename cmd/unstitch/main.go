// Command unstitch hosts AI agents, and can take back what they did.
package main

import (
	"os"
	// Cron triggers name time zones, and a container may have none.
	_ "time/tzdata"

	"github.com/unstitch-dev/unstitch/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
