package tools

import (
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// verdict is what one send of a request shows, taken by itself.
type verdict int

const (
	// unclear means that the service may or may not have acted.
	unclear verdict = iota
	accepted
	// rejected means that the service did not act, and busy that it might later.
	rejected
	busy
	// reported means that a tool which ran says that it failed. That is taken at its word.
	reported
	// notSent means that the request never reached the service.
	notSent
)

// These match an MCP error that says nothing, and one from the check of a tool's output, which comes
// after the tool has done its work. The wordings are those of the official SDKs.
var (
	wordless    = lazy.Regexp(`(?i)^\W*((mcp )?error( -\d+| (executing|calling) tool \S+)?\W*)?$`)
	outputCheck = lazy.Regexp(`(?i)output validation|output ?schema|validating (tool )?output|structured ?content|invalid tools/call result`)
)

// verdictOfError says what an MCP server's error shows.
func verdictOfError(words string) verdict {
	if wordless().MatchString(words) || outputCheck().MatchString(words) {
		return unclear
	}
	return reported
}

// answer is what an executor makes of one send.
type answer struct {
	verdict  verdict
	response *record.Response
	// why says what is wrong, unless the request was accepted.
	why string
	// replayed says that the service repeated its answer to an earlier send.
	replayed bool
	// retry is the service's own word on sending again, if it gave one, and after its delay.
	retry *bool
	after time.Duration
}

// outcome is the ledger's one table, for first sends, resends and reverses alike. An effect
// is done only if it is known to have happened, and failed only if it is known not to have.
// Resent says that an earlier send of the request has an unknown outcome.
func outcome(a answer, resent bool) string {
	switch {
	case a.verdict == accepted:
		return record.Done
	case a.verdict == unclear:
		return record.InDoubt
	case resent && !a.replayed:
		// The earlier send may have worked, and may be the very reason for this refusal.
		return record.InDoubt
	}
	return record.Refused
}

// applyTo gives a request the outcome that an answer to its latest send makes.
func (a answer) applyTo(x *record.Exchange) {
	x.Outcome = outcome(a, x.Sends > 1)
	x.Response = a.response
	x.Error = a.why
	x.Busy = a.verdict == busy || a.verdict == notSent
	x.Reported = a.verdict == reported
}

// worthResending reports whether sending a request again is safe, and may help. KeyKnown
// says that the service would recognise its key.
func worthResending(a answer, outcome string, keyKnown bool) bool {
	switch {
	case outcome == record.Done, a.verdict == rejected, a.verdict == reported, a.retry != nil && !*a.retry:
		return false
	case outcome == record.InDoubt:
		return keyKnown
	}
	return true
}

func inDoubt(why string) error {
	return fault.New(fault.InvalidState, "it is not known whether the request took effect: %s", why).
		WithHint("Do not repeat it. An operator has to check with the service, and resolve it.")
}
