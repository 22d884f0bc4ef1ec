package mcpclient

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// maxName is the longest name that every provider accepts for a tool.
const maxName = 64

// maxInstructions bounds what a server says of how to use it.
const maxInstructions = 64 << 10

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)

// Pin asks a server for its tools, and returns them with the manifest's adjustments.
func (p *Pool) Pin(ctx context.Context, agent string, spec manifest.Server) (manifest.PinnedServer, error) {
	c, listed, err := p.connect(ctx, &manifest.ServerBinding{Server: spec}, agent)
	if ctx.Err() != nil && err != nil {
		return manifest.PinnedServer{}, ctx.Err()
	}
	if fault.As(err) != nil {
		return manifest.PinnedServer{}, err
	}
	if err != nil {
		return manifest.PinnedServer{}, invalid("cannot list its tools: %s", p.secrets.Redact(err.Error())).WithHint("%s", whatToCheck(spec))
	}
	instructions := p.secrets.Redact(strings.TrimSpace(c.session.InitializeResult().Instructions))
	p.release(c, false)
	if len(instructions) > maxInstructions {
		return manifest.PinnedServer{}, invalid("its instructions are longer than the limit of %d KiB", maxInstructions>>10).
			WithHint("Shorten them on the server. They are part of every prompt.")
	}
	listed, err = chosen(spec, listed)
	if err != nil {
		return manifest.PinnedServer{}, err
	}
	for i := range listed {
		listed[i].description = p.secrets.Redact(listed[i].description)
		listed[i].inputSchema = p.secrets.RedactJSON(listed[i].inputSchema)
	}
	pinned, err := pin(spec, listed)
	pinned.Instructions = instructions
	return pinned, err
}

// chosen returns the tools that the manifest's `only` names, by the server's name or the offered one.
func chosen(spec manifest.Server, listed []definition) ([]definition, error) {
	if len(spec.Only) == 0 {
		return listed, nil
	}
	var known []string
	var kept []definition
	for _, d := range listed {
		names := append(offeredAs(spec, d.name), d.name)
		known = append(known, names...)
		if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(spec.Only, name) }) {
			kept = append(kept, d)
		}
	}
	return kept, checkKnown(spec.Only, slices.Compact(slices.Sorted(slices.Values(known))))
}

func whatToCheck(spec manifest.Server) string {
	switch {
	case spec.Command == "":
		return "Check its url and headers. It must speak Streamable HTTP, at that very address: redirects are not followed."
	case strings.Contains(spec.Command, " ") && len(spec.Args) == 0:
		return "No shell reads its command. Name only the program there, and put the rest in args."
	}
	return "Check its command, args and env. It gets no variable of the host's but PATH."
}

func invalid(format string, args ...any) *fault.Error {
	return fault.New(fault.InvalidManifest, format, args...)
}

func pin(spec manifest.Server, listed []definition) (manifest.PinnedServer, error) {
	pinned := manifest.PinnedServer{Digests: map[string]string{}}
	// The order is part of the prompt and of the deployment's digest, and a server's may vary.
	slices.SortFunc(listed, func(a, b definition) int { return cmp.Compare(a.name, b.name) })
	for _, d := range listed {
		pinned.Digests[d.name] = d.digest
		for _, name := range offeredAs(spec, d.name) {
			rules := spec.Tools[name]
			tool := record.Tool{
				Name: name, Export: d.name, Description: cmp.Or(rules.Description, d.description),
				InputSchema: d.inputSchema, Hidden: rules.Hidden != nil && *rules.Hidden,
			}
			if len(rules.InputSchema) > 0 {
				tool.InputSchema = rules.InputSchema
			}
			pinned.Tools = append(pinned.Tools, tool)
			if d.saidReadOnly {
				pinned.SaidReadOnly = append(pinned.SaidReadOnly, name)
			}
			if d.saidDestructive {
				pinned.SaidDestructive = append(pinned.SaidDestructive, name)
			}
		}
	}
	return pinned, checkNames(spec, pinned)
}

// offeredAs returns the names that the manifest gives a tool with export, or else its own.
func offeredAs(spec manifest.Server, own string) []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(spec.Tools)) {
		if spec.Tools[name].Export == own {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return []string{spec.Prefix + own}
	}
	return names
}

func checkNames(spec manifest.Server, pinned manifest.PinnedServer) error {
	if len(pinned.Tools) == 0 {
		return invalid("it has no tools").WithHint("Only tools are used, not prompts or resources. Remove the server.")
	}
	var names, renames []string
	for _, tool := range pinned.Tools {
		if slices.Contains(names, tool.Name) {
			return invalid("two of its tools would be called %s", tool.Name).WithHint("Choose another name for the one that has `export`.")
		}
		names = append(names, tool.Name)
		usable := notInName.ReplaceAllString(tool.Name, "_")
		usable = cmp.Or(usable[:min(len(usable), maxName)], "tool")
		if usable != tool.Name {
			renames = append(renames, fmt.Sprintf("%s: {export: %.200q}", usable, tool.Export))
		}
	}
	if len(renames) > 0 {
		return invalid(`model providers refuse the names of %d of its tools: they allow up to %d letters, digits, "_" and "-"`, len(renames), maxName).
			WithHint("Rename them under the server: tools: {%s}", strings.Join(renames, ", "))
	}

	var exports []string
	wanted := slices.Clone(spec.ReadOnly)
	for name, rules := range spec.Tools {
		wanted = append(wanted, name)
		if rules.Export != "" {
			exports = append(exports, rules.Export)
		}
		for _, other := range []*manifest.OtherCall{rules.Before, rules.Compensate} {
			if other != nil {
				wanted = append(wanted, other.Tool)
			}
		}
	}
	err := cmp.Or(checkKnown(exports, slices.Sorted(maps.Keys(pinned.Digests))), checkKnown(wanted, names))
	if unknown := fault.As(err); unknown != nil && len(spec.Only) > 0 {
		return unknown.WithHint("Each tool that the manifest names must also be listed under `only`, which has: %.2000s.", strings.Join(names, ", "))
	}
	return err
}

// checkKnown reports all the names that are not among a server's.
func checkKnown(names, known []string) error {
	var unknown, guesses []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if slices.Contains(known, name) {
			continue
		}
		unknown = append(unknown, fmt.Sprintf("%.80q", name))
		if nearest, likely := fault.Nearest(name, known); likely {
			guesses = append(guesses, strconv.Quote(nearest))
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	err := invalid("it does not have what the manifest names: %.2000s", strings.Join(unknown, ", "))
	if len(guesses) == len(unknown) {
		return err.WithHint("Did you mean %.2000s?", strings.Join(guesses, ", "))
	}
	return err.WithHint("Its tools are: %.2000s.", strings.Join(known, ", "))
}
