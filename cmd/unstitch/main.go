// Command unstitch takes back what AI agents did. It is the small program: it has the hooks, the
// undo of an attached project, and the client of a host. For the rest it runs unstitch-host.
package main

import (
	"os"

	"github.com/unstitch-dev/unstitch/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], nil)) }
