package plugins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tetratelabs/wazero/experimental"
)

const (
	// maxRecycled is the largest linear memory kept for another call.
	maxRecycled = 64 << 20
	// blockOverhead is charged for the bookkeeping of each block, so that empty
	// ones are not free.
	blockOverhead = 64
	wordSize      = 8
)

// budget is a call's memory limit. Linear memory, blocks and the values that
// the host holds for the call all draw on it.
type budget struct {
	ctx         context.Context
	share       *poolShare
	limit, used int64
	// refused explains a guest that dies soon after: most languages trap when
	// memory.grow fails, without saying why.
	refused bool
	// starved reports that the call ended while it waited for other calls' memory.
	starved bool
}

// take draws n bytes, or returns them when n is negative.
func (b *budget) take(n int64) bool {
	if n > b.limit-b.used {
		b.refused = true
		return false
	}
	if b.share.growTo(b.ctx, b.used+n) != nil {
		b.refused, b.starved = true, true
		return false
	}
	b.used += n
	return true
}

func (b *budget) exceeded() error {
	switch {
	case b.starved:
		return errors.New("the tool was waiting for memory that other calls held")
	case b.limit == b.share.pool.size:
		return fmt.Errorf("the tool ran out of memory: the host's limit for all calls is %s", formatSize(b.limit))
	}
	return fmt.Errorf("the tool ran out of memory: its memory limit is %s", formatSize(b.limit))
}

// linearMemory backs a guest's memory with a recycled buffer. The buffer is all
// zeros between its length and its capacity.
type linearMemory struct {
	budget *budget
	pool   *sync.Pool
	buffer []byte
}

// Allocate implements experimental.MemoryAllocator.
func (m *linearMemory) Allocate(_, _ uint64) experimental.LinearMemory {
	if recycled, ok := m.pool.Get().(*[]byte); ok {
		m.buffer = *recycled
	}
	return m
}

// Reallocate implements experimental.LinearMemory.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if !m.budget.take(int64(size) - int64(len(m.buffer))) {
		return nil
	}
	if size > uint64(cap(m.buffer)) {
		m.buffer = append(make([]byte, 0, min(2*size, uint64(m.budget.limit))), m.buffer...)
	}
	m.buffer = m.buffer[:size]
	return m.buffer[:size:size]
}

// Free implements experimental.LinearMemory. It does nothing, because wazero
// calls it while a guest that exits is still on the stack, and not at all when
// instantiation fails.
func (*linearMemory) Free() {}

func (m *linearMemory) recycle() {
	if cap(m.buffer) > 0 && cap(m.buffer) <= maxRecycled {
		clear(m.buffer)
		empty := m.buffer[:0]
		m.pool.Put(&empty)
	}
	m.buffer = nil
}

// span is bytes in Extism memory, and the address that the guest knows them by.
type span struct {
	address uint64
	data    []byte
}

// blocks is Extism memory: what guest and host pass to each other. A block's
// handle is its address, and addresses are never used twice, so that freeing a
// block again is harmless.
type blocks struct {
	budget *budget
	live   []span // by address
	end    uint64
	// recent is the index of the block last touched, since guests copy a word a call.
	recent int
}

func (b *blocks) alloc(size uint64) (span, error) {
	if size > uint64(b.budget.limit) || !b.budget.take(int64(size)+blockOverhead) {
		return span{}, b.budget.exceeded()
	}
	// The spare word lets a guest move the last few bytes of a block as one.
	block := span{address: b.end + wordSize, data: make([]byte, size, size+wordSize)}
	b.end = block.address + (size+wordSize)&^(wordSize-1)
	b.live = append(b.live, block)
	return block, nil
}

func (b *blocks) search(address uint64) (index int, exact bool) {
	return slices.BinarySearchFunc(b.live, address, func(block span, address uint64) int {
		return cmp.Compare(block.address, address)
	})
}

// get returns the block with a handle, or nil when there is none.
func (b *blocks) get(handle uint64) []byte {
	if i, ok := b.search(handle); ok {
		return b.live[i].data
	}
	return nil
}

func (b *blocks) free(handle uint64) {
	if i, ok := b.search(handle); ok {
		b.budget.take(-int64(len(b.live[i].data)) - blockOverhead)
		b.live = slices.Delete(b.live, i, i+1)
	}
}

func (b *blocks) reset() {
	b.budget.take(-b.size() - int64(len(b.live))*blockOverhead)
	b.live = nil
}

func (b *blocks) size() (total int64) {
	for _, block := range b.live {
		total += int64(len(block.data))
	}
	return total
}

// at returns size bytes from an address, or nil unless they are all in one block.
func (b *blocks) at(address, size uint64) []byte {
	if b.recent >= len(b.live) || address-b.live[b.recent].address >= uint64(len(b.live[b.recent].data)) {
		i, exact := b.search(address)
		if !exact {
			i--
		}
		if i < 0 {
			return nil
		}
		b.recent = i
	}
	block := b.live[b.recent]
	offset, room := address-block.address, uint64(cap(block.data))
	if offset > room || size > room-offset {
		return nil
	}
	return block.data[offset : offset+size]
}
