package cli

// become runs a program and ends with its status, since Windows cannot replace a process.
func become(path string, args []string) error {
	return statusOf(runInForeground(append([]string{path}, args...)))
}
