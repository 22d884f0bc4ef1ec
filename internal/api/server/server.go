// Package server answers the HTTP API. It is thin over package host.
package server

import (
	"cmp"
	"net/http"
	"path"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Config configures the server.
type Config struct {
	Tokens []api.Token
	// Shutdown ends the host. It is called in a goroutine of its own, once the reply
	// has been written.
	Shutdown func()
	// ConsoleLink returns an address that signs a browser in to the console, if there is one.
	ConsoleLink func(api.Token) string
	// Closing ends the streams that follow a process, which a server could not wait out.
	Closing <-chan struct{}
	// BodyPatience is how long a request's body may stall. The default is 30 seconds.
	BodyPatience time.Duration
	// Metrics defaults to a set that hears of no events.
	Metrics *Metrics
	Logger  hclog.Logger
}

type server struct {
	host *host.Host
	Config
	mux *http.ServeMux
}

// NewHandler returns the API of a host.
func NewHandler(h *host.Host, cfg Config) http.Handler {
	s := &server{host: h, Config: cfg, mux: http.NewServeMux()}
	if s.Logger == nil {
		s.Logger = hclog.NewNullLogger()
	}
	if s.Metrics == nil {
		s.Metrics = NewMetrics()
	}
	for _, rt := range routes {
		for _, path := range rt.paths() {
			s.mux.Handle(rt.method+" "+path, s.handle(rt))
		}
	}
	return s
}

// unknown stands in for the route of a request that has none.
var unknown = route{path: "unknown", serve: (*call).noRoute}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.routed(r) {
		s.handle(unknown)(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// routed reports whether a route takes a request. The mux would answer the others
// in plain text, or redirect them.
func (s *server) routed(r *http.Request) bool {
	_, pattern := s.mux.Handler(r)
	return pattern != "" && path.Clean(r.URL.EscapedPath()) == r.URL.EscapedPath()
}

func (c *call) noRoute() (any, error) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		other := *c.r
		other.Method = method
		if c.routed(&other) {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return nil, fault.New(fault.NotFound, "there is no route %.200q", c.r.URL.Path).WithHint("They are listed at %s/openapi.json.", api.Prefix)
	}
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return nil, fault.New(methodNotAllowed, "%.200q does not take %.20s", c.r.URL.Path, c.r.Method).
		WithHint("Use %s.", strings.Join(allowed, " or "))
}

func (s *server) handle(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx := otel.GetTextMapPropagator().Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		c := &call{server: s, w: w, r: r, ctx: ctx, name: r.PathValue("name"), status: http.StatusOK, began: time.Now()}
		if key := r.PathValue("key"); key != "" {
			c.name += "/" + key
		}
		c.input = s.pace(w, r)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		reply, err := c.run(rt)
		switch {
		case err != nil:
			c.fail(err)
		case reply != nil:
			if c.changed {
				RecordChange(c.host, c.r, c.Logger, Change{Name: c.name, Actor: c.actor, Status: c.status})
			}
			c.reply(reply)
		}
		took := time.Since(c.began)
		s.Metrics.request(rt, c.status, took)
		s.Logger.Debug("request", "method", rt.method, "route", rt.path, "status", c.status, "took", took)
	}
}

func (c *call) run(rt route) (any, error) {
	if !rt.public && !c.authenticate() {
		c.w.Header().Set("WWW-Authenticate", "Bearer")
		// Otherwise the server would wait for a stranger's body before it answers.
		c.w.Header().Set("Connection", "close")
		return nil, fault.New(fault.Unauthorized, "the token is missing or wrong").
			WithHint(`Send "Authorization: Bearer TOKEN". A local host's token is in host.json, in its data directory.`)
	}
	if rt.method == "" {
		return rt.serve(c)
	}
	if err := cmp.Or(rt.permit(c.token), rt.inScope(c.token, c.name)); err != nil {
		return nil, err
	}
	if err := c.readQuery(rt.query); err != nil {
		return nil, err
	}
	return rt.serve(c)
}

func (c *call) authenticate() (known bool) {
	scheme, value, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		c.token, known = FindToken(c.Tokens, strings.TrimSpace(value))
	}
	return known
}

func (c *call) explain(err error) *fault.Error { return Explain(c.r, c.Logger, err) }

func (c *call) fail(err error) {
	f := c.explain(err)
	c.status = StatusOf(f.Code)
	if c.status == http.StatusServiceUnavailable {
		c.w.Header().Set("Retry-After", "5")
	}
	c.reply(api.ErrorReply{Error: *f})
}
