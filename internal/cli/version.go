package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

type version struct {
	Version string `json:"version"`
	// Commit is known if the program was built in a checkout.
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// release is set by the linker, in a release's build.
var release string

func buildVersion() version {
	v := version{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(release, info.Main.Version, v.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}

// build is what the two programs must have in common. The commit may be unknown.
type build struct {
	version string
	commit  string
}

func (v version) build() build { return build{version: v.Version, commit: v.Commit} }

func (b build) String() string { return strings.TrimSpace(b.version + " " + b.commit) }

func parseBuild(text string) build {
	version, commit, _ := strings.Cut(text, " ")
	return build{version: version, commit: commit}
}

func (b build) matches(other build) bool {
	return b.version == other.version && (b.commit == other.commit || b.commit == "" || other.commit == "")
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  unstitch version --json",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			v := buildVersion()
			return a.print(v, func() { a.out.Linef("unstitch %s (%s, %s)", v.Version, v.Go, v.Platform) })
		},
	}
}
