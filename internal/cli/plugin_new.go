package cli

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/scaffold"
)

func (a *app) pluginNewCommand() *cobra.Command {
	var lang string
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Write a plugin project, with its own copy of the SDK",
		Example: `  unstitch plugin new greeter
  unstitch plugin new tools/billing --lang rust`,
		Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if lang != "go" && lang != "rust" {
				return usagef("--lang is %.40q, and must be go or rust", lang)
			}
			dir := filepath.Clean(args[0])
			name := filepath.Base(dir)
			files, err := scaffold.New(dir, name, lang)
			if err != nil {
				return err
			}
			return a.print(struct {
				Name  string   `json:"name"`
				Dir   string   `json:"dir"`
				Files []string `json:"files"`
			}{name, dir, files}, func() {
				a.out.Linef("Wrote the plugin %s. To test, build and try it, see %s.", name, filepath.Join(dir, "README.md"))
			})
		},
	}
	cmd.Flags().StringVar(&lang, "lang", "go", "go or rust")
	return cmd
}
