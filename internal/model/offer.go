package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// MaxTools is how many tools OpenAI, and several servers like it, take in one request.
	MaxTools = 128
	// maxArgumentName is the longest name that Anthropic takes for an argument.
	maxArgumentName = 64

	relaySchema = `{"type":"object","required":["tool","args"],"properties":{"tool":{"type":"string"},` +
		`"args":{"type":"object","additionalProperties":true}}}`
)

var notInArgumentName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// offer is a request's tools in a form that providers take. It translates calls between that
// form and the tools' own, which is the only one that the rest of the host sees.
type offer struct {
	tools []Tool
	// aliases holds, by tool, the name under which an argument is offered if its own is refused.
	aliases map[string]map[string]string
	// relayed holds the tools past MaxTools. They are described in the instructions, and called
	// through the tool named relay.
	relayed []Tool
	relay   string
}

// newOffer relays tools only if the server has refused their number.
func newOffer(tools []Tool, tooMany bool) offer {
	o := offer{aliases: map[string]map[string]string{}}
	for _, tool := range tools {
		schema := offeredSchema(tool.InputSchema)
		o.aliases[tool.Name] = renameArguments(schema)
		tool.InputSchema = encode(schema)
		o.tools = append(o.tools, tool)
	}
	if !tooMany || len(tools) <= MaxTools {
		return o
	}
	o.relay = unusedName("call_other_tool", func(name string) bool { return hasTool(tools, name) })
	o.relayed = slices.Clone(o.tools[MaxTools-1:])
	o.tools = append(o.tools[:MaxTools-1], Tool{
		Name:        o.relay,
		Description: "Calls one of the further tools that the instructions list.",
		InputSchema: json.RawMessage(relaySchema),
	})
	return o
}

func hasTool(tools []Tool, name string) bool {
	return slices.ContainsFunc(tools, func(tool Tool) bool { return tool.Name == name })
}

func unusedName(wanted string, taken func(string) bool) string {
	name := wanted
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s_%d", wanted, n)
	}
	return name
}

// renameArguments replaces names such as $filter and page[size] in a schema, and returns the
// new name of each. Providers check only the top level.
func renameArguments(schema object) map[string]string {
	const roomForNumber = 8
	aliases := map[string]string{}
	schema["properties"] = editObject(schema["properties"], func(properties object) {
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			alias := cmp.Or(notInArgumentName.ReplaceAllString(name, "_"), "_")
			if alias == name && len(name) <= maxArgumentName {
				continue
			}
			alias = alias[:min(len(alias), maxArgumentName-roomForNumber)]
			alias = unusedName(alias, func(name string) bool { return properties[name] != nil })
			definition := objectOf(properties[name])
			definition["description"] = encode(strings.TrimSpace(fmt.Sprintf("Stands for %q. %s", name, stringOf(definition["description"]))))
			delete(properties, name)
			properties[alias] = encode(definition)
			aliases[name] = alias
		}
	})
	if required := listOf(schema["required"]); len(aliases) > 0 && len(required) > 0 {
		for i, name := range required {
			if alias, renamed := aliases[stringOf(name)]; renamed {
				required[i] = encode(alias)
			}
		}
		schema["required"] = encode(required)
	}
	return aliases
}

// apply returns a prompt with the offered tools, and with its earlier calls in their form.
func (o offer) apply(p prompt) prompt {
	p.tools = o.tools
	p.steps = slices.Clone(p.steps)
	for i, s := range p.steps {
		p.steps[i].calls = nil
		for _, call := range s.calls {
			p.steps[i].calls = append(p.steps[i].calls, o.offeredCall(call))
		}
	}
	if len(o.relayed) == 0 {
		return p
	}
	lines := []string{p.instructions, "", "You have these further tools. Call them through " + o.relay + "."}
	for _, tool := range o.relayed {
		lines = append(lines, fmt.Sprintf("- %s: %s Its args: %s", tool.Name, tool.Description, tool.InputSchema))
	}
	p.instructions = strings.TrimSpace(strings.Join(lines, "\n"))
	return p
}

func (o offer) offeredCall(call Call) Call {
	for name, alias := range o.aliases[call.Tool] {
		call.Args = renameMember(call.Args, name, alias)
	}
	if hasTool(o.relayed, call.Tool) {
		call.Args = string(encode(object{"tool": encode(call.Tool), "args": json.RawMessage(call.Args)}))
		call.Tool = o.relay
	}
	return call
}

// ownCall returns a call that the model made as its tool takes it.
func (o offer) ownCall(call Call) Call {
	if o.relay != "" && call.Tool == o.relay {
		relayed := objectOf(json.RawMessage(call.Args))
		if tool := stringOf(relayed["tool"]); tool != "" {
			call.Tool = tool
			call.Args = cmp.Or(plain(relayed["args"]), "{}")
		}
	}
	for name, alias := range o.aliases[call.Tool] {
		call.Args = renameMember(call.Args, alias, name)
	}
	return call
}

// renameMember leaves arguments that have both names as they are, for the tool to refuse.
func renameMember(args, from, to string) string {
	return string(editObject(json.RawMessage(args), func(members object) {
		if members[from] != nil && members[to] == nil {
			members[to] = members[from]
			delete(members, from)
		}
	}))
}
