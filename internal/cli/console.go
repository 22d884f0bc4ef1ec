package cli

import (
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/api/console"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

func (a *app) consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console [NAME]",
		Short: "Open the console in a browser, signed in",
		Long: `Print a link that signs one browser in to the host's console, with the rights of
this command's token. It works once, within 15 minutes. At a terminal it is opened too.
With a name, it leads to that process's timeline.`,
		Example: `  unstitch console
  unstitch console pricing --no-open`,
		Args: takes(0, 1),
	}
	noOpen := cmd.Flags().Bool("no-open", false, "only print the link")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		l, err := a.running(ctx)
		if err != nil {
			return err
		}
		if l == nil {
			return a.errNoHost(", and it is the host that serves the console")
		}
		query := ""
		if len(args) == 1 {
			if _, err := l.Status(ctx, args[0]); err != nil {
				return err
			}
			query = "&back=" + url.QueryEscape(console.Path(args[0]))
		}
		link, err := l.ConsoleLink(ctx)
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
		return a.print(result, func() { a.out.Linef("%s", link) })
	}
	return cmd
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
