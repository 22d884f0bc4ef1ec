package journal_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/journal"
)

func liveHeap() int64 {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAFollowerHoldsOnlyAFewLargeEntries(t *testing.T) {
	const entries, size = 60, 500 << 10
	p := testjournal.Deploy(t, testjournal.Open(t, new(must(dsn.Parse("", t.TempDir())))), "name: p")
	for i := range entries {
		p.Set("k"+strconv.Itoa(i), `"`+strings.Repeat(" ", size)+`"`)
	}
	before := liveHeap()
	var large int
	var last int64
	errDone := errors.New("done")
	err := p.Store.Follow(context.Background(), "p", journal.Follower{Entry: func(e journal.Entry) error {
		check.Equal(t, e.Seq, last+1)
		last = e.Seq
		if len(e.Data) < size {
			return nil
		}
		large++
		if large == 1 {
			if held := liveHeap() - before; held > 10*size {
				t.Errorf("the follower holds %d bytes", held)
			}
		}
		if large == entries {
			return errDone
		}
		return nil
	}})
	check.Equal(t, errors.Is(err, errDone), true)
}
