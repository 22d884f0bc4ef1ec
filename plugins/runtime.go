// Package plugins owns the sandbox: it loads WebAssembly modules, lists their
// tools, and runs each call in a fresh instance within its limits. A guest
// reaches the world only through the host and the file system given with the
// call. The package imports neither the journal nor Temporal.
package plugins

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/tetratelabs/wazero"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/plugins/internal/wasmfile"
)

// progressInterval is how often a compile that is still going says so.
const progressInterval = 3 * time.Second

// Runtime compiles modules and runs their calls. It is safe for concurrent use.
type Runtime struct {
	logger   hclog.Logger
	cacheDir string
	cache    wazero.CompilationCache
	engine   wazero.Runtime
	// hostModules instantiates what guests import, on the first load.
	hostModules func() (hostFunctions, error)
	schemas     schemaCache
	pool        memoryPool

	// life ends at Close, which then waits for work: freeing compiled code under
	// a running call would crash the process.
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu    sync.Mutex
	loads map[string]*load
}

// load is one attempt to load a digest. Only those that succeed are kept.
type load struct {
	done   chan struct{}
	module *Module
	// err is nil beside a nil module when the bytes could not be fetched, which
	// says nothing about another caller's fetch.
	err error
}

// NewRuntime returns a runtime with no modules. A cache directory that cannot be
// used costs only time, so it draws a warning.
func NewRuntime(cfg guest.Config) *Runtime {
	r := &Runtime{logger: cfg.Logger, loads: map[string]*load{}}
	if r.logger == nil {
		r.logger = hclog.NewNullLogger()
	}
	r.pool.size = cfg.Memory
	if cfg.Memory <= 0 {
		r.pool.size = math.MaxInt64
	}
	r.life, r.end = context.WithCancel(context.Background())
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	if cfg.CacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cfg.CacheDir)
		if err != nil {
			r.logger.Warn("compiled plugins will not be cached", "error", err)
		} else {
			r.cache, r.cacheDir = cache, cfg.CacheDir
			config = config.WithCompilationCache(cache)
		}
	}
	r.engine = wazero.NewRuntimeWithConfig(r.life, config)
	r.hostModules = sync.OnceValues(func() (hostFunctions, error) {
		return instantiateHost(context.Background(), r.engine)
	})
	return r
}

// Close stops the calls in flight, waits for them, and frees every module.
func (r *Runtime) Close(ctx context.Context) error {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	closed := make(chan error, 1)
	go func() {
		r.work.Wait()
		err := r.engine.Close(context.WithoutCancel(ctx))
		if r.cache != nil {
			err = errors.Join(err, r.cache.Close(context.WithoutCancel(ctx)))
		}
		closed <- err
	}()
	select {
	case err := <-closed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// begin registers work that Close must wait for. The caller ends it with r.work.Done.
func (r *Runtime) begin() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.life.Err() != nil {
		return errClosed()
	}
	r.work.Add(1)
	return nil
}

func errClosed() error { return fault.New(fault.Unavailable, "the host is shutting down") }

// Load returns the module whose bytes have the given hex SHA-256 digest. It
// calls fetch and compiles only if no earlier or concurrent Load has. An error
// from fetch is returned as it is; a file that is not a usable module gives
// fault.InvalidPlugin.
func (r *Runtime) Load(ctx context.Context, digest string, fetch func() ([]byte, error)) (*Module, error) {
	for {
		r.mu.Lock()
		l, found := r.loads[digest]
		if !found {
			l = &load{done: make(chan struct{})}
			r.loads[digest] = l
		}
		r.mu.Unlock()
		if !found {
			if err := r.start(l, digest, fetch); err != nil {
				return nil, err
			}
		}
		select {
		case <-l.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if l.module != nil || l.err != nil {
			return l.module, l.err
		}
	}
}

// start fetches the bytes and compiles them in the background, so that a caller
// that gives up does not waste the work for the next.
func (r *Runtime) start(l *load, digest string, fetch func() ([]byte, error)) error {
	finish := func() {
		if l.module == nil {
			r.mu.Lock()
			delete(r.loads, digest)
			r.mu.Unlock()
		}
		close(l.done)
	}
	wasm, err := fetch()
	if err == nil {
		err = checkDigest(wasm, digest)
	}
	if err == nil {
		err = r.begin()
	}
	if err != nil {
		finish()
		return err
	}
	go func() {
		defer r.work.Done()
		defer finish()
		defer r.reportProgress(digest, len(wasm))()
		l.module, l.err = r.build(wasm)
	}()
	return nil
}

func checkDigest(wasm []byte, digest string) error {
	sum := sha256.Sum256(wasm)
	if actual := hex.EncodeToString(sum[:]); actual != digest {
		return fault.New(fault.InvalidPlugin, "the module's SHA-256 is %s, not the expected %s", actual, digest).
			WithHint("The file changed or is damaged. Start the manifest again to load it afresh.")
	}
	return nil
}

// reportProgress logs until the function that it returns is called.
func (r *Runtime) reportProgress(digest string, size int) (stop func()) {
	logger := r.logger.With("digest", digest[:12], "size", formatSize(int64(size)))
	began, stopped := time.Now(), make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for level := hclog.Debug; ; level = hclog.Info {
			select {
			case <-ticker.C:
				logger.Info("compiling a plugin for the first time", "elapsed", time.Since(began).Round(time.Second))
			case <-stopped:
				logger.Log(level, "finished compiling a plugin", "elapsed", time.Since(began).Round(time.Millisecond))
				return
			}
		}
	})
	return func() {
		close(stopped)
		reporter.Wait()
	}
}

