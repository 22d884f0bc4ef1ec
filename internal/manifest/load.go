package manifest

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
)

// node is a place in the file. Reading one records errors on its document.
type node = strictyaml.Node

const (
	defaultWindow              = 100
	defaultTurns               = 25
	defaultToolCalls           = 50
	defaultConsecutiveFailures = 5

	// maxCount keeps a count within every integer type that stores it.
	maxCount = math.MaxInt32
)

// Load reads and checks the manifest at path. It also returns warnings, each
// starting with its file and line.
func Load(path string) (*Manifest, []string, error) {
	source, err := readBounded(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, nil, fault.New(fault.InvalidManifest, "cannot read %s: %v", path, err).
			WithHint("Give the path of a *.agent file, or write one with: unstitch init")
	}
	return Parse(source, path)
}

// readBounded reads one byte past the limit, which is enough for Parse to refuse.
func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, strictyaml.MaxBytes+1))
}

// Parse is Load for a file that was already read. The path anchors relative
// paths and names the file in errors; Parse itself opens nothing.
func Parse(source []byte, path string) (*Manifest, []string, error) {
	if path == "" {
		path = "manifest"
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, nil, fault.New(fault.InvalidManifest, "cannot resolve %s: %v", path, err).
			WithHint("Give an absolute path.")
	}
	root, err := strictyaml.Parse(source, abs)
	if err != nil {
		return nil, nil, err
	}
	m := &Manifest{Path: abs}
	root.ExplainUnknown(explainTheirKey)
	m.read(root)
	if err := root.Err(); err != nil {
		return nil, nil, err
	}
	return m, root.Warnings(), nil
}

func (m *Manifest) read(root node) {
	f := root.Fields("version", "name", "model", "model_options", "instructions", "world", "context", "journal",
		"triggers", "workspace", "plugins", "servers", "databases", "shell", "budget", "notify", "max_consecutive_failures", "config")

	if version := f.Get("version"); version.IsSet() && version.Text() != "1.0" && version.Text() != "1" {
		version.Fail("%s is not one that this release reads", strictyaml.Quote(version.Text())).Hint(`Write version: "1.0".`)
	}
	m.Name = readName(f.Need("name", "pricing"))
	m.Model = m.readModel(f.Get("model"))
	m.ModelOptions = readModelOptions(f.Get("model_options"), m.Model)
	m.Instructions = f.Get("instructions").Text()
	m.World = readValues(f.Get("world"))
	m.Context = readContext(f.Get("context"), f.Get("workspace").IsSet())
	m.Journal = readJournal(f.Get("journal"))
	m.Triggers = readTriggers(f.Get("triggers"))
	m.Workspace = m.readWorkspace(f.Get("workspace"))
	m.Shell = m.readShell(f.Get("shell"))
	m.Databases = m.readDatabases(f.Get("databases"))
	m.Plugins = m.readPlugins(f.Get("plugins"))
	m.Servers = m.readServers(f.Get("servers"))
	m.Budget = readBudget(f.Get("budget"))
	for _, item := range f.Get("notify").List() {
		m.Notify = append(m.Notify, readNotify(item))
	}
	m.MaxConsecutiveFailures = readTheirConfig(f).Int(defaultConsecutiveFailures, 0, maxCount)

	if m.Model == "" && len(m.Triggers) > 0 {
		f.Get("triggers").Warn("have no model to answer them: set model, or every run will fail")
	}
}

var namePattern = lazy.Regexp(`^[a-zA-Z0-9][a-zA-Z0-9_-]{0,63}$`)

const nameHint = `Use up to 64 letters, digits, "_" and "-", starting with a letter or digit.`

// CheckName reports whether name can name a process. Names go into URLs,
// workflow ids and file names, so they are kept plain.
func CheckName(name string) error {
	if namePattern().MatchString(name) {
		return nil
	}
	return fault.New(fault.InvalidField, "%s is not a valid process name", strictyaml.Quote(name)).WithHint(nameHint)
}

func readName(n node) string {
	name := n.Text()
	if !namePattern().MatchString(name) {
		n.Fail("cannot be %s", strictyaml.Quote(name)).Hint(nameHint)
	}
	return name
}

// resolve makes a path absolute, relative to the manifest.
func (m *Manifest) resolve(n node, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") || strings.Contains(path, "${") {
		n.Fail("is %s, but ~ and ${VAR} are not expanded in paths", strictyaml.Quote(path)).
			Hint("Write an absolute path, or one relative to the manifest.")
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(m.Path), path)
}

