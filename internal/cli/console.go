package cli

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console [NAME]",
		Short: "Open the console in a browser, signed in",
		Long: `Print a link that signs one browser in to the host's console, with the rights of
this command's token. It works once, within 15 minutes. At a terminal it is opened too.
With a name, it leads to that process's timeline. In an attached project it leads to the
timeline of all its sessions, and if no host runs, this command serves it until Ctrl-C.`,
		Example: `  unstitch console
  unstitch console pricing --no-open`,
		Args: takes(0, 1),
	}
	noOpen := cmd.Flags().Bool("no-open", false, "only print the link")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		name := a.consoleSubject(args)
		l, own, err := a.consoleHost(ctx)
		if err != nil {
			return err
		}
		if name != "" && name != service.Project {
			if _, err := l.Status(ctx, name); err != nil {
				return err
			}
		}
		query := ""
		if name != "" {
			query = "&back=" + url.QueryEscape(api.ConsolePath(name))
		}
		link, err := l.remote.ConsoleLink(ctx)
		if err != nil {
			return err
		}
		if link, err = a.reachable(link + query); err != nil {
			return err
		}
		if !*noOpen && !a.json && isTerminal(os.Stdout) {
			openBrowser(link)
		}
		result := struct {
			URL string `json:"url"`
		}{link}
		if err := a.print(result, func() { a.out.Linef("%s", link) }); err != nil || own == nil {
			return err
		}
		a.notes.Linef("The console is served until you press Ctrl-C.")
		return own.Wait(ctx)
	}
	return cmd
}

// consoleSubject returns the process to which the link leads, or "".
func (a *app) consoleSubject(args []string) string {
	name := strings.Join(args, "")
	if name == "" && a.inProject() {
		name = service.Project
	}
	if name == service.Project || a.place != nil && attach.IsAgent(record.AgentOf(name)) {
		a.useProject()
	}
	return name
}

// consoleHost returns a link to the host. An attached project seldom has one, so there this
// command serves the journal itself, with no Temporal, and own is set.
func (a *app) consoleHost(ctx context.Context) (l *link, own Daemon, err error) {
	l, err = a.running(ctx)
	switch {
	case l != nil || err != nil:
		return l, nil, err
	case !a.inProject():
		return nil, nil, a.errNoHost(", and it is the host that serves the console")
	case a.host == nil:
		return nil, nil, errHandOver
	}
	own, err = a.host.Start(ctx, a.passingConfig(hostconfig.Console, QuietLogger(hclog.Warn)))
	if err != nil {
		return nil, nil, err
	}
	a.onClose(own.Close)
	return linkTo(own.Info()), own, own.Serve()
}

// reachable aims a link at the address by which this command reached the host, since a remote
// one may know only its own loopback.
func (a *app) reachable(link string) (string, error) {
	u, err := url.Parse(link)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", fault.New(fault.Unavailable, "the host gave %.200q, which is not a link", link).WithHint("Check --url.")
	}
	if remote, err := url.Parse(a.url); err == nil && a.url != "" {
		u.Scheme, u.Host = remote.Scheme, remote.Host
	}
	return u.String(), nil
}

// openBrowser does its best, since the link is printed either way.
func openBrowser(link string) {
	opener := exec.Command("xdg-open", link)
	switch {
	case runtime.GOOS == "darwin":
		opener = exec.Command("open", link)
	case runtime.GOOS == "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", link)
	case os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "":
		// A text browser would use the link up, out of sight.
		return
	}
	if opener.Start() == nil {
		_ = opener.Process.Release()
	}
}
