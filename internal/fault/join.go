package fault

import (
	"fmt"
	"slices"
	"strings"
)

// maxJoined is how many errors of a list are spelt out.
const maxJoined = 20

// Join returns the errors that are not nil as one, which has the first one's code and lists
// each with its hint. A single error is returned as it is, and so is one that may pass.
func Join(errs ...error) error {
	errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil })
	if i := slices.IndexFunc(errs, Transient); i >= 0 {
		return errs[i]
	}
	switch len(errs) {
	case 0:
		return nil
	case 1:
		return errs[0]
	}
	var list strings.Builder
	for _, err := range errs[:min(len(errs), maxJoined)] {
		fmt.Fprintf(&list, "\n  %s", err)
		if hint := As(err).Hint; hint != "" {
			fmt.Fprintf(&list, "\n    %s", hint)
		}
	}
	hint := "Correct these %d, and try again."
	if len(errs) > maxJoined {
		hint = "These are the first %d. Correct them to see the rest."
	}
	return New(As(errs[0]).Code, "there are %d errors:%s", len(errs), &list).WithHint(hint, min(len(errs), maxJoined))
}