func (m *Manifest) readModel(n node) string {
	if !n.IsSet() {
		return ""
	}
	spec := n.Text()
	provider, name, _ := strings.Cut(spec, ":")
	switch {
	case name == "" || name != strings.TrimSpace(name):
	case provider == "scripted":
		return provider + ":" + m.resolve(n, name)
	case keyVariables[provider] != "":
		return spec
	}
	n.Fail("cannot be %s", strictyaml.Quote(spec)).
		Hint("Write openai:<model>, anthropic:<model> or scripted:<file>. For llama.cpp, Ollama or vLLM, use openai: with model_options.base_url.")
	return ""
}

// readValues reads a mapping of JSON values.
func readValues(n node) map[string]json.RawMessage {
	return readMap(n, node.JSON)
}

// readMap returns nil for an empty mapping, which is how the journal gives it back.
func readMap[T any](n node, read func(node) T) map[string]T {
	var values map[string]T
	for _, e := range n.Entries() {
		if e.Key == "" {
			n.Fail("has an empty key").Hint("Give it a name, or remove it.")
		}
		if values == nil {
			values = map[string]T{}
		}
		values[e.Key] = read(e.Value)
	}
	return values
}

func readJournal(n node) Journal {
	f := n.Fields("level", "recover_on_start", "retention", "backend", "path")
	for _, key := range []string{"backend", "path"} {
		if f.Get(key).IsSet() {
			f.Get(key).Warn("is ignored: the store belongs to the host, so choose it with --journal and --data")
		}
	}
	refuseTheirValue(f.Get("level"), theirLevels)
	retention := f.Get("retention").Fields("max_age", "max_runs")
	return Journal{
		Level:          f.Get("level").OneOf("full", "full", "checkpoint"),
		RecoverOnStart: f.Get("recover_on_start").Bool(true),
		Retention: Retention{
			MaxAge:  retention.Get("max_age").Duration(0),
			MaxRuns: retention.Get("max_runs").Int(0, 0, maxCount),
		},
	}
}

// DefaultProtect returns the globs that come before those in a workspace's `protect`. They
// are stored with the deployment, so one that was made without them stays as it was.
func DefaultProtect() []string {
	return []string{".env.*", "!.env.example", "!.env.sample", "!.env.template"}
}

func (m *Manifest) readWorkspace(n node) *Workspace {
	if !n.IsSet() {
		return nil
	}
	if !n.IsMapping() && n.Text() != "" {
		return m.newWorkspace(n)
	}
	f := n.Fields("path", "protect")
	path := f.Need("path", "./work")
	w := m.newWorkspace(path)
	for _, item := range f.Get("protect").OneOrMore() {
		// A pattern that cannot match would protect nothing, and say nothing of it.
		pattern, exception := strings.CutPrefix(item.Text(), "!")
		pattern = strings.TrimPrefix(pattern, "./")
		if strings.HasSuffix(pattern, "/") {
			pattern += "**"
		}
		if !fs.ValidPath(pattern) || !doublestar.ValidatePattern(pattern) {
			item.Fail("is not a pattern inside the workspace: %s", strictyaml.Quote(item.Text())).
				Hint(`Write a glob relative to the workspace, as in "secrets/**" or "**/*.pem".`)
		}
		if exception {
			pattern = "!" + pattern
		}
		w.Protect = append(w.Protect, pattern)
	}
	return w
}

func readBudget(n node) Budget {
	f := n.Fields("max_llm_turns_per_run", "max_tool_calls_per_run", "max_irreversible_per_run", "max_runs_per_day", "max_tokens_per_day")
	b := Budget{
		MaxLLMTurnsPerRun:  f.Get("max_llm_turns_per_run").Int(defaultTurns, 0, maxCount),
		MaxToolCallsPerRun: f.Get("max_tool_calls_per_run").Int(defaultToolCalls, 0, maxCount),
		MaxRunsPerDay:      f.Get("max_runs_per_day").Int(0, 0, maxCount),
		MaxTokensPerDay:    f.Get("max_tokens_per_day").Int(0, 0, math.MaxInt),
	}
	if limit := f.Get("max_irreversible_per_run"); limit.IsSet() {
		b.MaxIrreversiblePerRun = new(limit.Int(0, 0, maxCount))
	}
	return b
}
