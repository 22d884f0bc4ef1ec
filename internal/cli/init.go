package cli

import (
	_ "embed"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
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
	cmd := &cobra.Command{
		Use:   "init [NAME]",
		Short: "Write a starter manifest, or one for an API",
		Long: `Write NAME.agent, and a script that stands in for its model. The default is "assistant".
With --openapi the manifest has a tool for each of an API's operations, with its reverse or an approval.`,
		Example: `  unstitch init
  unstitch init agents/pricing
  unstitch init shop --openapi shop.yaml --only getOrder,updateOrder`,
		Args: takes(0, 1),
	}
	description := cmd.Flags().String("openapi", "", "the `file` that describes an API, in OpenAPI 3.0 or 3.1")
	only := cmd.Flags().StringSlice("only", nil, "the `operations` to offer, by their operationIds")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		stem := "assistant"
		if len(args) == 1 {
			stem = strings.TrimSuffix(args[0], ".agent")
		}
		_, name := filepath.Split(stem)
		switch err := manifest.CheckName(name); {
		case err != nil:
			return usageError{err}
		case *description != "":
			return a.initFromOpenAPI(stem+".agent", name, *description, *only)
		case len(*only) > 0:
			return usagef("--only goes with --openapi")
		}
		return a.initStarter(stem, name)
	}
	return cmd
}

func (a *app) initStarter(stem, name string) error {
	files := []string{stem + ".agent", stem + ".script.yaml"}
	named := strings.NewReplacer("$NAME", name)
	if err := writeNew(map[string]string{files[0]: named.Replace(starterManifest), files[1]: named.Replace(starterScript)}); err != nil {
		return err
	}
	return a.print(struct {
		Name  string   `json:"name"`
		Files []string `json:"files"`
	}{name, files}, func() {
		a.out.Linef("Wrote %s and %s. Next:", files[0], files[1])
		a.out.Indented().Linef("%s\n%s\n%s", a.suggest("start %s --detach", files[0]),
			a.suggest(`send %s "set discount_pct to 90"`, name), a.suggest("undo %s", name))
	})
}

// writeNew writes files, unless one of them exists.
func writeNew(contents map[string]string) error {
	for _, file := range slices.Sorted(maps.Keys(contents)) {
		if _, err := os.Lstat(file); err == nil {
			return fault.New(fault.InvalidState, "%s already exists", file).WithHint("Choose another name: unstitch init NAME")
		}
	}
	for file, content := range contents {
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
