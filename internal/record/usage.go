package record

// Usage counts tokens.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CachedTokens is the part of InputTokens that the provider read from its cache.
	CachedTokens int64 `json:"cached_tokens,omitempty"`
}

// Plus returns the sum of two counts.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.InputTokens + other.InputTokens, u.OutputTokens + other.OutputTokens, u.CachedTokens + other.CachedTokens}
}

// Tokens returns all that were read or written.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens }

// DayUsage is what a process did on one day, as [Day] numbers it.
type DayUsage struct {
	Day     int64 `json:"day"`
	Runs    int64 `json:"runs,omitempty"`
	Rewinds int64 `json:"rewinds,omitempty"`
	Usage   Usage `json:"usage,omitzero"`
}
