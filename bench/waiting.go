package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
)

// slowModel is a provider on loopback that answers each request after a wait.
type slowModel struct {
	wait func()
	// mu makes a step of raising open and mostOpen.
	mu                       sync.Mutex
	requests, open, mostOpen atomic.Int64
}

func (m *slowModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	m.requests.Add(1)
	m.mu.Lock()
	m.mostOpen.Store(max(m.mostOpen.Load(), m.open.Add(1)))
	m.mu.Unlock()
	m.wait()
	m.open.Add(-1)
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Hello."},"finish_reason":"stop"}]}`, "\n\ndata: [DONE]\n\n")
}

func (b *bench) withSlowModel(postgres bool, m *slowModel) (*server, error) {
	provider := httptest.NewServer(m)
	b.onClose(func() error { provider.Close(); return nil })
	return b.newServer(postgres, fmt.Sprintf("model: openai:slow\nmodel_options: {base_url: %q, api: chat}", provider.URL+"/v1"))
}

// askAll sends one message to each of some threads at once, and returns the seconds until the last reply.
func (s *server) askAll(threads int) (float64, error) {
	return timed(func() error {
		return together(threads, func(i int) error {
			run, err := s.Ask(s.ctx, serverAgent+"/"+threadKey(i), "Hello?")
			if err == nil && run.Response != "Hello." {
				err = fmt.Errorf("thread %d got %q: %s", i, run.Response, run.Error)
			}
			return err
		})
	})
}

// activeThreads holds many threads that talk at once against one alone.
func (b *bench) activeThreads(postgres bool) error {
	threads := b.size(200, 20)
	m := &slowModel{wait: func() { time.Sleep(time.Second) }}
	s, err := b.withSlowModel(postgres, m)
	if err != nil {
		return err
	}
	burst := func(threads int) func() (float64, error) {
		return func() (float64, error) {
			if err := s.awaitQuiet(); err != nil {
				return 0, err
			}
			return s.askAll(threads)
		}
	}
	all := side{fmt.Sprintf("the last reply of %d", threads), 1, burst(threads)}
	one := side{"one alone", 1, burst(1)}
	title := fmt.Sprintf("%d threads at once on a model that takes a second, against one (%s)", threads, storeName(postgres))
	if err := b.compare(report.Result{Title: title, Target: report.Target{Bound: 4}}, 5, all, one); err != nil {
		return err
	}
	b.note("The model had up to %d requests at once.", m.mostOpen.Load())
	return nil
}

// waiting keeps many model calls open together for a minute, and counts the requests.
func (b *bench) waiting() error {
	threads, hold := b.size(1000, 50), time.Duration(b.size(60, 5))*time.Second
	answer := make(chan struct{})
	m := &slowModel{wait: func() { <-answer }}
	s, err := b.withSlowModel(false, m)
	if err != nil {
		return err
	}
	var cores, resident float64
	err = together(2, func(i int) (err error) {
		if i == 0 {
			_, err = s.askAll(threads)
			return err
		}
		defer close(answer)
		for deadline := time.Now().Add(3 * time.Minute); m.open.Load() < int64(threads); time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				return fmt.Errorf("only %d of %d calls were open at once", m.open.Load(), threads)
			}
		}
		if cores, err = s.cores(hold); err == nil {
			resident, _, err = memory(s.info.PID)
		}
		return err
	})
	if err != nil {
		return err
	}
	b.results = append(b.results, report.Result{
		Title: fmt.Sprintf("Requests for %s model calls that all wait %s, against the calls", count(threads), hold),
		Unit:  report.Count, Target: report.Target{Bound: 1},
		Over: figure("requests", float64(m.requests.Load())), Under: figure("calls", float64(threads)),
	})
	b.note("While they waited, the host and Temporal used %s and %s.", report.Cores.Format(cores), report.Bytes.Format(resident))
	return nil
}
