// Package trigger owns the webhook listeners: their ports, the senders'
// signatures, and how a request becomes an event. It hands events to a delivery
// function, and knows nothing of the journal or Temporal.
package trigger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

const (
	loopbackIP = "127.0.0.1"
	// drainTimeout is how long a request in flight may take once its port is closed.
	drainTimeout = 5 * time.Second
	readTimeout  = 30 * time.Second
)

// Event is an accepted request.
type Event struct {
	TriggerID string
	// Key is the sender's id for the delivery, or empty. It is unique only within
	// the trigger.
	Key string
	// Type is the kind of event, if the sender names it outside the payload.
	Type string
	// Thread is the key of the thread that it goes to, with no text for the agent itself.
	Thread template.Key
	// Payload is valid JSON: the body, a form as an object, or text as a string.
	Payload json.RawMessage
}

// Deliver makes an event durable and returns its id. For a key that the trigger
// has had before, it returns the first event's id.
type Deliver func(ctx context.Context, process string, e Event) (eventID string, err error)

// Webhooks serves the webhook triggers of every process. It is safe for
// concurrent use.
type Webhooks struct {
	deliver Deliver
	secrets *secret.Store
	log     hclog.Logger
	// largeBodies holds a token for each large body in memory.
	largeBodies chan struct{}

	mu sync.RWMutex
	// hooks is by process, in the manifest's order.
	hooks map[string][]hook
	// ports is by the address that was asked for, so all who ask for port 0 share one.
	ports    map[string]*port
	closed   bool
	draining sync.WaitGroup
}

// hook is one process's webhook trigger.
type hook struct {
	manifest.Trigger
	process, address string
}

type port struct {
	listener net.Listener
	server   *http.Server
}

// NewWebhooks listens on nothing until Set. Nil secrets are the environment's,
// and a nil log discards.
func NewWebhooks(deliver Deliver, secrets *secret.Store, log hclog.Logger) *Webhooks {
	if secrets == nil {
		secrets = secret.NewStore(nil)
	}
	if log == nil {
		log = hclog.NewNullLogger()
	}
	return &Webhooks{
		deliver: deliver, secrets: secrets, log: log, largeBodies: make(chan struct{}, maxLargeBodies),
		hooks: map[string][]hook{}, ports: map[string]*port{},
	}
}

// Set replaces a process's webhooks with those among triggers; nil removes them.
// After an error nothing has changed. A port that stays in use stays open.
func (w *Webhooks) Set(process string, triggers []manifest.Trigger) error {
	hooks, err := w.hooksOf(process, triggers)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed && len(hooks) > 0 {
		return fault.New(fault.Unavailable, "the host is shutting down, and takes no new webhooks")
	}
	if err := w.checkPaths(process, hooks); err != nil {
		return err
	}
	defer w.closeUnused()
	for _, h := range hooks {
		if err := w.open(h); err != nil {
			return err
		}
	}
	w.hooks[process] = hooks
	if len(hooks) == 0 {
		delete(w.hooks, process)
	}
	return nil
}

func (w *Webhooks) hooksOf(process string, triggers []manifest.Trigger) ([]hook, error) {
	var hooks []hook
	for _, t := range triggers {
		if t.Type != "webhook" {
			continue
		}
		sender, ok := schemes[t.SignatureScheme]
		if !ok {
			return nil, fault.New(fault.InvalidManifest, "%q is not a signature scheme", t.SignatureScheme).WithHint("Use github, stripe, slack or standard, or remove the key.")
		}
		// A missing secret is better found now than by the first sender.
		key, err := w.secrets.Expand(t.HMACSecret)
		if err == nil && sender.checkSecret != nil {
			err = sender.checkSecret(key)
		}
		if err != nil {
			return nil, err
		}
		host := cmp.Or(t.WebhookHost, loopbackIP)
		if host == "localhost" {
			host = loopbackIP
		}
		hooks = append(hooks, hook{Trigger: t, process: process, address: net.JoinHostPort(host, strconv.Itoa(t.WebhookPort))})
	}
	return hooks, nil
}

func (w *Webhooks) checkPaths(process string, hooks []hook) error {
	for i, h := range hooks {
		other, taken := w.find(h.address, h.WebhookPath)
		taken = taken && other.process != process
		if slices.ContainsFunc(hooks[:i], func(e hook) bool { return e.serves(h.address, h.WebhookPath) }) {
			other, taken = h, true
		}
		if taken {
			return fault.New(fault.InvalidManifest, "the webhook %s on %s is already used by %s", h.WebhookPath, h.address, other.process).
				WithHint("Give each trigger its own webhook_path or webhook_port.")
		}
	}
	return nil
}

func (h hook) serves(address, path string) bool { return h.address == address && h.WebhookPath == path }

// find needs mu.
func (w *Webhooks) find(address, path string) (hook, bool) {
	for _, hooks := range w.hooks {
		for _, h := range hooks {
			if h.serves(address, path) {
				return h, true
			}
		}
	}
	return hook{}, false
}

func (w *Webhooks) open(h hook) error {
	if w.ports[h.address] != nil {
		return nil
	}
	listener, err := net.Listen("tcp", h.address)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		refused := fault.New(fault.InvalidManifest, "cannot listen on %s for the webhook %s of %s: %v", h.address, h.WebhookPath, h.process, err)
		for address, p := range w.ports {
			if p.address().Port() == uint16(h.WebhookPort) {
				return refused.WithHint("This host has the port open as %s. Triggers that share a port need the same webhook_host; to change it, restart the host.", address)
			}
		}
		return refused.WithHint("Choose another webhook_port, where 0 picks a free one, or check webhook_host.")
	}
	server := &http.Server{
		Handler:           http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { w.serve(rw, r, h.address) }),
		ConnContext:       withStranger(listener),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       readTimeout,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          w.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	w.ports[h.address] = &port{listener: listener, server: server}
	go func() { _ = server.Serve(listener) }() // It ends when the listener is closed.
	return nil
}

func (p *port) address() netip.AddrPort { return p.listener.Addr().(*net.TCPAddr).AddrPort() }

// closeUnused frees ports at once, but does not wait for their requests, whose
// deliveries may be waiting for the caller of Set.
func (w *Webhooks) closeUnused() {
	unused := maps.Clone(w.ports)
	for _, hooks := range w.hooks {
		for _, h := range hooks {
			delete(unused, h.address)
		}
	}
	for address, p := range unused {
		delete(w.ports, address)
		_ = p.listener.Close()
		w.draining.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
			defer cancel()
			_ = p.server.Shutdown(ctx)
			_ = p.server.Close()
		})
	}
}

// URLs returns where a process's webhooks listen, in the manifest's order. One
// that listens on every address is given by its loopback URL.
func (w *Webhooks) URLs(process string) []string {
	w.mu.RLock()
	defer w.mu.RUnlock()
	var urls []string
	for _, h := range w.hooks[process] {
		bound := w.ports[h.address].address()
		host := bound.Addr().Unmap().String()
		if bound.Addr().IsUnspecified() {
			host = loopbackIP
		}
		urls = append(urls, "http://"+net.JoinHostPort(host, strconv.Itoa(int(bound.Port())))+h.WebhookPath)
	}
	return urls
}

// Close frees every port, and lets the requests in flight finish.
func (w *Webhooks) Close() error {
	w.mu.Lock()
	w.closed = true
	clear(w.hooks)
	w.closeUnused()
	w.mu.Unlock()
	w.draining.Wait()
	return nil
}
