package server

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

const namespace = "unstitch"

// Metrics counts what this host has done since it started. It is safe for concurrent use.
type Metrics struct {
	registry                                         *prometheus.Registry
	runs, rewinds, effects, events, requests, tokens *prometheus.CounterVec
	toolCalls, toolFailures, toolEffects             *prometheus.CounterVec
	latency                                          *prometheus.HistogramVec
}

// NewMetrics returns metrics in a registry of their own.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	return &Metrics{
		registry:     registry,
		runs:         counter("runs_total", "Runs that ended.", "process", "status"),
		rewinds:      counter("rewinds_total", "Operations that were applied.", "process", "mode"),
		effects:      counter("effects_total", "Steps in the lives of effects.", "process", "step"),
		events:       counter("events_total", "Events of every type.", "process", "type"),
		tokens:       counter("tokens_total", "Tokens of the runs that ended. Cached ones are part of the input.", "process", "kind"),
		toolCalls:    counter("tool_calls_total", "Tool calls that ended.", "process", "tool"),
		toolFailures: counter("tool_failures_total", "Tool calls that ended in an error, or were refused.", "process", "tool"),
		toolEffects:  counter("tool_effects_total", "Effects that were made or held.", "process", "tool"),
		requests:     counter("http_requests_total", "Calls to the API.", "method", "route", "status"),
		latency: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Namespace: namespace, Name: "http_request_duration_seconds", Help: "How long calls to the API took.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"method", "route"}),
	}
}

// Registerer takes the metrics of other parts of the program, to be served with these.
func (m *Metrics) Registerer() prometheus.Registerer { return m.registry }

// Observe counts an event. It fits [host.Options.OnEvent].
func (m *Metrics) Observe(e journal.Event) {
	m.events.WithLabelValues(e.Process, e.Type).Inc()
	switch subject, step, _ := strings.Cut(e.Type, "."); {
	case subject == "run":
		m.runs.WithLabelValues(e.Process, step).Inc()
		m.tokens.WithLabelValues(e.Process, "input").Add(float64(max(e.InputTokens, 0)))
		m.tokens.WithLabelValues(e.Process, "output").Add(float64(max(e.OutputTokens, 0)))
		m.tokens.WithLabelValues(e.Process, "cached").Add(float64(max(e.CachedTokens, 0)))
	case e.Type == "tool.called":
		m.toolCalls.WithLabelValues(e.Process, e.Tool).Inc()
	case e.Type == "tool.failed":
		m.toolCalls.WithLabelValues(e.Process, e.Tool).Inc()
		m.toolFailures.WithLabelValues(e.Process, e.Tool).Inc()
	case e.Type == "tool.effect":
		m.toolEffects.WithLabelValues(e.Process, e.Tool).Inc()
	case subject == "effect":
		m.effects.WithLabelValues(e.Process, step).Inc()
	case e.Type == "process.rewound":
		m.rewinds.WithLabelValues(e.Process, e.Mode).Inc()
	}
}

// request takes its labels from the route, so that no caller can add series.
func (m *Metrics) request(rt route, status int, took time.Duration) {
	m.requests.WithLabelValues(rt.method, rt.path, strconv.Itoa(status)).Inc()
	m.latency.WithLabelValues(rt.method, rt.path).Observe(took.Seconds())
}

// handler serves the counters beside gauges of the processes as they stand.
func (m *Metrics) handler(processes []service.Status, journalUp bool) http.Handler {
	now := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(now).NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	gauge("journal_up", "Whether the journal answered this scrape.").WithLabelValues().Set(oneIf(journalUp))
	state := gauge("process_state", "1 for the lifecycle state that a process is in.", "process", "state")
	queued := gauge("queue_depth", "Events that wait for their run, in an agent and its threads.", "process")
	open := gauge("open_effects", "Effects that are pending, in doubt, marked or failed to compensate: up to 100 of an agent's own, and all of its threads'.", "process")
	approvals := gauge("waiting_approvals", "Tool calls that wait for a person.", "process")
	problems := gauge("problems", "An agent and those of its threads that are stuck, or need an operator in another way.", "process")
	alarms := gauge("tool_alarm", "1 for a tool whose calls wait because of its alarm.", "process", "tool")
	for _, p := range processes {
		for _, alarm := range p.Alarms {
			alarms.WithLabelValues(p.Name, alarm.Tool).Set(1)
		}
		state.WithLabelValues(p.Name, p.State).Set(1)
		queued.WithLabelValues(p.Name).Set(float64(p.Queued + p.InThreads.Queued))
		open.WithLabelValues(p.Name).Set(float64(int64(p.OpenEffects) + p.InThreads.OpenEffects))
		approvals.WithLabelValues(p.Name).Set(oneIf(p.Approval != nil) + float64(p.ThreadsAwaitingApproval))
		problems.WithLabelValues(p.Name).Set(oneIf(p.Problem != "") + float64(p.StuckThreads))
	}
	return promhttp.HandlerFor(prometheus.Gatherers{m.registry, now}, promhttp.HandlerOpts{})
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
