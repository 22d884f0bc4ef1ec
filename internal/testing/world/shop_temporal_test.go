//go:build !notemporal

package world

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"
	"pgregory.net/rapid"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testtemporal"
	"github.com/unstitch-dev/unstitch/journal"
)

// TestShopOnTemporal holds the workflows against the same model as the local driver. The build tag
// notemporal leaves it out, and saves the time for linking Temporal's server.
func TestShopOnTemporal(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many steps")
	}
	temporal := testtemporal.Client(t)
	play(t, 2, func(t *rapid.T, seen tally) {
		options := hostOptions(t, temporal)
		s := newShop(t, "shop", seen)
		var h *host.Host
		open := func() {
			h = check.Must(host.Open(t.Context(), options))(t)
			s.host = h
		}
		open()
		t.Cleanup(func() { _ = h.Close() })
		s.ask = func(name, text string) (journal.Run, error) { return h.Ask(t.Context(), name, text) }

		// Time really passes here, so a held call leaves only when it is released.
		files := disk{t: t, root: filepath.Dir(options.DataDir)}
		files.write("model.yaml", rig.Script)
		files.write("shop.agent", "name: shop\nmodel: scripted:./model.yaml\n"+s.manifest("1h"))
		check.Must(h.Deploy(t.Context(), files.path("shop.agent"), host.StartOptions{}))(t)

		actions := s.actions()
		actions.add(1, "a restart", func(t *rapid.T) {
			t.Logf("> the host restarts")
			check.OK(t, h.Close())
			open()
			s.seen["restarts"]++
			s.expect(t, nil)
		})
		t.Repeat(actions)
		check.Empty(t, check.Must(h.Verify(t.Context(), s.name))(t).Problems)
	})
}

// hostOptions gives one history a journal and a task queue of its own.
func hostOptions(t *rapid.T, temporal client.Client) host.Options {
	dir := check.Must(os.MkdirTemp("", "world"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	unique := uuid.NewString()
	return host.Options{Client: temporal, TaskQueue: unique, WorkflowIDPrefix: unique + "-", DataDir: filepath.Join(dir, "data")}
}
