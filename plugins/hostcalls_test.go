package plugins

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/guest"
)

// strictHost fails the test if it is given what a host should never see.
type strictHost struct {
	refusingHost
	t *testing.T
}

func (h strictHost) StateSet(_ context.Context, key string, value json.RawMessage) error {
	if len(key) > maxName || value != nil && !json.Valid(value) {
		h.t.Errorf("state %q was set to %q", key, value)
	}
	return nil
}

func (h strictHost) CompensateWith(_ context.Context, _ string, args json.RawMessage) error {
	if json.Unmarshal(args, new(map[string]json.RawMessage)) != nil {
		h.t.Errorf("a compensation has the arguments %q", args)
	}
	return nil
}

func (strictHost) VarSet(context.Context, string, []byte) error      { return nil }
func (strictHost) MessageSend(context.Context, string, string) error { return nil }

func (strictHost) HTTP(_ context.Context, request egress.Request) (egress.Response, error) {
	return egress.Response{Status: 200, Headers: request.Headers, Body: request.Body}, nil
}

// FuzzHostCalls plays a script of host calls, three bytes each: the function and
// its two arguments. A call may be refused, but must not panic in any other way
// or take memory past the limit.
func FuzzHostCalls(f *testing.F) {
	functions := maps.Clone(envFunctions)
	maps.Copy(functions, userFunctions)
	maps.Copy(functions, fileFunctions)
	names := slices.Sorted(maps.Keys(functions))
	for i := range names {
		f.Add([]byte{byte(i), 1, 2, byte(i), 3, 0x81, byte(i), 0xff, 0x41}, []byte("key"), []byte(`{"url":"u","headers":{"a":"b"}}`), uint64(1)<<63)
	}
	f.Fuzz(func(t *testing.T, script, first, second []byte, number uint64) {
		const limit = 1 << 20
		if len(first)+len(second) > limit/2 {
			t.Skip()
		}
		call := guest.Call{Input: first, Host: strictHost{refusingHost{hclog.NewNullLogger()}, t}}
		in := newInstance(t.Context(), call, &poolShare{pool: &memoryPool{size: limit}, limit: limit}, new(sync.Pool))
		values := []uint64{0, in.give(first), in.give(second), number}
		// The low bits pick an earlier value, and the high bits move it a little.
		argument := func(b byte) uint64 { return values[int(b&0x1f)%len(values)] + uint64(int8(b)>>5) }
		for step := range slices.Chunk(script[:len(script)/3*3], 3) {
			func() {
				in.failure = nil
				defer func() {
					if cause := recover(); cause != nil && in.failure == nil {
						panic(cause)
					}
				}()
				values = append(values, functions[names[int(step[0])%len(names)]].run(in, argument(step[1]), argument(step[2])))
			}()
			if used := in.budget.used; used < in.blocks.size() || used > limit {
				t.Fatalf("%d bytes are charged for %d", used, in.blocks.size())
			}
		}
	})
}
