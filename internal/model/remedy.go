package model

import (
	"fmt"
	"regexp"
	"strconv"
)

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
	// otherLimitName swaps max_tokens and max_completion_tokens.
	otherLimitName bool
	// modelLimit is the most tokens that the model can write, if the default was more.
	modelLimit int64
	// relayTools offers no more than MaxTools, the last of which calls the rest.
	relayTools bool
	// noResultImages leaves out the images in tools' results.
	noResultImages bool
}

var (
	responsesWanted = anyOf(`(use|only supported in) (the )?/?(v1/)?responses`)
	streamRefused   = anyOf(`\bstream(ing|_options)?\b`)
	// DeepSeek and Kimi want reasoning even on messages that they did not write.
	reasoningMissing = anyOf(`reasoning_content.* (must be passed back|is missing)`, `missing .?reasoning_content`)
	// An attachment goes bad when a secret is redacted in it, or when the key changes.
	opaqueRefused     = anyOf(`signature`, `encrypted.content`, `thinking.? block`, `\breasoning(_content|_details)?\b`, `extra_content`)
	cacheMarksRefused = anyOf(`cache_control`, `prompt_cache_breakpoint`)
	limitNameRefused  = anyOf(
		`max_completion_tokens`, `max_tokens.{0,60}(not (supported|permitted|allowed)|unsupported|deprecated)`,
		`(unsupported|unknown|unrecognized|unexpected|not support).{0,60}max_tokens`,
	)
	// Only the default is lowered. A limit that the manifest sets is the user's to correct.
	limitTooHigh = anyOf(fmt.Sprintf(`max_tokens: (?:%d|%d) > (\d+)`, anthropicMaxTokens, thinkingMaxTokens))
	tooManyTools = anyOf(`(tools|functions?)\b.{0,80}\b128\b`, `\b128\b.{0,40}(tools|functions)`, `too many (tools|functions)`)
)

// concede makes a new concession that a refusal asks for, and reports whether there was one.
func (c *concessions) concede(failure *Error) bool {
	if failure.Retryable || failure.TooLong {
		return false
	}
	if !failure.Rejected && c.concedeByName(failure.Message) {
		return true
	}
	// Servers refuse an image in too many ways to list, and the run can go on without it.
	if !c.noResultImages {
		c.noResultImages = true
		return true
	}
	return false
}

func (c *concessions) concedeByName(refusal string) bool {
	if groups := limitTooHigh.FindStringSubmatch(refusal); groups != nil && c.modelLimit == 0 {
		c.modelLimit, _ = strconv.ParseInt(groups[1], 10, 64) // It is all digits.
		return c.modelLimit > 0
	}
	for _, remedy := range []struct {
		refusal *regexp.Regexp
		made    *bool
	}{
		{responsesWanted, &c.useResponses},
		{limitNameRefused, &c.otherLimitName},
		{tooManyTools, &c.relayTools},
		{streamRefused, &c.noStream},
		{reasoningMissing, &c.fillReasoning},
		{cacheMarksRefused, &c.noCacheMarks},
		{opaqueRefused, &c.dropOpaque},
	} {
		if !*remedy.made && remedy.refusal.MatchString(refusal) {
			*remedy.made = true
			return true
		}
	}
	return false
}
