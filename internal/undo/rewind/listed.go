package rewind

// MaxListed is where a plan's lists are cut.
const MaxListed = 200

// cut returns the start of a list, and never nil, so that it is a list in JSON.
func cut[T any](list []T) []T { return append([]T{}, list[:min(len(list), MaxListed)]...) }

// Foremost cuts a list to [MaxListed] items, and keeps their order. Those that are urgent are the last to go,
// so that a long list of harmless things does not hide them.
func Foremost[T any](list []T, urgent func(T) bool) []T {
	if len(list) <= MaxListed {
		return list
	}
	room := MaxListed
	for _, item := range list {
		if urgent(item) {
			room--
		}
	}
	kept := make([]T, 0, MaxListed+1)
	for _, item := range list {
		if len(kept) == MaxListed {
			break
		}
		if !urgent(item) {
			if room <= 0 {
				continue
			}
			room--
		}
		kept = append(kept, item)
	}
	return kept
}