func (r *Runtime) build(wasm []byte) (*Module, error) {
	file, err := wasmfile.Prepare(wasm)
	if err != nil {
		return nil, err
	}
	host, err := r.hostModules()
	if err != nil {
		return nil, fmt.Errorf("setting up the sandbox: %w", err)
	}
	imports, err := host.resolve(file.Imports)
	if err != nil {
		return nil, err
	}
	compiled, err := r.compile(file.Binary)
	if err != nil && r.cacheDir != "" && r.life.Err() == nil && isCacheError(err) {
		r.logger.Warn("discarding the cache of compiled plugins", "error", err)
		r.emptyCache()
		compiled, err = r.compile(file.Binary)
	}
	switch {
	case err == nil:
		return newModule(r, compiled, imports, file.Memory), nil
	case r.life.Err() != nil:
		return nil, errClosed()
	case r.cacheDir != "" && isCacheError(err):
		return nil, fault.New(fault.Unavailable, "cannot use the cache of compiled plugins: %v", err).
			WithHint("Check that %s is writable and that its disk has room.", r.cacheDir)
	default:
		return nil, fault.New(fault.InvalidPlugin, "the module is not valid: %s", firstLine(err.Error())).
			WithHint("Build or copy the file again.")
	}
}

func (r *Runtime) compile(binary []byte) (compiled wazero.CompiledModule, err error) {
	// A file that trips the compiler up must not take the other agents down. That
	// rules out parallel compilation, whose goroutines could not be recovered.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the compiler failed on it: %v", cause)
		}
	}()
	return r.engine.CompileModule(r.life, binary)
}

// isCacheError tells the cache's failures from the module's. wazero gives the
// former no type of their own.
func isCacheError(err error) bool {
	_, onDisk := errors.AsType[*os.PathError](err)
	return onDisk || strings.Contains(err.Error(), "compilationcache")
}

// emptyCache removes the compiled modules. What it cannot remove shows as the
// error of the compile that follows.
func (r *Runtime) emptyCache() {
	versions, _ := os.ReadDir(r.cacheDir)
	for _, version := range versions {
		if strings.HasPrefix(version.Name(), "wazero-") {
			dir := filepath.Join(r.cacheDir, version.Name())
			_ = os.RemoveAll(dir)
			_ = os.Mkdir(dir, 0o700)
		}
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return clip([]byte(line))
}
