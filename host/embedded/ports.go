package embedded

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const loopbackIP = "127.0.0.1"

// The libraries take port numbers, not listeners, so a port is free for a moment
// before they bind it. Ports below the range that kernels hand out cannot go to
// an outgoing connection or another program's ":0" in that moment.
const (
	firstSparePort = 15000
	lastSparePort  = 32767
	spareAttempts  = 200
)

type ports struct{ frontend, history, matching, worker int }

func loopback(port int) string { return net.JoinHostPort(loopbackIP, strconv.Itoa(port)) }

func portOf(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

// listen binds a port, or a spare one for zero. The flag is for the hint.
func listen(port int, what, flag string) (net.Listener, error) {
	if port == 0 {
		return listenSpare()
	}
	l, err := net.Listen("tcp", loopback(port))
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, fault.New(fault.Unavailable, "cannot use port %d for %s: %v", port, what, err).
			WithHint("Choose another with %s, where 0 picks a free one.", flag)
	}
	return l, nil
}

func listenSpare() (net.Listener, error) {
	var err error
	for range spareAttempts {
		var l net.Listener
		if l, err = net.Listen("tcp", loopback(firstSparePort+rand.IntN(lastSparePort-firstSparePort+1))); err == nil {
			return l, nil
		}
	}
	return nil, fault.New(fault.Unavailable, "cannot find a free port on %s: %v", loopbackIP, err)
}

// reservePorts checks every port first, because the server exits the process
// when it cannot bind one.
func reservePorts(frontend int) (ports, error) {
	p := ports{frontend: frontend}
	for _, port := range []*int{&p.frontend, &p.history, &p.matching, &p.worker} {
		l, err := listen(*port, "Temporal", "--temporal-port")
		if err != nil {
			return ports{}, err
		}
		// Each stays bound until all are chosen, so that they differ.
		defer func() { _ = l.Close() }()
		*port = portOf(l)
	}
	return p, nil
}
