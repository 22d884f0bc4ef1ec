package embedded

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	uiserver "github.com/temporalio/ui-server/v2/server"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/server_options"
)

// webUI is Temporal's UI server behind a proxy that checks the Host header. The
// UI has no login, so without the check a web page could drive it by pointing a
// name of its own at 127.0.0.1.
type webUI struct {
	listener net.Listener
	front    *http.Server
	back     *uiserver.Server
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

func (u *webUI) serve(ctx context.Context, temporalAddress, namespace string, log hclog.Logger) error {
	spare, err := listenSpare()
	if err != nil {
		return err
	}
	port := portOf(spare)
	u.back = uiserver.NewServer(server_options.WithConfigProvider(&uiconfig.Config{
		TemporalGRPCAddress: temporalAddress,
		Host:                loopbackIP,
		Port:                port,
		EnableUI:            true,
		DefaultNamespace:    namespace,
		DisableNewsFetch:    true,
		HideLogs:            true,
		// Without this, some browsers drop the CSRF cookie over plain HTTP.
		CORS: uiconfig.CORS{CookieInsecure: true},
	}))
	if err := spare.Close(); err != nil {
		return err
	}
	go func() {
		if err := u.back.Start(); err != nil {
			log.Error("the Temporal web UI stopped", "error", err)
		}
	}()
	err = await(ctx, "the Temporal web UI", func() error {
		conn, err := net.Dial("tcp", loopback(port))
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		return err
	}

	errorLog := log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: loopback(port)})
	proxy.Transport = &http.Transport{IdleConnTimeout: time.Minute}
	proxy.ErrorLog = errorLog
	u.front = &http.Server{Handler: localOnly(proxy), ReadHeaderTimeout: 10 * time.Second, ErrorLog: errorLog}
	go func() { _ = u.front.Serve(u.listener) }() // It ends with ErrServerClosed.
	return nil
}

func (u *webUI) close() error {
	var err error
	if u.front != nil {
		err = u.front.Close()
	}
	if u.back != nil {
		u.back.Stop()
	}
	// The proxy closes the listener only if it has begun to serve.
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
