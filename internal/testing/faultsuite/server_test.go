//go:build linux

package faultsuite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
)

// hangingServer is an MCP server that notes its process's id at each call, and then neither
// answers nor reads its input.
const hangingServer = `while read -r line; do
  case $line in
  *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s"}}' ;;
  *tools/list*) result='{"tools":[{"name":"charge"}]}' ;;
  *tools/call*) echo $$ >>calls; exec sleep 600 ;;
  *) continue ;;
  esac
  id=${line#*'"id":'}
  echo '{"jsonrpc":"2.0","id":'"${id%%,*}"',"result":'"$result}"
done
`

func TestAKillEndsAServerAndNeverRepeatsItsCall(t *testing.T) {
	t.Parallel()
	s := newStack(t, false)
	s.write("model.yaml", script)
	s.write("server.sh", hangingServer)
	// The server is the child of a launcher, as with npx.
	_, err := s.Deploy(s.ctx, s.write("p.agent", `name: p
model: scripted:model.yaml
servers: {shop: {command: sh, args: [-c, "sh server.sh; exit"], timeout: 10m}}
`), host.StartOptions{})
	s.ok(err)
	called := func() []string {
		text, _ := os.ReadFile(filepath.Join(s.dir, "calls"))
		return strings.Fields(string(text))
	}
	event := s.send("p", calls(call("charge", `{}`)))
	s.eventually("the call", func() bool { return len(called()) == 1 })
	s.equal(s.statuses("p"), "[pending]")

	s.host.kill()
	s.eventually("the server's end", func() bool {
		// A process that has ended has no command line, even before it is reaped.
		command, _ := os.ReadFile(filepath.Join("/proc", called()[0], "cmdline"))
		return len(command) == 0
	})
	s.ready()
	s.equal(s.wait("p", event).Status, "completed")
	s.equal([]any{s.statuses("p"), len(called())}, "[[in_doubt] 1]")
	s.verify("p")
}
