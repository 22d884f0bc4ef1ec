package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
)

// Local returns a client that calls a handler in this process, with no socket and no
// token.
func Local(handler http.Handler) *Client {
	return &Client{base: "http://local", http: &http.Client{Transport: direct{handler}}}
}

type direct struct{ handler http.Handler }

// RoundTrip streams the reply, since an export can be larger than memory.
func (d direct) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	req = req.Clone(ctx)
	req.Body = cmp.Or(req.Body, io.ReadCloser(http.NoBody))
	r, w := io.Pipe()
	reply := &piped{PipeReader: r, w: w, header: http.Header{}, begun: make(chan struct{}), done: make(chan struct{}), cancel: cancel}
	go reply.serve(d.handler, req)
	<-reply.begun
	if err := ctx.Err(); err != nil {
		_ = reply.Close()
		return nil, err
	}
	return &http.Response{StatusCode: reply.status, Header: reply.header, Body: reply, ContentLength: -1, Request: req}, nil
}

// piped is a handler's writer, and the body of its caller's response.
type piped struct {
	*io.PipeReader
	w           *io.PipeWriter
	header      http.Header
	status      int
	begun, done chan struct{}
	cancel      context.CancelFunc
}

func (p *piped) serve(handler http.Handler, req *http.Request) {
	defer func() {
		var cut error
		if reason := recover(); reason == any(http.ErrAbortHandler) {
			cut = io.ErrUnexpectedEOF
		} else if reason != nil {
			panic(reason)
		}
		p.WriteHeader(http.StatusOK)
		_, _ = p.w.CloseWithError(cut), req.Body.Close()
		close(p.done)
	}()
	handler.ServeHTTP(p, req)
}

func (p *piped) Header() http.Header { return p.header }

func (p *piped) WriteHeader(status int) {
	if p.status == 0 {
		p.status = status
		close(p.begun)
	}
}

func (p *piped) Write(data []byte) (int, error) {
	p.WriteHeader(http.StatusOK)
	return p.w.Write(data)
}

// Close waits for the handler, so that the caller may close the host next.
func (p *piped) Close() error {
	p.cancel()
	err := p.PipeReader.Close()
	<-p.done
	return err
}
