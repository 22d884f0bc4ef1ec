package testjournal

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// Loss is what a proxy does to the commit of a transaction that wrote.
type Loss int

// The losses. Each but the first ends the client's connection.
const (
	// NoLoss carries the commit and its answer.
	NoLoss Loss = iota
	// LostAnswer lets the commit through.
	LostAnswer
	// LostCommit does not.
	LostCommit
	// LateCommit lets it through only once the client has asked what became of it.
	LateCommit
)

// Proxy stands in front of PostgreSQL, and fails as a network does.
type Proxy struct {
	// URL is the database's, through the proxy.
	URL *url.URL
	// Lost counts the commits that met a loss.
	Lost atomic.Int64

	generation atomic.Int64
	choose     atomic.Pointer[func() Loss]
	// late carries a commit that was held back, and returns when it is answered.
	late chan func()
}

// NewProxy starts a proxy for a database.
func NewProxy(t testing.TB, database *url.URL) *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	p := &Proxy{URL: new(*database), late: make(chan func(), 1)}
	p.URL.Host = listener.Addr().String()
	p.Lose(func() Loss { return NoLoss })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, database.Host)
		}
	}()
	return p
}

// Silence makes the connections that are open swallow all that they get.
func (p *Proxy) Silence() { p.generation.Add(1) }

// Lose has a function choose what happens to each commit.
func (p *Proxy) Lose(choose func() Loss) { p.choose.Store(&choose) }

func (p *Proxy) serve(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	born, answered := p.generation.Load(), make(chan struct{})
	var deaf atomic.Bool
	go func() {
		defer close(answered)
		defer client.Close()
		p.carry(server, born, func(message []byte) bool {
			if deaf.Load() {
				return false
			}
			_, err := client.Write(message)
			return err == nil
		})
	}()
	finish := func(commit []byte) {
		_, _ = server.Write(commit)
		<-answered
		_ = server.Close()
	}
	loss := NoLoss
	p.carry(client, born, func(message []byte) bool {
		if bytes.Contains(message, []byte("; COMMIT")) || bytes.Contains(message, []byte("COMMIT; RESET")) {
			loss = (*p.choose.Load())()
		}
		if loss == NoLoss {
			_, err := server.Write(message)
			p.releaseLate(message)
			return err == nil
		}
		p.Lost.Add(1)
		if loss == LateCommit {
			p.late <- func() { finish(message) }
		}
		if loss == LostAnswer {
			// The client is cut off only once the commit stands, or it could ask first and win.
			deaf.Store(true)
			finish(message)
		}
		_ = client.Close()
		return false
	})
	if loss != LateCommit {
		_ = server.Close()
	}
}

// releaseLate lets a commit that was held back race with the question of what became of it.
func (p *Proxy) releaseLate(message []byte) {
	if !bytes.Contains(message, []byte("RETURNING done")) {
		return
	}
	select {
	case late := <-p.late:
		go late()
	default:
	}
}

func (p *Proxy) carry(from io.Reader, born int64, deliver func(message []byte) (goOn bool)) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || p.generation.Load() == born && !deliver(buffer[:n]) {
			return
		}
	}
}
