// Command generate builds the built-in module and records the hash of its
// sources. It runs in the directory of package builtin.
package main

import (
	"crypto/sha256"
	"fmt"
	"go/build"
	"go/scanner"
	"go/token"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	moduleFile = "builtin.wasm.zst"
	hashFile   = "builtin.sum"
)

func main() {
	if err := generate(); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate() error {
	hash, err := hashSources(".")
	if err != nil {
		return err
	}
	wasm, err := compile()
	if err != nil {
		return err
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	if err != nil {
		return err
	}
	if err := os.WriteFile(moduleFile, encoder.EncodeAll(wasm, nil), 0o644); err != nil {
		return err
	}
	return os.WriteFile(hashFile, []byte(hash+"\n"), 0o644)
}

func compile() ([]byte, error) {
	dir, err := os.MkdirTemp("", "builtin")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	out := filepath.Join(dir, "builtin.wasm")
	cmd := exec.Command("go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -buildid=", "-o", out, "./internal/tools")
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(out)
}

// hashSources hashes our files that go into the module. It leaves out layout and
// comments, so that rewording one does not call for a new binary in the history.
func hashSources(builtinDir string) (string, error) {
	target := build.Default
	target.GOOS, target.GOARCH = "wasip1", "wasm"
	hash := sha256.New()
	for _, dir := range []string{"internal/tools", "../sdk"} {
		pkg, err := target.ImportDir(filepath.Join(builtinDir, dir), 0)
		if err != nil {
			return "", err
		}
		for _, name := range pkg.GoFiles {
			source, err := os.ReadFile(filepath.Join(pkg.Dir, name))
			if err != nil {
				return "", err
			}
			writeTokens(hash, source)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

func writeTokens(hash io.Writer, source []byte) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, scanner.ScanComments)
	for {
		_, kind, text := s.Scan()
		if kind == token.EOF {
			return
		}
		if kind != token.COMMENT || strings.HasPrefix(text, "//go:") {
			_, _ = fmt.Fprintf(hash, "%s %q\n", kind, text)
		}
	}
}
