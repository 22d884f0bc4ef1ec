package console

import (
	"cmp"
	"regexp"
	"strings"
)

// places says where the console has what a command does. A command that ends in a space is
// followed by a process's name.
var places = []struct{ command, place string }{
	{"start ", "with the Start button on its page"},
	{"cancel ", "with Cancel the call, on the Effects tab"},
	{"resolve ", "with Mark as resolved, on the Effects tab"},
	{"runs ", "on the Timeline tab"},
	{"effects ", "on the Effects tab"},
	{"deployments ", "on the Deployments tab"},
	{"status ", "under Needs me"},
	{"status", "under Agents"},
}

// pointToPage rewords a hint that ends in a command, if the console has a button or a page for it.
func pointToPage(hint string) string {
	if !strings.Contains(hint, "unstitch ") {
		return controls.Replace(hint)
	}
	advice, command, _ := strings.Cut(hint, " with: unstitch ")
	if strings.Contains(command, " --") {
		// No button has the flag.
		return hint
	}
	for _, p := range places {
		if strings.HasPrefix(command, p.command) {
			return advice + " " + p.place + "."
		}
	}
	return hint
}

// controls words the flags that hints name with the console's own controls.
var controls = strings.NewReplacer(
	"Wait longer with --wait, or end its run with --interrupt.", "Try again, or tick “Interrupt a run in flight”.",
	"add --all-threads", "revert a deployment's runs, or those that a search finds",
	"--interrupt", "“Interrupt a run in flight”",
	"--conflicts keep", "“Keep them as they are”",
	"--conflicts overwrite", "“Overwrite the later changes”",
	"--compensate", "“Reverse the effects”",
	"--with-dependents", "the boxes of the later runs",
	"--cascade", "“Take back what other agents were told”",
)

var storedThread = regexp.MustCompile(`[\w.-]+~[0-9a-f]{24}`)

// byKey names the threads in a message by their keys.
func (v *visit) byKey(message string) string {
	return storedThread.ReplaceAllStringFunc(message, func(stored string) string {
		status, _ := v.host.Status(v.ctx, stored) // One that is gone keeps its stored name.
		return cmp.Or(status.Name, stored)
	})
}
