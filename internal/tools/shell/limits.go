package shell

import (
	"context"
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// The limits are kept by watching a command, since an ordinary user cannot count on having a
// cgroup, and a limit on address space would stop Go, Node and Java from starting. The
// system's own limits stand behind the watch, for what can happen between two looks.

const (
	lookEvery = 50 * time.Millisecond
	// threadsEach is how many threads a command may have for each process that it may have.
	threadsEach = 8
	// fileTooLargeStatus is what a shell reports of a child that got SIGXFSZ.
	fileTooLargeStatus = 128 + 25
)

// backstops returns the shell commands that set the system's limits. Each may fail.
func (c Command) backstops() string {
	const blockSize = 512
	limits := c.Spec.Limits.OrDefault()
	// If the machine runs out of memory first, the kernel ends the command and not the host.
	script := fmt.Sprintf("echo 1000 >/proc/self/oom_score_adj; ulimit -f %d", limits.Disk/blockSize+1)
	if c.Spec.Sandbox == manifest.Bubblewrap {
		// Only in a user namespace does this leave the user's other programs out of the count.
		// Shells differ on the letter.
		script += fmt.Sprintf("; ulimit -u %[1]d || ulimit -p %[1]d", 2*mostThreads(limits))
	}
	return script
}

func mostThreads(limits manifest.ShellLimits) int {
	// One Java program has dozens, however few processes are allowed.
	const fewest = 2048
	return max(limits.Processes*threadsEach, fewest)
}

// watch returns the limit that a command has passed, or nothing once ctx ends.
func watch(ctx context.Context, m *meter) (exceeded string) {
	ticks := time.NewTicker(lookEvery)
	defer ticks.Stop()
	for exceeded == "" {
		select {
		case <-ctx.Done():
			return ""
		case <-ticks.C:
			exceeded = m.exceeded()
		}
	}
	return exceeded
}

func overDisk(limit int64) string {
	return fmt.Sprintf("it wrote more than %s to disk (shell.limits.disk)", size(limit))
}

func size(bytes int64) string {
	if bytes >= 1<<30 {
		return fmt.Sprintf("%.4g GiB", float64(bytes)/(1<<30))
	}
	return fmt.Sprintf("%.4g MiB", float64(bytes)/(1<<20))
}
