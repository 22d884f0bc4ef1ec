package page

import (
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/journal"
)

// shownThreads is how many of the threads that wait an agent's page names.
const shownThreads = 10

// describeThreads sums up an agent's threads, and says how to find one.
func describeThreads(tx *journal.Snapshot, workflowID string) string {
	if tx.P.Thread != "" || !tx.HasThreads() {
		return ""
	}
	var runs int64
	for _, day := range tx.UsageSince(0) {
		runs += day.Runs
	}
	backlog := tx.ThreadBacklog()
	text := fmt.Sprintf("**Threads:** %d. Runs in all: %d. In threads, queued: %d, held: %d, open effects: %d. Send `refresh` for the present figures.\n",
		tx.CountThreads(journal.AllThreads), runs, backlog.Queued, backlog.Held, backlog.OpenEffects)
	text += listThreads(tx, workflowID, journal.ThreadsAwaitingApproval, "waits for approval")
	text += listThreads(tx, workflowID, journal.StuckThreads, "is stuck")
	return text + "\n- The query `thread`, with a key in quotes as its argument, gives that thread's workflow"
}

func listThreads(tx *journal.Snapshot, workflowID string, which journal.Which, state string) (text string) {
	names := tx.Threads(which, journal.End, shownThreads)
	for _, name := range names {
		text += fmt.Sprintf("\n- `%s` %s", workflowID+strings.TrimPrefix(name, tx.P.Name), state)
	}
	if more := tx.CountThreads(which) - int64(len(names)); more > 0 {
		text += fmt.Sprintf("\n- and %d more like those", more)
	}
	return text
}
