// Package tools installs and runs what the benchmarks need besides Go.
package tools

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Script is a running Python program, which ends when its input does.
type Script struct {
	In  io.WriteCloser
	Out io.Reader
	cmd *exec.Cmd
}

// StartScript runs a Python program with the packages of a requirements file. Env is its
// whole environment, and args starts with its path.
func StartScript(ctx context.Context, requirements string, env []string, args ...string) (*Script, error) {
	python, err := interpreter(ctx, requirements)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, python, append([]string{"-B"}, args...)...)
	cmd.Stderr, cmd.Env = os.Stderr, env
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &Script{In: in, Out: out, cmd: cmd}, nil
}

// Stop closes the program's input, and waits for it to end.
func (s *Script) Stop() error { return errors.Join(s.In.Close(), s.cmd.Wait()) }

// interpreter returns a Python that has the packages of a requirements file, and
// installs them the first time.
func interpreter(ctx context.Context, requirements string) (string, error) {
	pins, err := os.ReadFile(requirements)
	if err != nil {
		return "", fmt.Errorf("the benchmarks run in their own directory, as with `go -C bench run`: %w", err)
	}
	dir, err := CacheDir(fmt.Sprintf("python-%.6x", sha256.Sum256(pins)))
	if err != nil {
		return "", err
	}
	python, done := filepath.Join(dir, "bin", "python"), filepath.Join(dir, "installed")
	if _, err := os.Stat(done); err == nil {
		return python, nil
	}
	fmt.Fprintln(os.Stderr, "installing", requirements, "in", dir)
	if err := Run(ctx, nil, "python3", "-m", "venv", "--clear", dir); err != nil {
		return "", err
	}
	if err := Run(ctx, nil, python, "-m", "pip", "install", "--quiet", "--requirement", requirements); err != nil {
		return "", err
	}
	return python, os.WriteFile(done, nil, 0o644)
}

// CacheDir names a directory that outlasts a run.
func CacheDir(name string) (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "unstitch-bench", name), err
}

// Run runs a program with more variables, and shows its output only in an error.
func Run(ctx context.Context, env []string, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
