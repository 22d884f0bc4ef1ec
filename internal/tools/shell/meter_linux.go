package shell

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// meter measures what a command uses, through /proc.
type meter struct {
	limits    manifest.ShellLimits
	sandboxed bool
	disk      *diskMeter
	// leader is the process that the host started.
	leader int
	// belongs says of each process that has been seen whether it is the command's.
	belongs map[int]bool
}

// task is a process as /proc describes it.
type task struct {
	pid     int
	parent  int
	session int
	threads int
	// resident counts in full the pages that it shares with others.
	resident int64
}

// newMeter is for before the command starts.
func newMeter(c Command) *meter {
	limits := c.Spec.Limits.OrDefault()
	return &meter{limits: limits, sandboxed: c.Spec.Sandbox == manifest.Bubblewrap, disk: newDiskMeter(limits.Disk, c.Dir, c.Home)}
}

func (m *meter) follow(leader int) { m.leader = leader }

// exceeded names a limit that the command has passed, if there is one.
func (m *meter) exceeded() string {
	tasks := m.tasks()
	threads := 0
	for _, t := range tasks {
		threads += t.threads
	}
	// The supervisor, its watcher and bubblewrap are not the command's doing.
	const overhead = 3
	switch {
	case len(tasks)-overhead > m.limits.Processes:
		return fmt.Sprintf("it had more than %d processes (shell.limits.processes)", m.limits.Processes)
	case threads > mostThreads(m.limits):
		return fmt.Sprintf("it had more than %d threads (shell.limits.processes)", mostThreads(m.limits))
	case m.overMemory(tasks):
		return fmt.Sprintf("it used more than %s of memory (shell.limits.memory)", size(m.limits.Memory))
	}
	return m.disk.exceeded(tasks)
}

func (m *meter) overMemory(tasks []task) bool {
	files := m.filesInMemory(tasks)
	atMost := files
	for _, t := range tasks {
		atMost += t.resident
	}
	if atMost <= m.limits.Memory {
		return false
	}
	// This is slower to read, but counts a shared page once, and no page of a file on disk.
	used := files
	for _, t := range tasks {
		kibibytes, known := procSum(t.pid, "smaps_rollup", "Pss_Anon:", "Pss_Shmem:", "SwapPss:")
		if !known {
			// An old kernel does not tell, nor does a process that hides its memory.
			again, _ := readTask(t.pid)
			kibibytes = again.resident >> 10
		}
		used += kibibytes << 10
	}
	return used > m.limits.Memory
}

// filesInMemory returns the size of what is in the sandbox's /tmp and /dev.
func (m *meter) filesInMemory(tasks []task) int64 {
	if !m.sandboxed {
		return 0
	}
	for _, t := range tasks {
		if t.parent != m.leader {
			continue
		}
		// Until bubblewrap has made the sandbox, these are the machine's own directories.
		root := fmt.Sprintf("/proc/%d/root", t.pid)
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", t.pid))
		if string(name) == "sh\n" {
			return measureVolume(root+"/tmp").used + measureVolume(root+"/dev").used
		}
	}
	return 0
}

// tasks returns the leader, its descendants, and the orphans in its session.
func (m *meter) tasks() []task {
	entries, _ := os.ReadDir("/proc") // Without /proc, nothing is seen.
	belongs := map[int]bool{0: false}
	candidates := map[int]task{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		ours, seen := m.belongs[pid]
		if seen {
			belongs[pid] = ours
		}
		if seen && !ours {
			continue
		}
		if t, alive := readTask(pid); alive {
			candidates[pid] = t
		}
	}
	m.belongs = belongs
	var tasks []task
	for pid, t := range candidates {
		if m.decide(pid, candidates) {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// decide reports whether a process is the command's. One whose parent has just ended is left
// undecided until the next look.
func (m *meter) decide(pid int, candidates map[int]task) bool {
	if ours, decided := m.belongs[pid]; decided {
		return ours
	}
	t, alive := candidates[pid]
	if !alive {
		return false
	}
	ours := t.session == m.leader || m.decide(t.parent, candidates)
	if _, parentDecided := m.belongs[t.parent]; ours || parentDecided {
		m.belongs[pid] = ours
	}
	return ours
}

func readTask(pid int) (t task, alive bool) {
	// These count from the field after the name, which is in brackets and can hold anything.
	const parentField, sessionField, threadsField, pagesField = 1, 3, 17, 21
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if err != nil || len(fields) <= pagesField {
		return task{}, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field])
		return n
	}
	return task{
		pid:      pid,
		parent:   number(parentField),
		session:  number(sessionField),
		threads:  number(threadsField),
		resident: int64(number(pagesField)) * int64(os.Getpagesize()),
	}, true
}

// procSum adds up the lines with these labels in a process's file, and reports whether it has all.
func procSum(pid int, file string, labels ...string) (sum int64, complete bool) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	found := 0
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) >= 2 && slices.Contains(labels, fields[0]) {
			n, _ := strconv.ParseInt(fields[1], 10, 64)
			sum += n
			found++
		}
	}
	return sum, found == len(labels)
}
