package cli

import (
	_ "embed"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

var (
	//go:embed starter/manifest.yaml
	starterManifest string
	//go:embed starter/script.yaml
	starterScript string
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [NAME]",
		Short: "Write a starter manifest that runs with no key",
		Long:  `Write NAME.agent, and a script that stands in for its model. The default is "assistant".`,
		Example: `  unstitch init
  unstitch init agents/pricing`,
		Args: takes(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			stem := "assistant"
			if len(args) == 1 {
				stem = strings.TrimSuffix(args[0], ".agent")
			}
			dir, name := filepath.Split(stem)
			if err := manifest.CheckName(name); err != nil {
				return usageError{err}
			}
			files := []string{stem + ".agent", stem + ".script.yaml"}
			for _, file := range files {
				if _, err := os.Lstat(file); err == nil {
					return fault.New(fault.InvalidState, "%s already exists", file).WithHint("Choose another name: unstitch init NAME")
				}
			}
			if err := os.MkdirAll(filepath.Clean(dir), 0o755); err != nil {
				return err
			}
			for i, content := range []string{starterManifest, starterScript} {
				if err := os.WriteFile(files[i], []byte(strings.ReplaceAll(content, "$NAME", name)), 0o644); err != nil {
					return err
				}
			}
			return a.print(struct {
				Name  string   `json:"name"`
				Files []string `json:"files"`
			}{name, files}, func() {
				a.out.Linef("Wrote %s and %s. Next:", files[0], files[1])
				a.out.Indented().Linef("%s\n%s\n%s", a.suggest("start %s --detach", files[0]),
					a.suggest(`send %s "set discount_pct to 90"`, name), a.suggest("undo %s", name))
			})
		},
	}
}
