package server

import (
	"cmp"
	"io"
	"net/http"
	"time"
)

const (
	// bodyPatience is how far a request's body may fall behind minBodyRate, which is in
	// bytes a second. A limit on the whole would not suit both a message and an import.
	bodyPatience = 30 * time.Second
	minBodyRate  = 1 << 10
)

// pacedBody fails a read once the sender has fallen too far behind. Only the time spent
// waiting for the sender counts.
type pacedBody struct {
	io.ReadCloser
	control          *http.ResponseController
	patience, credit time.Duration
	ended            bool
}

// pace returns a request's body with a deadline. That also holds if the body is never
// read, since the server then drains it.
func (s *server) pace(w http.ResponseWriter, r *http.Request) io.ReadCloser {
	if r.Body == http.NoBody {
		// A deadline would end a call that waits.
		return r.Body
	}
	patience := cmp.Or(s.BodyPatience, bodyPatience)
	b := &pacedBody{ReadCloser: r.Body, control: http.NewResponseController(w), patience: patience, credit: patience}
	b.setDeadline()
	return b
}

func (b *pacedBody) setDeadline() {
	// This fails only for a call that has no connection.
	_ = b.control.SetReadDeadline(time.Now().Add(b.credit))
}

func (b *pacedBody) Read(p []byte) (int, error) {
	// The server lifts the deadline at the body's end, and it must stay lifted.
	if !b.ended {
		b.setDeadline()
	}
	began := time.Now()
	n, err := b.ReadCloser.Read(p)
	earned := time.Duration(n) * time.Second / minBodyRate
	b.credit = min(b.credit-time.Since(began)+earned, b.patience)
	b.ended = err != nil
	return n, err
}
