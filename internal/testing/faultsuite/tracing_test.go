//go:build linux

package faultsuite

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	spans "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

func TestATraceRunsFromTheCallerThroughTheRunToTheService(t *testing.T) {
	t.Parallel()
	const traceID, callerID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	var mu sync.Mutex
	var exported []*spans.Span
	var outgoing string
	outside := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var batch collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/pay" {
			outgoing = r.Header.Get("Traceparent")
			return
		}
		_ = proto.Unmarshal(body, &batch) // The last kill may cut one short.
		for _, resource := range batch.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				exported = append(exported, scope.GetSpans()...)
			}
		}
	}))
	// A check that fails leaves the lock taken, so this does not wait for requests.
	defer outside.Listener.Close()
	s := newStack(t, false)
	s.deploy("p", outside.URL)
	request := func(method, path, body string) string {
		req, err := http.NewRequestWithContext(s.ctx, method, s.url+path, strings.NewReader(body))
		s.ok(err)
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Traceparent": {"00-" + traceID + "-" + callerID + "-01"}}
		resp, err := http.DefaultClient.Do(req)
		s.ok(err)
		defer resp.Body.Close()
		reply, err := io.ReadAll(resp.Body)
		s.equal([]any{resp.StatusCode, err}, "[200 <nil>]")
		return string(reply)
	}
	turn := func() {
		text := calls(call("http", `{"method":"POST","url":"%s/pay","body":"private"}`, outside.URL))
		request(http.MethodPost, "/api/v1/processes/p/messages", fmt.Sprintf(`{"text":%q,"thread":"private key","wait":true}`, text))
	}
	turn()
	mu.Lock()
	s.equal(outgoing, "")
	mu.Unlock()

	for _, content := range []bool{false, true} {
		s.host.env = []string{
			"OTEL_TRACES_EXPORTER=otlp", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT=" + outside.URL,
			"OTEL_BSP_SCHEDULE_DELAY=50", fmt.Sprint("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=", content),
		}
		// After a kill, the last undo's step might be repeated, with a span of its own.
		s.host.signal(syscall.SIGTERM)
		<-s.host.ended
		s.ready()
		turn()
		request(http.MethodPost, "/api/v1/processes/p/threads/private%20key/undo", "{}")
		s.eventually("the spans", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(exported) >= 5
		})
		mu.Lock()
		names := map[string]string{callerID: "caller"}
		for _, span := range exported {
			names[fmt.Sprintf("%x", span.GetSpanId())] = span.GetName()
		}
		var tree []string
		for _, span := range exported {
			s.equal(fmt.Sprintf("%x", span.GetTraceId()), traceID)
			tree = append(tree, names[fmt.Sprintf("%x", span.GetParentSpanId())]+" > "+span.GetName())
		}
		s.equal(slices.Sorted(slices.Values(tree)), []string{
			"caller > invoke_agent p", "caller > undo p",
			"invoke_agent p > chat model.yaml", "invoke_agent p > chat model.yaml", "invoke_agent p > execute_tool http",
		})
		s.equal(names[strings.TrimSuffix(strings.TrimPrefix(outgoing, "00-"+traceID+"-"), "-01")], "execute_tool http")
		s.equal([]bool{strings.Contains(fmt.Sprint(exported), "private"), strings.Contains(fmt.Sprint(exported), "private key")}, []bool{content, false})
		exported = nil
		mu.Unlock()
	}
	s.deployWith("held", "held", outside.URL, "http: {hold: 1ms}")
	request(http.MethodPost, "/api/v1/processes/held/messages", fmt.Sprintf(`{"text":%q,"wait":true}`, calls(call("http", `{"method":"POST","url":"%s/pay"}`, outside.URL))))
	s.eventually("the span of the held call", func() bool {
		mu.Lock()
		defer mu.Unlock()
		for _, span := range exported {
			if outgoing == fmt.Sprintf("00-%s-%x-01", traceID, span.GetSpanId()) {
				s.equal([]string{span.GetName(), fmt.Sprintf("%x", span.GetParentSpanId())}, []string{"execute_tool http", callerID})
				return true
			}
		}
		return false
	})
	metrics := request(http.MethodGet, "/metrics", "")
	for _, name := range []string{"temporal_activity_execution_latency", `unstitch_tokens_total{kind="input",process="p"}`, `unstitch_problems{process="p"} 0`} {
		if !strings.Contains(metrics, name) {
			t.Errorf("the metrics lack %s", name)
		}
	}
}
