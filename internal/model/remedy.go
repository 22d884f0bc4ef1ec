package model

import "regexp"

// concessions are the ways in which a request departs from the usual, because the server
// refused it otherwise. Each is made at most once, and lasts for one call of Complete.
type concessions struct {
	// useResponses takes the Responses API, unless the manifest names one.
	useResponses bool
	// noStream asks for the reply in one piece.
	noStream bool
	// fillReasoning gives every assistant's message a reasoning_content.
	fillReasoning bool
	// dropOpaque leaves out what the provider attached to its replies.
	dropOpaque bool
	// noCacheMarks leaves out the marks that say what to cache.
	noCacheMarks bool
}

var (
	responsesWanted = anyOf(`(use|only supported in) (the )?/?(v1/)?responses`)
	streamRefused   = anyOf(`\bstream(ing|_options)?\b`)
	// DeepSeek and Kimi want reasoning even on messages that they did not write.
	reasoningMissing = anyOf(`reasoning_content.* (must be passed back|is missing)`, `missing .?reasoning_content`)
	// An attachment goes bad when a secret is redacted in it, or when the key changes.
	opaqueRefused     = anyOf(`signature`, `encrypted.content`, `thinking.? block`, `\breasoning(_content|_details)?\b`, `extra_content`)
	cacheMarksRefused = anyOf(`cache_control`, `prompt_cache_breakpoint`)
)

// concede makes a new concession that a refusal asks for, and reports whether there was one.
func (c *concessions) concede(failure *Error) bool {
	if failure.Retryable || failure.TooLong || failure.Rejected {
		return false
	}
	for _, remedy := range []struct {
		refusal *regexp.Regexp
		made    *bool
	}{
		{responsesWanted, &c.useResponses},
		{streamRefused, &c.noStream},
		{reasoningMissing, &c.fillReasoning},
		{cacheMarksRefused, &c.noCacheMarks},
		{opaqueRefused, &c.dropOpaque},
	} {
		if !*remedy.made && remedy.refusal.MatchString(failure.Message) {
			*remedy.made = true
			return true
		}
	}
	return false
}
