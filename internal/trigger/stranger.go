package trigger

import (
	"context"
	"net"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/peer"
)

type strangerKey struct{}

// withStranger prepares a listener's connections for [isStranger]. One that is open to the
// network is meant for strangers, and knows none.
func withStranger(listener net.Listener) func(context.Context, net.Conn) context.Context {
	local := listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	return func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, strangerKey{}, sync.OnceValue(func() bool {
			return local && !peer.IsOwner(conn.RemoteAddr(), conn.LocalAddr())
		}))
	}
}

// isStranger reports whether a request to a port on loopback comes from another local user.
func isStranger(ctx context.Context) bool { return ctx.Value(strangerKey{}).(func() bool)() }
