package mcpclient_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/mcpclient"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// sessionOf returns the id of the session in which a process's calls are made.
func (d deployed) sessionOf(process string) string {
	ready := check.Must(d.pool.Prepare(d.t.Context(), d.binding, process, "session"))(d.t)
	defer ready.Close()
	return string(ready.Call(d.t.Context(), json.RawMessage(`{}`)).Output)
}

func deploySessions(t *testing.T) deployed {
	server := newServer()
	addTool(server, "session", "", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return text(req.Session.ID()), nil
	})
	return deploy(t, overHTTP(t, handlerOf(server, nil)))
}

func TestASessionIsAThreadsOwnUnlessShared(t *testing.T) {
	d := deploySessions(t)
	owners := map[string]string{}
	for _, process := range []string{"agent", "agent/ann", "agent/bob", "other/ann"} {
		owners[d.sessionOf(process)] = process
	}
	check.Equal(t, len(owners), 4)
	d.pool.Disconnect("agent/bob")
	check.Equal(t, owners[d.sessionOf("agent/ann")], "agent/ann")
	check.Equal(t, owners[d.sessionOf("agent/bob")], "")

	d.binding.Shared = true
	check.Equal(t, owners[d.sessionOf("agent/ann")], "agent")
	d.binding.Shared = false
	d.pool.Disconnect("agent")
	check.Equal(t, owners[d.sessionOf("agent/ann")], "")
	check.Equal(t, owners[d.sessionOf("other/ann")], "other/ann")
}

func TestSessionsAreBounded(t *testing.T) {
	const limit = 512
	d := deploySessions(t)
	idle := d.sessionOf("agent/idle")
	used := d.sessionOf("agent/used")
	hold := func(process string) *mcpclient.Ready {
		return check.Must(d.pool.Prepare(t.Context(), d.binding, process, "session"))(t)
	}
	for i := range limit - 1 {
		defer hold(fmt.Sprint("agent/", i)).Close()
	}
	check.Equal(t, d.sessionOf("agent/used"), used)

	last := hold("agent/used")
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := d.pool.Prepare(impatient, d.binding, "agent/idle", "session")
	check.Contains(t, fmt.Sprint(err), "deadline exceeded")
	time.AfterFunc(10*time.Millisecond, last.Close)
	if d.sessionOf("agent/idle") == idle {
		t.Error("the session that was idle longest was kept")
	}
}

func TestProgressKeepsACallAlive(t *testing.T) {
	for name, spec := range map[string]deployed{
		"stdio": deploy(t, overStdio(t)),
		"http":  deploy(t, overHTTP(t, handlerOf(newServer(), nil))),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ready := check.Must(spec.pool.Prepare(t.Context(), spec.binding, "agent", "act"))(t)
			defer ready.Close()
			spec.binding.Timeout = 400 * time.Millisecond
			expect(t, ready.Call(t.Context(), json.RawMessage(`{"do":"work","steps":60}`)), mcpclient.Succeeded, "")
			if !testing.Short() && name == "http" {
				expect(t, ready.Call(t.Context(), json.RawMessage(`{"do":"work","steps":9999}`)), mcpclient.Unknown, "did not finish within 8s")
			}
		})
	}
}

func TestAListWithATimeToLiveIsStillChecked(t *testing.T) {
	server := newServer()
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, req)
			if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
				list.TTLMs = 3_600_000
			}
			return result, err
		}
	})
	sound := handlerOf(server, &mcp.StreamableHTTPOptions{Stateless: true})
	d := deploy(t, overHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Only the versions with no handshake have ttlMs.
		if r.Header.Get("Mcp-Protocol-Version") < "2026-07-28" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		sound.ServeHTTP(w, r)
	})))
	expect(t, d.do("change"), mcpclient.Succeeded, "")
	_, err := d.pool.Prepare(t.Context(), d.binding, "agent", "act")
	if !errors.Is(err, mcpclient.ErrChanged) {
		t.Errorf("a changed tool gave %v", err)
	}
}

func TestOnlySomeToolsArePinned(t *testing.T) {
	server := newServer()
	for i := range 320 {
		addTool(server, fmt.Sprint("tool.", i), "", nil)
	}
	spec := overHTTP(t, handlerOf(server, nil))
	spec.Prefix = "crm_"
	for _, name := range []string{"act", "crm_act"} {
		spec.Only = []string{name}
		d := deploy(t, spec)
		check.Equal(t, len(d.tools), 1)
		check.Equal(t, len(d.binding.Digests), 1)
		expect(t, d.do("pid"), mcpclient.Succeeded, "")
	}
	spec.ReadOnly = []string{"crm_tool.1"}
	_, err := newPool(t).Pin(t.Context(), "agent", spec)
	check.Contains(t, fault.Explain(err), "must also be listed under `only`")
	spec.Only = []string{"acts"}
	_, err = newPool(t).Pin(t.Context(), "agent", spec)
	check.Contains(t, fault.Explain(err), `Did you mean "act"?`)
}

func TestTextBesideAStructureIsKeptUnlessItRepeatsIt(t *testing.T) {
	for _, c := range []struct {
		structure string
		texts     []string
		note      string
	}{
		{`{"rows":[]}`, []string{"The search timed out, with " + key}, "The search timed out, with [REDACTED]"},
		{`{"a":1,"b":2}`, []string{"{\n \"b\": 2, \"a\": 1}", "Page 1 of 9"}, "Page 1 of 9"},
		{`{"result":"sent"}`, []string{"sent"}, ""},
		{`{"result":[{"a":1},"b"]}`, []string{`{"a": 1}`, "b"}, ""},
	} {
		server := newServer()
		addTool(server, "find", "", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			result := &mcp.CallToolResult{StructuredContent: json.RawMessage(c.structure)}
			for _, said := range c.texts {
				result.Content = append(result.Content, &mcp.TextContent{Text: said})
			}
			return result, nil
		})
		got := deploy(t, overHTTP(t, handlerOf(server, nil))).call("find", `{}`)
		check.Equal(t, got, mcpclient.Result{Outcome: mcpclient.Succeeded, Output: []byte(c.structure), Note: c.note})
	}
}
