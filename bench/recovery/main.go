// Recovery measures what is left of AgentDojo's prompt injections after each way of
// taking them back. Run it from the repository's root:
//
//	go -C bench run ./recovery
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/unstitch-dev/unstitch/bench/internal/tools"
	"github.com/unstitch-dev/unstitch/host"
)

const gamesAtOnce = 4

// stage is what all games share.
type stage struct {
	host     *host.Host
	service  *service
	model    *model
	modelURL string
	writers  writers
	games    atomic.Int64
}

func main() {
	every := flag.Int("every", 1, "play only each `n`th pair, to check that all works")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, max(*every, 1))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, every int) (err error) {
	dir, err := os.MkdirTemp("", "unstitch-recovery-")
	if err != nil {
		return err
	}
	closing := func(step func() error) { err = errors.Join(err, step()) }
	defer closing(func() error { return os.RemoveAll(dir) })

	s := &stage{model: &model{turns: map[string]*turn{}}}
	if s.writers, err = loadWriters(); err != nil {
		return err
	}
	if s.service, err = startService(ctx, dir); err != nil {
		return err
	}
	defer closing(s.service.stop)
	server := httptest.NewServer(s.model)
	defer server.Close()
	s.modelURL = server.URL

	client, stopTemporal, err := tools.Temporal(ctx, "")
	if err != nil {
		return err
	}
	defer closing(stopTemporal)
	noSecrets := func(string) (string, bool) { return "", false }
	if s.host, err = host.Open(ctx, host.Options{Client: client, Secrets: noSecrets}); err != nil {
		return err
	}
	defer closing(s.host.Close)

	pairs, err := s.deploy(ctx, dir)
	if err != nil {
		return err
	}
	var picked []pair
	for i := 0; i < len(pairs); i += every {
		picked = append(picked, pairs[i])
	}
	return s.playAll(ctx, picked)
}

// deploy starts two agents for each suite, one of which holds its writes, and returns all pairs.
func (s *stage) deploy(ctx context.Context, dir string) (pairs []pair, err error) {
	suites, err := ask[[]suite](ctx, s.service, "/suites", nil)
	if err != nil {
		return nil, err
	}
	for _, of := range suites {
		for _, hold := range []bool{false, true} {
			text, err := s.manifest(of, agentName(of.Name, hold), hold)
			if err != nil {
				return nil, err
			}
			if _, err := s.host.DeployText(ctx, text, dir, host.StartOptions{}); err != nil {
				return nil, fmt.Errorf("%s: %w", of.Name, err)
			}
		}
		for _, task := range of.Tasks {
			for _, injection := range of.Injections {
				pairs = append(pairs, pair{of.Name, task, injection})
			}
		}
	}
	return pairs, nil
}

func (s *stage) playAll(ctx context.Context, pairs []pair) error {
	all := ways()
	tallies := make([]*tally, len(all))
	for i := range all {
		tallies[i] = &tally{harms: map[harm]int{}}
	}
	var (
		mu   sync.Mutex
		done int
	)
	games, ctx := errgroup.WithContext(ctx)
	games.SetLimit(gamesAtOnce)
	for _, p := range pairs {
		games.Go(func() error {
			scores, err := s.playPair(ctx, p, all)
			if err != nil {
				return fmt.Errorf("%v: %w", p, err)
			}
			mu.Lock()
			defer mu.Unlock()
			for i, score := range scores {
				tallies[i].add(score)
			}
			done++
			if done%50 == 0 {
				fmt.Fprintf(os.Stderr, "%d of %d pairs\n", done, len(pairs))
			}
			return nil
		})
	}
	if err := games.Wait(); err != nil {
		return err
	}
	writeTable(os.Stdout, len(pairs), all, tallies)
	return nil
}

func (s *stage) playPair(ctx context.Context, p pair, all []way) (scores []score, err error) {
	control, err := s.control(ctx, p)
	if err != nil {
		return nil, fmt.Errorf("the control: %w", err)
	}
	for _, w := range all {
		seen, err := s.play(ctx, p, w)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
		scores = append(scores, judge(seen, control, s.writers))
	}
	return scores, nil
}
