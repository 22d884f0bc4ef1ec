package embedded

import (
	"context"
	"crypto/subtle"
	"net"
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.temporal.io/server/common/authorization"
	"google.golang.org/grpc/metadata"
	grpcpeer "google.golang.org/grpc/peer"

	"github.com/unstitch-dev/unstitch/internal/peer"
)

const (
	// rememberedConnections bounds the gate's memory. One that it forgets is looked up again.
	rememberedConnections = 1024

	notTheOwner = "This Temporal server belongs to another user, or the system does not tell whose connection this is."
)

// gate admits the programs of the user who runs the server, and whoever has its token.
type gate struct {
	token string
	// owners is keyed by the pointer that a connection gives for its client's address. Unlike
	// the address itself, that cannot pass to a later connection.
	owners *lru.Cache[net.Addr, bool]
}

func newGate(token string) (*gate, error) {
	owners, err := lru.New[net.Addr, bool](rememberedConnections)
	return &gate{token: token, owners: owners}, err
}

func (g *gate) isOwner(client, server net.Addr) bool {
	owner, known := g.owners.Get(client)
	if !known {
		owner = peer.IsOwner(client, server)
		g.owners.Add(client, owner)
	}
	return owner
}

func (g *gate) isToken(given string) bool {
	return g.token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(g.token)) == 1
}

// Authorize decides on each call to the gRPC port.
func (g *gate) Authorize(ctx context.Context, _ *authorization.Claims, _ *authorization.CallTarget) (authorization.Result, error) {
	allowed := authorization.Result{Decision: authorization.DecisionAllow}
	for _, header := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		if g.isToken(strings.TrimPrefix(header, "Bearer ")) {
			return allowed, nil
		}
	}
	caller, ok := grpcpeer.FromContext(ctx)
	if ok && g.isOwner(caller.Addr, caller.LocalAddr) {
		return allowed, nil
	}
	return authorization.Result{Decision: authorization.DecisionDeny, Reason: notTheOwner + " Give the host's token as the API key."}, nil
}

type connectionKey struct{}

// withConnection lets [gate.guard] see a request's connection.
func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn)
}

// guard decides on each request to the web UI.
func (g *gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connectionKey{}).(net.Conn)
		_, password, _ := r.BasicAuth()
		if !g.isToken(password) && !g.isOwner(conn.RemoteAddr(), conn.LocalAddr()) {
			w.Header().Set("WWW-Authenticate", `Basic realm="Temporal"`)
			http.Error(w, notTheOwner+" Sign in with any name, and the host's token as the password.", http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		next.ServeHTTP(w, r)
	})
}
