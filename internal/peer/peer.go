// Package peer finds out whose program is at the other end of a loopback connection.
package peer

import (
	"net"
	"net/netip"
)

// connection is a TCP connection as its client sees it.
type connection struct {
	client netip.AddrPort
	server netip.AddrPort
}

// IsOwner reports whether the client of a connection that this process accepted is a program of
// the same user, or of root, who could read this process's files anyway. It reports false
// where the system does not tell, and for a client that has closed its end.
func IsOwner(client, server net.Addr) bool {
	c := connection{client: addrPort(client), server: addrPort(server)}
	return c.client.Addr().IsLoopback() && c.isOwners()
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, ok := addr.(*net.TCPAddr)
	if !ok {
		return netip.AddrPort{}
	}
	return unmapped(tcp.AddrPort())
}

// unmapped gives an IPv4 address the same form, whichever kind of socket has it.
func unmapped(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
}
