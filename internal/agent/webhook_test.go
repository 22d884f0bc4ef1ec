package agent_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

const joined = "{{payload.org}}-{{payload.user}}"

func eventOf(org, user string) record.Trigger {
	payload := json.RawMessage(fmt.Sprintf(`{"org":%q,"user":%q}`, org, user))
	return record.Trigger{TriggerID: "in", TriggerType: "webhook", EventID: uuid.NewString(), Payload: payload}
}

func TestValuesThatJoinToOneKeyGetTwoThreads(t *testing.T) {
	t.Parallel()
	for _, earlier := range []bool{false, true} {
		t.Run(fmt.Sprint("a thread of an earlier release: ", earlier), func(t *testing.T) {
			r := rig.New(t)
			a := r.Deploy("p", fmt.Sprintf("triggers: [{type: webhook, id: in, thread: %q}]", joined))
			send := func(org, user string) {
				event := eventOf(org, user)
				key := check.Must(template.KeyOf(joined, template.Scope{"payload": event.Payload}))(t)
				check.OK(t, r.Runner.AcceptIn(r.Ctx, "p", key, event))
			}
			first := a.Thread("acme-east-kim")
			if earlier {
				event := eventOf("acme-east", "kim")
				check.OK(t, r.Runner.Accept(r.Ctx, first.Name, event))
				first.Wait(event.EventID)
			} else {
				send("acme-east", "kim")
			}
			send("acme", "east-kim")
			send("acme-east", "kim")
			send("acme", "east-kim")
			send("acme", "east-kim")
			events := func(thread rig.Agent) int64 { return thread.Status().Runs + thread.Status().Queued }
			keys := a.Threads(service.ThreadQuery{})
			check.Equal(t, len(keys), 2)
			second := a.Thread(max(keys[0], keys[1]))
			check.Equal(t, events(first), 2)
			check.Equal(t, events(second), 3)

			check.Must(service.Erase(r.Ctx, r.Core, first.Name, service.DeleteOptions{}))(t)
			send("acme", "east-kim")
			check.Equal(t, events(second), 4)
		})
	}
}

func TestATickThatTheClocksRepeatRunsOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a := r.Deploy("p", "triggers: [{type: cron, id: nightly, cron_expression: '30 2 * * *', cron_timezone: Europe/Berlin}]")
	tick := func(at string) bool {
		workflowID := "agent-p:nightly-" + at
		accepted := check.Must(r.Runner.Tick(r.Ctx, wire.Tick{Name: "p", TriggerID: "nightly"}, workflowID, time.Now()))(t)
		if accepted {
			a.Wait(workflowID)
		}
		return accepted
	}
	check.Equal(t, tick("2027-10-31T00:30:00Z"), true)
	check.Equal(t, tick("2027-10-31T01:30:00Z"), false)
	check.Equal(t, tick("2027-11-01T01:30:00Z"), true)
}
