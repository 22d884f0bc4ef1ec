package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
)

// bench is one row's measurement. Each row has its own directory and Temporal server.
type bench struct {
	options
	ctx     context.Context
	row     string
	scratch string
	client  client.Client
	closers []func() error
	results []report.Result
}

func measure(ctx context.Context, opts options, r row) ([]report.Result, error) {
	scratch, err := os.MkdirTemp(opts.dir, "unstitch-bench-")
	if err != nil {
		return nil, err
	}
	b := &bench{options: opts, ctx: ctx, row: r.name, scratch: scratch}
	err = r.measure(b)
	for _, closer := range slices.Backward(b.closers) {
		err = errors.Join(err, closer())
	}
	return b.results, errors.Join(err, os.RemoveAll(scratch))
}

func (b *bench) onClose(closer func() error) { b.closers = append(b.closers, closer) }

// size picks between the full figure and that of a quick run.
func (b *bench) size(full, quick int) int {
	if b.quick {
		return quick
	}
	return full
}

// side is one party to a comparison.
type side struct {
	name string
	// batch is how many samples make one round's mean.
	batch int
	// sample does the work once, checks its outcome, and returns its figure.
	sample func() (float64, error)
}

// timed returns the seconds that work takes.
func timed(work func() error) (float64, error) {
	started := time.Now()
	err := work()
	return time.Since(started).Seconds(), err
}

// interleave has the sides take turns, and another go first in each round. One sample
// of each comes before, to warm it up.
func (b *bench) interleave(rounds int, sides ...side) ([]report.Series, error) {
	series := make([]report.Series, len(sides))
	for i, s := range sides {
		series[i].Name = s.name
		if _, err := s.sample(); err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	stop, err := b.profile()
	if err != nil {
		return nil, err
	}
	defer stop()
	for round := range b.size(rounds, 3) {
		for turn := range sides {
			i, sum := (round+turn)%len(sides), 0.0
			for range sides[i].batch {
				figure, err := sides[i].sample()
				if err != nil {
					return nil, fmt.Errorf("%s: %w", sides[i].name, err)
				}
				sum += figure
			}
			series[i].Rounds = append(series[i].Rounds, sum/float64(sides[i].batch))
		}
	}
	return series, nil
}

// compare adds a result whose ratio is one side over another.
func (b *bench) compare(result report.Result, rounds int, over, under side) error {
	series, err := b.interleave(rounds, over, under)
	if err == nil {
		result.Over, result.Under = series[0], series[1]
		b.results = append(b.results, result)
	}
	return err
}

// note adds a line to the last result.
func (b *bench) note(format string, args ...any) {
	last := &b.results[len(b.results)-1]
	last.Notes = append(last.Notes, fmt.Sprintf(format, args...))
}

func (b *bench) profile() (stop func(), err error) {
	if b.profiles == "" {
		return func() {}, nil
	}
	if err := os.MkdirAll(b.profiles, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(b.profiles, fmt.Sprintf("%s-%d.pprof", b.row, len(b.results)+1)))
	if err != nil {
		return nil, err
	}
	b.onClose(file.Close)
	return pprof.StopCPUProfile, pprof.StartCPUProfile(file)
}

// count writes a number with commas between its thousands.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}
