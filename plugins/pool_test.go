package plugins

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// draw grows a share in the background, and returns whether that has succeeded so far.
func draw(ctx context.Context, share *poolShare, total int64) (granted func() bool) {
	var mu sync.Mutex
	err := errors.New("waiting")
	go func() {
		result := share.growTo(ctx, total)
		mu.Lock()
		defer mu.Unlock()
		err = result
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		return err == nil
	}
}

func TestSmallCallsFillHalfOfThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := &memoryPool{size: 100 * poolStep}
		started := 0
		for range 60 {
			if draw(t.Context(), &poolShare{pool: pool, limit: 32 * poolStep}, 1)() {
				started++
			}
		}
		if started != 51 {
			t.Errorf("%d calls started", started)
		}
	})
}

func TestALargeCallKeepsItsPlaceUntilItGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := &memoryPool{size: 10 * poolStep}
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		first := draw(t.Context(), &poolShare{pool: pool, limit: poolStep}, 1)
		large := draw(ctx, &poolShare{pool: pool, limit: pool.size}, 1)
		small := draw(t.Context(), &poolShare{pool: pool, limit: poolStep}, 1)
		if !first() || large() || small() {
			t.Fatalf("started: %v, %v, %v", first(), large(), small())
		}
		giveUp()
		if large() || !small() {
			t.Errorf("started after the large call gave up: %v, %v", large(), small())
		}
	})
}

// A deadlock would fail the test, since synctest detects one.
func TestGrowingCallsStayInThePoolAndAllEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := &memoryPool{size: 20 * poolStep}
		var calls sync.WaitGroup
		for seed := range uint64(300) {
			calls.Go(func() {
				random := rand.New(rand.NewPCG(seed, 1))
				share := &poolShare{pool: pool, limit: 1 + random.Int64N(pool.size)}
				defer share.release()
				for total := int64(1); total <= share.limit; total += random.Int64N(3 * poolStep) {
					err := share.growTo(t.Context(), total)
					pool.mu.Lock()
					if err != nil || share.drawn < total || pool.used > pool.size {
						t.Errorf("asked for %d and got %d, with %d in use: %v", total, share.drawn, pool.used, err)
					}
					pool.mu.Unlock()
					time.Sleep(time.Duration(random.IntN(100)))
				}
			})
		}
		calls.Wait()
		if pool.used != 0 {
			t.Errorf("%d bytes were never given back", pool.used)
		}
	})
}
