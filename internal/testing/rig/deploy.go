package rig

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/internal/undo"
)

// Script is a model that does as it is told: "set KEY to VALUE", "call TOOL ARGS", "calls LIST",
// "relay TOPIC TEXT", "echo TEXT", "break", "hang" and "forever". After a call it replies
// "done: RESULT" or "failed: ERROR", and to anything else "ok".
const Script = `rules:
  - when: {system: '^Summarize the conversation'}
    reply: "SUMMARY {{event}}"
  - when: {event: 'set (?P<key>\w+) to (?P<value>\S+)$'}
    call: {tool: update_state, args: {key: "{{match.key}}", value: "{{json.value}}"}}
  - when: {event: '(?m)^call (?P<tool>\S+) (?P<args>.*)\z'}
    call: {tool: "{{match.tool}}", args: "{{match.args}}"}
  - when: {event: '(?m)^calls (?P<list>.*)\z'}
    call: "{{json.list}}"
  - when: {event: 'relay (?P<topic>\w+) (?P<text>.*)'}
    call: [{tool: update_state, args: {key: heard, value: "{{match.text}}"}}, {tool: send_message, args: {topic: "{{match.topic}}", text: "{{match.text}}"}}]
  - when: {event: '^echo (?P<text>.*)'}
    reply: "{{match.text}}"
  - when: {event: 'break$'}
    error: the model broke
  - when: {event: 'hang$'}
    delay: 1h
    reply: late
  - when: {event: 'forever$', turn: any}
    call: {tool: update_state, args: {key: k, value: 1}}
  - when: {failed: true}
    reply: "failed: {{result}}"
  - when: {turn: 2}
    reply: "done: {{result}}"
  - reply: ok
`

// Files is the part of a manifest that gives an agent the file tools, in the directory "work".
const Files = "workspace: ./work\nplugins: [{wasm: 'builtin:files', files: write}]"

// Shop describes an agent with three declared tools: charge, its reverse refund, and mail,
// which has no reverse.
type Shop struct {
	// Grant and Charge are further fields of the HTTP grant and of the tool charge.
	Grant  string
	Charge string
}

// Manifest returns the shop as the part of a manifest that [Rig.Deploy] takes.
func (s Shop) Manifest() string {
	return `plugins:
  - wasm: builtin:http
    http: [{url: $OUTSIDE/, headers: {Authorization: "Bearer ${PAY_KEY}"}, ` + s.Grant + `}]
    tools:
      charge: {request: {url: $OUTSIDE/charge, json: {order: "{{args.order}}", amount: "{{args.amount}}"}}, success: {body.ok: true},
        compensate: {tool: refund, args: {id: "{{result.body.id}}"}}, ` + s.Charge + `}
      refund: {hidden: true, request: {url: $OUTSIDE/refund, json: {id: "{{args.id}}"}}}
      mail: {request: {url: $OUTSIDE/mail, form: {text: "{{args.text}}"}}}
budget: {max_irreversible_per_run: 2}`
}

// Deploy saves NAME.agent, and deploys it. Rest is the manifest without its name and model. In
// it $OUTSIDE stands for the URL of [Rig.Outside], and $KIT for the conformance plugin. If it
// has no context, the agent gets the state tool.
func (r *Rig) Deploy(name, rest string) Agent {
	r.t.Helper()
	check.Must(r.DeployText(name, r.Manifest(name, rest)))(r.t)
	return r.Agent(name)
}

// Manifest returns the text that [Rig.Deploy] would deploy.
func (r *Rig) Manifest(name, rest string) string {
	r.t.Helper()
	if strings.Contains(rest, "$KIT") {
		rest = strings.ReplaceAll(rest, "$KIT", testwasm.Conformance(r.t))
	}
	if strings.Contains(rest, "$OUTSIDE") {
		rest = strings.ReplaceAll(rest, "$OUTSIDE", r.Outside().URL)
	}
	if !strings.Contains(rest, "context:") {
		rest += "\ncontext: {state_tool: true}"
	}
	if r.Model != nil {
		const served = "name: %s\nmodel: %s\nmodel_options: {base_url: %q, api_key: '${MODEL_KEY}'}\n%s\n"
		return fmt.Sprintf(served, name, r.Model.Spec, r.Model.URL, rest)
	}
	if r.File("model.yaml") == Absent {
		r.Write("model.yaml", cmp.Or(r.Script, Script))
	}
	return fmt.Sprintf("name: %s\nmodel: scripted:./model.yaml\n%s\n", name, rest)
}

// DeployText saves a whole manifest as NAME.agent, and deploys it.
func (r *Rig) DeployText(name, text string) (*manifest.Deployment, error) {
	m, _, err := manifest.Load(r.Write(name+".agent", text))
	if err != nil {
		return nil, err
	}
	r.Runner.EndServers(m.Name)
	d, contents, err := r.Runner.Build(r.Ctx, m)
	if err != nil {
		return nil, err
	}
	if m.Workspace != nil {
		if err := os.MkdirAll(m.Workspace.Path, 0o755); err != nil {
			return nil, err
		}
	}
	created, _, err := r.Runner.Deploy(r.Ctx, d, contents)
	if err == nil && !created {
		err = r.Core.Start(r.Ctx, m.Name, r.Core.Actor(""), false)
	}
	r.Runner.Watch(m.Name)
	return d, err
}

// Fork makes a fork of the agent. Of the options it ignores the manifest.
func (a Agent) Fork(opts service.ForkOptions) (Agent, error) {
	fork := undo.Fork{
		Name:      opts.Name,
		Target:    opts.Target,
		Workspace: opts.Workspace,
		Origin:    record.Fork{Of: a.Name, NoTriggers: !opts.Triggers, NoEffects: !opts.Effects},
	}
	err := a.rig.Core.Fork(a.rig.Ctx, fork, func(_ *manifest.Deployment, commit func() error) error { return commit() })
	return a.rig.Agent(opts.Name), err
}

// Export returns the agent's export.
func (a Agent) Export() *bytes.Buffer {
	a.rig.t.Helper()
	var export bytes.Buffer
	check.OK(a.rig.t, a.rig.Export(a.rig.Ctx, a.Name, &export))
	return &export
}

// CopyTo imports the agent's export into a rig, under a name.
func (a Agent) CopyTo(r *Rig, name string) Agent {
	a.rig.t.Helper()
	check.Must(r.Import(r.Ctx, a.Export(), name))(a.rig.t)
	return r.Agent(name)
}

// Pricing deploys an agent, and has it set discount_pct to 10 and then to 90.
func (r *Rig) Pricing(name string) Agent {
	r.t.Helper()
	a := r.Deploy(name, "")
	a.Say("set discount_pct to 10")
	a.Say("set discount_pct to 90")
	return a
}
