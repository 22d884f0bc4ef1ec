package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { commands["ports"] = plain(ports) }

// ports FILE prints how many TCP ports the process whose id is in a file listens on. It needs Linux.
func ports(ts *testscript.TestScript, args []string) {
	process := "/proc/" + strings.TrimSpace(ts.ReadFile(args[0]))
	descriptors, err := filepath.Glob(process + "/fd/*")
	ts.Check(err)
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		// It may have been closed since it was listed.
		target, _ := os.Readlink(descriptor)
		open[target] = true
	}

	const stateColumn, inodeColumn, listening = 3, 9, "0A"
	count := 0
	for _, table := range []string{"tcp", "tcp6"} {
		// A machine without IPv6 has no table for it.
		rows, _ := os.ReadFile(process + "/net/" + table)
		for row := range strings.Lines(string(rows)) {
			columns := strings.Fields(row)
			if columns[stateColumn] == listening && open["socket:["+columns[inodeColumn]+"]"] {
				count++
			}
		}
	}
	_, err = fmt.Fprintln(ts.Stdout(), count)
	ts.Check(err)
}
