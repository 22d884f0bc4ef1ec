package console

import "strings"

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
