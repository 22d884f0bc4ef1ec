package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// memory returns a process's resident bytes, now and at their peak.
func memory(pid int) (resident, peak float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, 0, fmt.Errorf("it needs Linux: %w", err)
	}
	for field, kibibytes := range map[string]*float64{"VmRSS:": &resident, "VmHWM:": &peak} {
		_, rest, _ := strings.Cut(string(status), field)
		if _, err := fmt.Sscan(rest, kibibytes); err != nil {
			return 0, 0, fmt.Errorf("%s %w", field, err)
		}
	}
	return resident * 1024, peak * 1024, nil
}

// cpuSeconds returns how long a process's threads have run, which Linux counts in nanoseconds.
func cpuSeconds(pid int) (seconds float64, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // The pattern is well formed.
	if len(threads) == 0 {
		return 0, fmt.Errorf("it needs Linux's schedstat, and process %d has none", pid)
	}
	for _, path := range threads {
		var nanoseconds float64
		text, err := os.ReadFile(path)
		if err == nil {
			_, err = fmt.Sscan(string(text), &nanoseconds)
		}
		if err != nil {
			return 0, err
		}
		seconds += nanoseconds / 1e9
	}
	return seconds, nil
}
