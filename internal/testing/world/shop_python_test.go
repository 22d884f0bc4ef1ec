//go:build !notemporal

package world

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testtemporal"
	"github.com/unstitch-dev/unstitch/journal"
)

// TestShopInPython holds the Python client against the same model as a hosted agent.
func TestShopInPython(t *testing.T) {
	if testing.Short() || os.Getenv("UNSTITCH_TEST_ALL") == "" {
		t.Skip("it takes many steps, and needs Python and UNSTITCH_TEST_ALL=1")
	}
	temporal := testtemporal.Client(t)
	play(t, 2, func(t *rapid.T, seen tally) {
		const token = "the token of the shop"
		h := check.Must(host.Open(t.Context(), hostOptions(t, temporal)))(t)
		t.Cleanup(func() { _ = h.Close() })
		web := httptest.NewServer(server.NewHandler(h, server.Config{Tokens: []api.Token{{Value: token}}}))
		t.Cleanup(web.Close)
		s := newShop(t, "shop", seen)
		s.host = h
		s.opaque = true

		program := exec.CommandContext(t.Context(), "python3", "-B", "testdata/shop.py", s.outside.server.Listener.Addr().String())
		program.Env = append(os.Environ(), "PYTHONPATH=../../../clients/python/src", "UNSTITCH_URL="+web.URL, "UNSTITCH_TOKEN="+token)
		var complaints strings.Builder
		program.Stderr = &complaints
		turns := check.Must(program.StdinPipe())(t)
		numbers := check.Must(program.StdoutPipe())(t)
		check.OK(t, program.Start())
		t.Cleanup(func() {
			_ = program.Wait() // The context has killed it.
			t.Logf("the program said: %s", &complaints)
		})
		s.ask = func(name, text string) (run journal.Run, err error) {
			if _, err = fmt.Fprintln(turns, strings.TrimPrefix(name, "shop/"), text); err == nil {
				_, err = fmt.Fscanln(numbers, &run.Number)
			}
			return run, err
		}
		s.takeRun(t)
		t.Repeat(s.actions())
		check.Empty(t, check.Must(h.Verify(t.Context(), s.name))(t).Problems)
	})
}
