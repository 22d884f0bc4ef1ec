//go:build unix

package peer

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// connect returns both ends of a new loopback connection.
func connect(t *testing.T) (client net.Conn, c connection) {
	listener := check.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	client = check.Must(net.Dial("tcp", listener.Addr().String()))(t)
	t.Cleanup(func() { _ = client.Close() })
	server := check.Must(listener.Accept())(t)
	t.Cleanup(func() { _ = server.Close() })
	return client, connection{client: addrPort(server.RemoteAddr()), server: addrPort(server.LocalAddr())}
}

func TestEachWayFindsTheClient(t *testing.T) {
	_, c := connect(t)
	check.Equal(t, c.isFromThisProcess(), true)
	ways := map[string]func() (int, bool){}
	if runtime.GOOS == "linux" {
		ways["proc"] = c.userByProc
	}
	if _, err := exec.LookPath("lsof"); err == nil {
		ways["lsof"] = c.userByLsof
	}
	for name, find := range ways {
		t.Run(name, func(t *testing.T) {
			uid, found := find()
			check.Equal(t, found, true)
			check.Equal(t, uid, os.Geteuid())
		})
	}
}

func TestAClientThatHasClosedIsNobodys(t *testing.T) {
	client, c := connect(t)
	check.OK(t, client.Close())
	check.Equal(t, c.isOwners(), false)
}

func TestAListingGivesTheClientsUserAndNotTheServers(t *testing.T) {
	c := connection{client: netip.MustParseAddrPort("127.0.0.1:50000"), server: netip.MustParseAddrPort("127.0.0.1:7233")}
	const server = "p10\nu501\nf7\nn127.0.0.1:7233->127.0.0.1:50000\n"
	_, found := c.userInListing(server)
	check.Equal(t, found, false)
	uid, _ := c.userInListing(server + "p11\nu502\nf3\nn127.0.0.1:50000->127.0.0.1:7233\n")
	check.Equal(t, uid, 502)
}
