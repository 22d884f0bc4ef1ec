package plugins_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/plugins"
)

const (
	importAlloc  = "extism:host/env alloc I I"
	importDelete = "extism:host/user state_delete I -"
)

// branching calls function 1 twice at each of 100 levels, and has no loop.
var branching = opGlobalGet + opIf +
	opGlobalGet + i32(-1) + opAdd + opGlobalSet + call(1) + opDrop + call(1) + opDrop + opGlobalGet + i32(1) + opAdd + opGlobalSet +
	opEnd + i32(0)

var runaways = map[string]struct {
	assembly
	want string
}{
	"trap":           {assembly{code: opUnreachable}, "crashed (unreachable)"},
	"status":         {assembly{code: i32(7)}, "failed with status 7"},
	"loop":           {assembly{code: forever("")}, "timed out"},
	"recursion":      {assembly{imports: []string{importAlloc}, code: branching}, "timed out"},
	"bulk writes":    {assembly{code: i32(100) + opMemoryGrow + opDrop + forever(i32(0)+i32(1)+i32(100<<16)+opMemoryFill)}, "timed out"},
	"deep recursion": {assembly{code: call(0)}, "stack overflow"},
	"memory growth":  {assembly{code: i32(1024) + opMemoryGrow}, "memory limit is 8 MiB"},
	"table growth":   {assembly{code: opNullFunc + i32(50_000_000) + opTableGrow}, "failed with status -1"},
	"one huge block": {assembly{imports: []string{importAlloc}, code: i64(-1) + call(0) + opUnreachable}, "memory limit is 8 MiB"},
	"empty blocks":   {assembly{imports: []string{importAlloc}, code: forever(i64(0) + call(0) + opDrop)}, "memory limit is 8 MiB"},
	"messages": {assembly{imports: []string{"extism:host/user message_send II -"}, code: forever(i64(0) + i64(0) + call(0))},
		"memory limit is 8 MiB"},
	"false handle": {assembly{imports: []string{importDelete}, code: i64(12345) + call(0) + i32(0)}, "not a memory handle"},
	"stray address": {assembly{imports: []string{"extism:host/env load_u8 I i"}, code: i64(-1) + call(0)},
		"outside any memory that it allocated"},
}

func TestRunawayModulesEndAsErrors(t *testing.T) {
	for name, c := range runaways {
		t.Run(name, func(t *testing.T) {
			p := load(t, c.bytes())
			p.Plugin.Limits.Memory = 8 << 20
			if c.want == "timed out" {
				p.Plugin.Limits.Timeout = shortLimit
			}
			p.wantError("run", `{}`, c.want)
		})
	}
}

func TestLogIsBounded(t *testing.T) {
	code := ""
	for range 1100 {
		code += i64(0) + call(0)
	}
	p := load(t, assembly{imports: []string{"extism:host/env log_info I -"}, code: code + i32(0)}.bytes())
	p.call("run", `{}`)
	if events := p.host.events; len(events) != 1001 || events[1000] != "warn the call logged 1000 lines; the rest are dropped" {
		t.Errorf("%d lines, ending %q", len(events), events[len(events)-1])
	}
}

func TestRecycledMemoryIsClean(t *testing.T) {
	// It returns the byte at an address in a grown page, and then sets it.
	code := i32(1) + opMemoryGrow + opDrop + i32(100_000) + opLoadByte + i32(100_000) + i32(1) + opStoreByte
	p := load(t, assembly{code: code}.bytes())
	for range 5 {
		p.want("run", `{}`, "")
	}
}

func TestJoinedDataIsWhatWasThere(t *testing.T) {
	for name, data := range map[string][]string{
		"unsorted":    {dataAt(20, "x"), dataAt(9, "a\x07"), dataAt(5000, "y"), dataAt(0, "z")},
		"overlapping": {dataAt(10, "\x01"), dataAt(9, "a\x07")},
		"passive":     {"\x01" + sized("p"), dataAt(10, "\x07")},
	} {
		t.Run(name, func(t *testing.T) {
			code := i32(10) + opLoadByte + i32(11) + opLoadByte + opAdd
			load(t, assembly{code: code, data: data}.bytes()).wantError("run", `{}`, "status 7")
		})
	}
}

// A guest that never leaves native code would stop every goroutine at the next
// garbage collection, and this test would hang.
func TestRecursionStallsNeitherTheHostNorClose(t *testing.T) {
	r := plugins.NewRuntime(guest.Config{})
	// Only the outermost call, where the global is still 100, tells the host.
	tell := opGlobalGet + i32(-100) + opAdd + "\x45" + opIf + i64(0) + call(0) + opEnd
	module, err := loadInto(t.Context(), r, assembly{imports: []string{importDelete}, code: tell + branching}.bytes())
	if err != nil {
		t.Fatal(err)
	}
	host, started, ended := newRecorder(), make(chan struct{}), make(chan error)
	host.onWrite = func() error { close(started); return nil }
	request := guest.Call{Tool: guest.Tool{Export: "run"}, Host: host}
	go func() {
		_, err := module.Call(t.Context(), request)
		ended <- err
	}()
	<-started
	for range 3 {
		runtime.GC()
	}
	if err := r.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := <-ended; !errors.Is(err, context.Canceled) || !fault.Is(err, fault.Unavailable) {
		t.Errorf("the call in flight got %v", err)
	}
	_, err = module.Call(t.Context(), request)
	wantFault(t, err, fault.Unavailable, "shutting down")
}

func TestCallsShareTheRuntimesMemory(t *testing.T) {
	r := newRuntime(t, guest.Config{Memory: 64 << 20})
	// growing takes some pages, and then tells the host.
	growing := func(pages int64) *plugins.Module {
		code := i32(pages) + opMemoryGrow + i32(-1) + opEqual + opIf + opUnreachable + opEnd + i64(0) + call(0) + i32(0)
		module, err := loadInto(t.Context(), r, assembly{imports: []string{importDelete}, code: code}.bytes())
		if err != nil {
			t.Fatal(err)
		}
		return module
	}
	run := func(ctx context.Context, module *plugins.Module, told func()) error {
		host := newRecorder()
		host.onWrite = func() error { told(); return nil }
		_, err := module.Call(ctx, guest.Call{Tool: guest.Tool{Export: "run"}, Host: host})
		return err
	}

	module := growing(640) // 40 MiB
	holding, release, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() { ended <- run(t.Context(), module, func() { close(holding); <-release }) }()
	<-holding
	impatient, cancel := context.WithTimeout(t.Context(), shortLimit)
	defer cancel()
	err := run(impatient, module, func() { t.Error("two calls held 80 MiB") })
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the call that gave up waiting got %v", err)
	}
	close(release)
	if err := errors.Join(run(t.Context(), module, func() {}), <-ended); err != nil {
		t.Error(err)
	}

	err = run(t.Context(), growing(1280), func() {})
	if err == nil || !strings.Contains(err.Error(), "the host's limit for all calls is 64 MiB") {
		t.Errorf("the call that can never fit got %v", err)
	}
}
