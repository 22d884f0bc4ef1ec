package embedded

import (
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	uiapi "github.com/temporalio/ui-server/v2/server/api"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/csrf"
	"github.com/temporalio/ui-server/v2/server/headers"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
)

// webUI serves Temporal's web UI to those whom the gate admits. It also checks the Host
// header, or a web page could drive the UI by pointing a name of its own at 127.0.0.1.
type webUI struct {
	listener net.Listener
	server   *http.Server
}

// listenUI takes the port before the server starts, so a taken one fails fast.
func listenUI(port int) (*webUI, error) {
	l, err := listen(port, "the Temporal web UI", "--ui-port")
	if err != nil {
		return nil, err
	}
	return &webUI{listener: l}, nil
}

func (u *webUI) url() string { return "http://" + u.listener.Addr().String() }

func (u *webUI) serve(temporalAddress, namespace string, g *gate, log hclog.Logger) error {
	routes, err := uiRoutes(temporalAddress, namespace, log)
	if err != nil {
		return err
	}
	u.server = &http.Server{
		Handler:           localOnly(g.guard(routes)),
		ConnContext:       withConnection,
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	go func() { _ = u.server.Serve(u.listener) }() // It ends with ErrServerClosed.
	return nil
}

// uiRoutes mounts the UI's pages and API. The UI's own server is not used, since it can only
// listen on a port of its own, which nothing would guard.
func uiRoutes(temporalAddress, namespace string, log hclog.Logger) (http.Handler, error) {
	// Some browsers drop a secure cookie over plain HTTP.
	const secureCookie = false
	config, err := uiconfig.NewConfigProviderWithRefresh(&uiconfig.Config{
		TemporalGRPCAddress: temporalAddress,
		EnableUI:            true,
		DefaultNamespace:    namespace,
		DisableNewsFetch:    true,
		CORS:                uiconfig.CORS{CookieInsecure: !secureCookie},
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	pages, err := fs.Sub(assets, "local")
	if err != nil {
		return nil, err
	}
	routes := echo.New()
	// It would log to standard output, which is not ours, each time that a browser leaves a page.
	routes.Logger.SetOutput(log.StandardWriter(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}))
	routes.Use(
		middleware.Recover(),
		middleware.Secure(),
		csrf.EnsureTokenCookie(secureCookie),
		middleware.CSRFWithConfig(csrf.MiddlewareConfig(config, secureCookie)),
	)
	route.SetHealthRoute(routes)
	route.SetRenderRoute(routes, "/")
	return routes, errors.Join(
		route.SetAPIRoutes(routes, config, []uiapi.Middleware{headers.WithForwardHeaders([]string{"Caller-Type"})}),
		route.SetUIRoutes(routes, "", pages, config),
	)
}

func (u *webUI) close() error {
	var err error
	if u.server != nil {
		err = u.server.Close()
	}
	// The server closes the listener only if it has begun to serve.
	if closeErr := u.listener.Close(); !errors.Is(closeErr, net.ErrClosed) {
		err = errors.Join(err, closeErr)
	}
	return err
}

// localOnly admits any port, so that SSH and container forwards work.
func localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := (&url.URL{Host: r.Host}).Hostname()
		if addr, _ := netip.ParseAddr(name); !addr.IsLoopback() && !strings.EqualFold(name, "localhost") {
			http.Error(w, "The Temporal web UI answers only to localhost and 127.0.0.1.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
