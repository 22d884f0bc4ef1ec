package cli

import (
	"cmp"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// A log file is rotated at logMebibytes, and oldLogs are kept beside it.
const logMebibytes, oldLogs = 10, 4

// hosting holds the settings that start and worker share.
type hosting struct {
	cmd    *cobra.Command
	config hostconfig.Config
	// names holds the flags, and variables the environment variable of each.
	names     []string
	variables map[string]string

	apiPort, temporalPort, uiPort string
	logFormat, logLevel, logFile  string
	patience, slots, toolMemory   string
	allowCommands                 string
	consoleURL                    string
}

func newHosting(cmd *cobra.Command) *hosting {
	h := &hosting{cmd: cmd, variables: map[string]string{}}
	h.flag(&h.config.APIHost, "api-host", "UNSTITCH_API_HOST", "127.0.0.1", "the `address` that the API listens on")
	h.flag(&h.consoleURL, "console-url", "UNSTITCH_CONSOLE_URL", "", "the `URL` at which browsers reach the API's port, if it has a host name")
	h.flag(&h.config.Temporal, "temporal", "TEMPORAL_ADDRESS", "", "the `address` of a Temporal cluster")
	h.flag(&h.config.Namespace, "namespace", "TEMPORAL_NAMESPACE", "default", "Temporal's namespace")
	h.flag(&h.config.TaskQueue, "task-queue", "UNSTITCH_TASK_QUEUE", "unstitch", "Temporal's task queue")
	h.flag(&h.patience, "startup-wait", "UNSTITCH_STARTUP_WAIT", "30s", "the `duration` to wait for Temporal or PostgreSQL to come up")
	h.flag(&h.slots, "worker-slots", "UNSTITCH_WORKER_SLOTS", "4000", "the `number` of runs and other steps to work on at once")
	h.flag(&h.toolMemory, "tool-memory", "UNSTITCH_TOOL_MEMORY", "2048", "the `MiB` that tool calls may use together")
	h.flag(&h.allowCommands, "allow-commands", "UNSTITCH_ALLOW_COMMANDS", "false", "if `true`, a manifest that is sent to the API may have a stdio server or a shell")
	cmd.Flags().Lookup("allow-commands").NoOptDefVal = "true"
	h.flag(&h.logFormat, "log-format", "UNSTITCH_LOG_FORMAT", "text", "text or json")
	h.flag(&h.logFile, "log-file", "UNSTITCH_LOG_FILE", "", "log to this `file`, which is rotated, and not to standard error")
	h.flag(&h.logLevel, "log-level", "UNSTITCH_LOG_LEVEL", "info", "trace, debug, info, warn or error")
	return h
}

func (h *hosting) flag(into *string, name, variable, fallback, usage string) {
	h.names, h.variables[name] = append(h.names, name), variable
	h.cmd.Flags().StringVar(into, name, cmp.Or(os.Getenv(variable), fallback), usage+" ("+variable+")")
}

func (h *hosting) invalid(name, want string) error {
	return usagef("--%s or %s is %.40q, and must be %s", name, h.variables[name], h.cmd.Flags().Lookup(name).Value.String(), want)
}

// logsOnly reports that a collector reads the output, which prose would trip up.
func (h *hosting) logsOnly(a *app) bool { return h.logFormat == "json" && !a.json }

// given returns the settings that are on the command line, as flags.
func (h *hosting) given() (flags []string) {
	for _, name := range h.names {
		if f := h.cmd.Flags().Lookup(name); f.Changed {
			flags = append(flags, "--"+name+"="+f.Value.String())
		}
	}
	return flags
}

// resolve checks the settings, and returns them as a daemon takes them.
func (h *hosting) resolve(a *app, role hostconfig.Role) (c hostconfig.Config, err error) {
	c = h.config
	c.Role, c.DataDir, c.Journal, c.Token = role, a.data, a.journal, cmp.Or(a.token, os.Getenv("UNSTITCH_TOKEN"))
	if _, err := dsn.Parse(a.journal, a.data); err != nil {
		return c, usageError{err}
	}
	c.APIPort = -1
	for _, port := range []struct {
		name, text string
		into       *int
	}{{"api-port", h.apiPort, &c.APIPort}, {"temporal-port", h.temporalPort, &c.TemporalPort}, {"ui-port", h.uiPort, &c.UIPort}} {
		if port.text == "" {
			continue
		}
		n, err := strconv.ParseUint(port.text, 10, 16)
		if err != nil {
			return c, h.invalid(port.name, "a port from 0 to 65535")
		}
		*port.into = int(n)
	}
	if h.consoleURL != "" {
		c.ConsoleOrigin = parseOrigin(h.consoleURL)
		if c.ConsoleOrigin == nil {
			return c, h.invalid("console-url", "a URL with no path, such as https://agents.example.com")
		}
	}
	var patience duration
	if patience.Set(h.patience) != nil {
		return c, h.invalid("startup-wait", "a duration")
	}
	c.Patience = time.Duration(patience)
	level := hclog.LevelFromString(h.logLevel)
	if level == hclog.NoLevel {
		return c, h.invalid("log-level", "trace, debug, info, warn or error")
	}
	if h.logFormat != "text" && h.logFormat != "json" {
		return c, h.invalid("log-format", "text or json")
	}
	logging := &hclog.LoggerOptions{Level: level, JSONFormat: h.logFormat == "json"}
	if h.logFile != "" {
		file := &lumberjack.Logger{Filename: h.logFile, MaxSize: logMebibytes, MaxBackups: oldLogs}
		// The logger would keep quiet about a file that it cannot open.
		if _, err := file.Write(nil); err != nil {
			return c, usagef("cannot use --log-file: %v", err)
		}
		a.onClose(file.Close)
		logging.Output = file
	}
	c.Logger = hclog.New(logging)
	const most = 1_000_000
	c.WorkerSlots, err = strconv.Atoi(h.slots)
	if err != nil || c.WorkerSlots < 1 || c.WorkerSlots > most {
		return c, h.invalid("worker-slots", "a number from 1 to 1000000")
	}
	mebibytes, err := strconv.ParseInt(h.toolMemory, 10, 64)
	if err != nil || mebibytes < 1 || mebibytes > most {
		return c, h.invalid("tool-memory", "a number of MiB from 1 to 1000000")
	}
	c.ToolMemory = mebibytes << 20
	c.AllowCommands, err = strconv.ParseBool(h.allowCommands)
	if err != nil {
		return c, h.invalid("allow-commands", "true or false")
	}
	c.Tokens, err = otherTokens(c.Token)
	return c, err
}

// parseOrigin returns an HTTP URL that has only a scheme, a host and a port, or else nil.
func parseOrigin(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	if !strings.EqualFold(strings.TrimSuffix(text, "/"), u.Scheme+"://"+u.Host) {
		return nil
	}
	return u
}

// otherTokens reads the tokens besides the main one. Its errors repeat no value.
func otherTokens(main string) (tokens []api.Token, err error) {
	if value := os.Getenv("UNSTITCH_READ_TOKEN"); value != "" {
		tokens = append(tokens, api.Token{Value: value, Role: api.Reader})
	}
	for i, item := range strings.Split(os.Getenv("UNSTITCH_TOKENS"), ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		token, ok := parseToken(item)
		if !ok {
			return nil, usagef("item %d of UNSTITCH_TOKENS is not name:value, name:value:ROLE or name:value:ROLE:AGENT+AGENT, "+
				"where the role is ro, send or approve, or is empty before agents", i+1)
		}
		tokens = append(tokens, token)
	}
	seen := map[string]bool{main: true}
	for _, token := range tokens {
		if seen[token.Value] {
			return nil, usagef("two of the tokens in UNSTITCH_TOKEN, UNSTITCH_READ_TOKEN and UNSTITCH_TOKENS are the same")
		}
		seen[token.Value] = true
	}
	return tokens, nil
}

func parseToken(item string) (token api.Token, ok bool) {
	parts := strings.Split(item, ":")
	if len(parts) < 2 || len(parts) > 4 || parts[0] == "" || parts[1] == "" {
		return token, false
	}
	token = api.Token{Name: parts[0], Value: parts[1]}
	if len(parts) == 2 {
		return token, true
	}
	token.Role = api.Role(parts[2])
	if len(parts) == 4 {
		token.Agents = strings.Split(parts[3], "+")
	}
	badName := slices.ContainsFunc(token.Agents, func(name string) bool { return manifest.CheckName(name) != nil })
	return token, !badName && (slices.Contains(api.Roles, token.Role) || token.Role == "" && token.Agents != nil)
}
