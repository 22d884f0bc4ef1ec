package cli

import (
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/scaffold"
)

func (a *app) pluginNewCommand() *cobra.Command {
	var lang string
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Write a plugin project in Go, Rust, Python or JavaScript",
		Example: `  unstitch plugin new greeter
  unstitch plugin new tools/billing --lang rust
  unstitch plugin new report --lang python`,
		Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if !slices.Contains(scaffold.Languages, lang) {
				return usagef("--lang is %.40q, and must be go, rust, python or js", lang)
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
				a.out.Linef("Wrote the plugin %s. To build and try it, see %s.", name, filepath.Join(dir, "README.md"))
			})
		},
	}
	cmd.Flags().StringVar(&lang, "lang", "go", "go, rust, python or js")
	return cmd
}
