package manifest

import (
	"slices"
	"strings"
)

// notifyEvents lists what a Notify may ask for: every event, then the families.
var notifyEvents = []string{
	"process.started", "process.stopped", "process.suspended", "process.resumed", "process.failed", "process.rewound",
	"process.stuck", "process.unstuck",
	"run.completed", "run.failed",
	"approval.requested", "approval.decided",
	"budget.exceeded", "tool.alarm", "tool.alarm_cleared",
	"effect.in_doubt", "effect.marked", "effect.compensated", "effect.compensation_failed",
	"effect.held", "effect.cancelled", "effect.failed",
	"process.*", "run.*", "approval.*", "budget.*", "tool.*", "effect.*", "*",
}

// Wants reports whether the webhook hears of an event. With no list it hears of
// all but run.completed, which would drown the rest.
func (n Notify) Wants(event string) bool {
	if len(n.Events) == 0 {
		return event != "run.completed"
	}
	return slices.ContainsFunc(n.Events, func(pattern string) bool {
		family, isFamily := strings.CutSuffix(pattern, "*")
		return pattern == event || isFamily && strings.HasPrefix(event, family)
	})
}

func readNotify(n node) Notify {
	f := n.Fields("url", "events", "secret")
	notify := Notify{
		URL:    readEndpoint(f.Need("url", "https://ops.example.com/hook")),
		Secret: readSecret(f.Get("secret")),
	}
	for _, item := range f.Get("events").OneOrMore() {
		notify.Events = append(notify.Events, item.OneOf("", notifyEvents...))
	}
	return notify
}
