package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// ShellTool is the name of the tool that `shell` offers.
const ShellTool = "run_command"

// The values of a shell's Sandbox.
const (
	Bubblewrap = "bubblewrap"
	NoSandbox  = "none"
)

const (
	defaultShellTimeout = 10 * time.Minute
	maxShellTimeout     = 24 * time.Hour

	defaultShellMemory    = 4 << 30
	defaultShellDisk      = 10 << 30
	defaultShellProcesses = 1024
	maxShellProcesses     = 1 << 20

	// maxShellItems bounds `read` and `env`, and maxShellValue each of their values.
	maxShellItems = 100
	maxShellValue = 32 << 10
)

// Shell lets the agent run commands in its workspace.
type Shell struct {
	Sandbox string        `json:"sandbox"`
	Network bool          `json:"network,omitempty"`
	Timeout time.Duration `json:"timeout"`
	// Read holds absolute paths that commands may read, beside the system's.
	Read []string `json:"read,omitempty"`
	// Env may hold secrets.
	Env      map[string]string `json:"env,omitempty"`
	Approval *Approval         `json:"approval,omitempty"`
	Limits   ShellLimits       `json:"limits,omitzero"`
}

// ShellLimits bounds one command with all that it starts. A zero stands for the default.
type ShellLimits struct {
	// Memory is in bytes, and includes the files in the sandbox's /tmp.
	Memory int64 `json:"memory,omitempty"`
	// Processes is how many may exist at once.
	Processes int `json:"processes,omitempty"`
	// Disk is how many bytes it may add to the workspace and its home.
	Disk int64 `json:"disk,omitempty"`
}

// OrDefault fills in the limits that are not set.
func (l ShellLimits) OrDefault() ShellLimits {
	return ShellLimits{
		Memory:    cmp.Or(l.Memory, defaultShellMemory),
		Processes: cmp.Or(l.Processes, defaultShellProcesses),
		Disk:      cmp.Or(l.Disk, defaultShellDisk),
	}
}

func readShellLimits(n node) ShellLimits {
	f := n.Fields("memory", "processes", "disk")
	return ShellLimits{
		Memory:    f.Get("memory").Size(0),
		Processes: f.Get("processes").Int(0, 1, maxShellProcesses),
		Disk:      f.Get("disk").Size(0),
	}
}

// Irreversible reports whether a command can reach more than the workspace.
func (s *Shell) Irreversible() bool { return s.Network || s.Sandbox == NoSandbox }

var shellVariable = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]{0,255}$`)

func (m *Manifest) readShell(n node) *Shell {
	if !n.IsSet() {
		if n.IsWritten() {
			n.Fail("is empty").Hint("Write `shell: {}` for the defaults, or remove the key.")
		}
		return nil
	}
	f := n.Fields("network", "timeout", "read", "env", "sandbox", "approval", "limits")
	s := &Shell{
		Sandbox: f.Get("sandbox").OneOf(Bubblewrap, Bubblewrap, NoSandbox), Network: f.Get("network").Bool(false),
		Timeout: f.Get("timeout").Duration(defaultShellTimeout), Env: readAdded(f.Get("env")), Approval: readApproval(f.Get("approval")),
		Limits: readShellLimits(f.Get("limits")),
	}
	if s.Irreversible() && !f.Get("approval").IsSet() {
		s.Approval = &Approval{Timeout: DefaultApprovalTimeout}
	}
	for _, item := range f.Get("read").OneOrMore() {
		if item.Text() == "" || len(item.Text()) > maxShellValue || strings.ContainsRune(item.Text(), 0) {
			item.Fail("is not a path").Hint("Write one such as /usr/local/go.")
		}
		s.Read = append(s.Read, m.resolve(item, item.Text()))
	}
	for _, e := range f.Get("env").Entries() {
		if !shellVariable().MatchString(e.Key) {
			e.Value.Fail("cannot be named %s", strictyaml.Quote(e.Key)).Hint(`Use letters, digits and "_".`)
		}
		if len(s.Env[e.Key]) > maxShellValue || strings.ContainsRune(s.Env[e.Key], 0) {
			e.Value.Fail("is over %d KiB, or holds a NUL", maxShellValue>>10).Hint("Put it in a file.")
		}
	}
	switch {
	case m.Workspace == nil:
		n.Fail("needs a workspace to run in").Hint("Add `workspace: ./work`.")
	case len(s.Read) > maxShellItems || len(s.Env) > maxShellItems:
		n.Fail("has over %d items in read or env", maxShellItems).Hint("Name fewer.")
	case s.Timeout <= 0 || s.Timeout > maxShellTimeout:
		f.Get("timeout").Fail("must be above zero, and at most 24h").Hint("Write a duration such as 10m.")
	case s.Sandbox == NoSandbox && !f.Get("network").Bool(true):
		f.Get("network").Fail("cannot be turned off without a sandbox").Hint("Remove `sandbox: none`, or this key.")
	}
	return s
}

const shellSchema = `{"type":"object","properties":{"command":{"type":"string","description":"A script for the shell"}},"required":["command"],"additionalProperties":false}`

func (s *Shell) tool() record.Tool {
	description := fmt.Sprintf("Run a shell command in the workspace, and get its exit status and output. Each call is a new shell with no input. "+
		"It is ended after %s, and nothing that it starts outlives it. Its changes to files stay, also if it fails.", s.Timeout)
	if s.Sandbox == Bubblewrap {
		description += " Only the workspace, $HOME and a fresh /tmp are writable. .git is read-only, and protected files appear empty."
	}
	if !s.Irreversible() {
		description += " There is no network."
	}
	return record.Tool{Name: ShellTool, Description: description, InputSchema: json.RawMessage(shellSchema)}
}

func (s *Shell) binding() Binding {
	return Binding{Plugin: Plugin{Name: "shell"}, Tool: s.tool(), Rules: Tool{Approval: s.Approval}, Shell: s}
}
