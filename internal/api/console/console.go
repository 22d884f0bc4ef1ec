// Package console owns the web pages in which an operator sees what agents did, and reviews
// an operation before applying it. It has no rule of its own: it calls host, and asks the API
// what a token may do.
package console

import (
	"cmp"
	"context"
	"embed"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// Root is the path of the first page, and the start of every other.
const Root = api.ConsoleRoot

// contentPolicy allows nothing inline, and nothing from another origin.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed static templates
var files embed.FS

// Config configures a console.
type Config struct {
	Tokens []api.Token
	// Origin is the scheme, host and port at which browsers reach the console. Any other host
	// name is refused, but for localhost and IP addresses.
	Origin *url.URL
	// TemporalUI is the address of Temporal's web UI, if that is known, and Namespace the
	// workflows'.
	TemporalUI, Namespace string
	// Closing ends the streams that follow a process, which a server could not wait out.
	Closing <-chan struct{}
	Logger  hclog.Logger
}

// Console is the handler of the paths under [Root].
type Console struct {
	host      *host.Host
	config    Config
	mux       *http.ServeMux
	crossSite *http.CrossOriginProtection
	links     *tickets[api.Token]
	sessions  *tickets[*session]
	// reverts holds the operations across threads that this console has asked for, by id.
	reverts *lru.Cache[string, *revert]
}

// New returns the console of a host.
func New(h *host.Host, config Config) *Console {
	config.Logger = cmp.Or(config.Logger, hclog.NewNullLogger())
	c := &Console{
		host: h, config: config, mux: http.NewServeMux(), crossSite: http.NewCrossOriginProtection(),
		links: newTickets[api.Token](maxLinks, linkLife), sessions: newTickets[*session](maxSessions, sessionLife),
	}
	// Only a size below one is an error.
	c.reverts, _ = lru.New[string, *revert](maxReverts)
	c.route("GET static/{file}", (*visit).static)
	c.route("GET enter", (*visit).enter)
	c.route("POST sign-in", (*visit).signIn)
	c.route("POST sign-out", (*visit).signOut)

	c.route("GET {$}", signedIn((*visit).concerns))
	c.route("GET agents", signedIn((*visit).agents))
	c.route("GET p/{name}", signedIn((*visit).timeline))
	c.route("GET p/{name}/overview", signedIn((*visit).overview))
	c.route("GET p/{name}/deployments", signedIn((*visit).deployments))
	c.route("GET p/{name}/live", signedIn((*visit).live))
	c.route("GET p/{name}/runs/{run}", signedIn((*visit).run))
	c.route("GET p/{name}/state", signedIn((*visit).state))
	c.route("GET p/{name}/blame", signedIn((*visit).blame))
	c.route("GET p/{name}/search", signedIn((*visit).search))
	c.route("GET p/{name}/effects", signedIn((*visit).effects))
	c.route("GET p/{name}/plan", signedIn((*visit).plan))
	c.route("POST p/{name}/plan", signedIn((*visit).apply))
	c.route("GET p/{name}/operations/{id}", signedIn((*visit).operation))
	c.route("GET p/{name}/file", signedIn((*visit).file))
	c.route("POST p/{name}/do/{action}", signedIn((*visit).act))
	c.mux.Handle(Root, c.handle(signedIn((*visit).notFound)))
	return c
}

func (c *Console) route(pattern string, serve func(*visit) error) {
	method, path, _ := strings.Cut(pattern, " ")
	c.mux.Handle(method+" "+Root+path, c.handle(serve))
}

// Beside returns a handler that serves the console, and leaves all other paths to the API.
func (c *Console) Beside(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path+"/", Root):
			c.mux.ServeHTTP(w, r)
		case r.URL.Path == "/" && strings.Contains(r.Header.Get("Accept"), "text/html"):
			http.Redirect(w, r, Root, http.StatusSeeOther)
		default:
			api.ServeHTTP(w, r)
		}
	})
}

// URL returns the address of the first page.
func URL(origin *url.URL) string { return origin.Scheme + "://" + origin.Host + Root }

// visit is one request being served.
type visit struct {
	*Console
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// session is nil unless the browser is signed in.
	session *session
	// name is the process's, if the page has one.
	name string
}

func (c *Console) handle(serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-DNS-Prefetch-Control", "off")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		if !c.answersTo(r.Host) {
			http.Error(w, "The console does not answer to this host name. Give its address with --console-url.", http.StatusMisdirectedRequest)
			return
		}
		v := &visit{Console: c, w: w, r: r, ctx: r.Context(), name: r.PathValue("name")}
		if v.name == api.ConsoleProject {
			v.name = service.Project
		}
		v.session = v.findSession()
		err := v.readForm()
		if err == nil {
			err = serve(v)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

// answersTo refuses the names that a stranger's DNS could point at this machine.
func (c *Console) answersTo(hostAndPort string) bool {
	return isAddress(hostAndPort) || strings.EqualFold((&url.URL{Host: hostAndPort}).Hostname(), c.config.Origin.Hostname())
}

// isAddress reports whether a host is found without DNS.
func isAddress(hostAndPort string) bool {
	name := (&url.URL{Host: hostAndPort}).Hostname()
	return name == "localhost" || net.ParseIP(name) != nil
}

// explain returns an error as a page shows it.
func (v *visit) explain(err error) *fault.Error {
	f := *server.Explain(v.r, v.config.Logger, err)
	f.Hint = pointToPage(f.Hint)
	f.Message = v.byKey(f.Message)
	return &f
}

func (v *visit) fail(err error) {
	f := v.explain(err)
	v.show(page{Template: "error", Title: "That did not work", Status: server.StatusOf(f.Code), Body: f})
}

func (v *visit) notFound() error {
	return fault.New(fault.NotFound, "there is no page %.200q", v.r.URL.Path)
}

func (v *visit) static() error {
	name := "static/" + v.r.PathValue("file")
	if _, err := fs.Stat(files, name); err != nil {
		return v.notFound()
	}
	// Pages name a file with the digest of them all.
	v.w.Header().Set("Cache-Control", "max-age=86400")
	http.ServeFileFS(v.w, v.r, files, name)
	return nil
}

// number returns a parameter that is a whole number, or zero if it is absent.
func (v *visit) number(name string) (int64, error) {
	text := cmp.Or(v.r.PathValue(name), v.r.Form.Get(name), "0")
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, fault.New(fault.InvalidField, "%s must be a whole number, not %.40q", name, text).WithHint("Check the page's address.")
	}
	return int64(n), nil
}
