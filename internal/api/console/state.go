package console

import (
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/journal"
)

// maxMessages is how many of the newest messages are shown beside the state.
const maxMessages = 10

type statePage struct {
	paged[field]
	Messages []journal.Message
}

func (v *visit) state() error {
	at := v.r.Form.Get("at")
	state, err := v.host.State(v.ctx, v.name, at)
	if err != nil {
		return v.showRefused(page{Template: "state", Title: "State"}, err)
	}
	messages, err := v.host.Conversation(v.ctx, v.name, at, maxMessages)
	if err != nil {
		return err
	}
	var fields []field
	for _, key := range slices.Sorted(maps.Keys(state.Values)) {
		if key > v.r.Form.Get("after") {
			fields = append(fields, field{key, state.Values[key]})
		}
	}
	body := statePage{paged: pageOf(fields, pageSize, func(f field) any { return f.Key }), Messages: messages}
	return v.showProcess(page{Template: "state", Title: "State", Body: body})
}

func (v *visit) blame() error {
	p := page{Template: "blame", Title: "Who wrote it"}
	subject := v.r.Form.Get("subject")
	if subject == "" {
		return v.showProcess(p)
	}
	blame, err := v.host.Blame(v.ctx, v.name, subject)
	if err != nil {
		return v.showRefused(p, err)
	}
	p.Body = blame
	return v.showProcess(p)
}
