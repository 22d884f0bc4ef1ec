// Package builtin holds the plugins that come with the host: state, files, http
// and messages. They are ordinary guests, written with the Go SDK and built into
// one module, which is committed because `go install` cannot run a build step.
package builtin

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
)

//go:generate go run ./internal/generate

//go:embed builtin.wasm.zst
var compressed []byte

var names = []string{"state", "files", "http", "messages"}

// Module returns the module of a built-in plugin and its hex SHA-256. The name
// may start with "builtin:". Callers must not change the bytes.
func Module(name string) (wasm []byte, digest string, ok bool) {
	if !slices.Contains(names, strings.TrimPrefix(name, "builtin:")) {
		return nil, "", false
	}
	wasm, digest = unpack()
	return wasm, digest, true
}

// unpack panics only if the binary itself is damaged.
var unpack = sync.OnceValues(func() ([]byte, string) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		panic(err)
	}
	defer decoder.Close()
	wasm, err := decoder.DecodeAll(compressed, nil)
	if err != nil {
		panic(err)
	}
	sum := sha256.Sum256(wasm)
	return wasm, hex.EncodeToString(sum[:])
})
