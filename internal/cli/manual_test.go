package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/manual"
)

const manualPage = "../../docs/cli.md"

func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	for _, sub := range cmd.Commands() {
		if sub.HasSubCommands() {
			all = append(all, leaves(sub)...)
		} else if !sub.Hidden {
			all = append(all, sub)
		}
	}
	return all
}

func TestTheManualListsTheCommands(t *testing.T) {
	rows := [][]string{{"Command", "Does"}}
	for _, cmd := range leaves(new(app).root()) {
		use := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "unstitch ")
		rows = append(rows, []string{"`" + use + "`", cmd.Short})
	}
	manual.Table(t, manualPage, "commands", rows)
}

func TestTheManualListsTheFlags(t *testing.T) {
	// A flag's default is its variable's value.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "UNSTITCH_") || strings.HasPrefix(name, "TEMPORAL_") {
			t.Setenv(name, "")
		}
	}
	root := new(app).root()
	for name, path := range map[string][]string{"common flags": nil, "flags of revert": {"revert"}, "flags of start": {"start"}} {
		cmd, _, err := root.Find(path)
		check.OK(t, err)
		rows := [][]string{{"Flag", "Means"}}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			_, usage := pflag.UnquoteUsage(f)
			usage = regexp.MustCompile(`--[a-z-]+|(UNSTITCH|TEMPORAL)_[A-Z_]+`).ReplaceAllString(usage, "`$0`")
			flag := "--" + f.Name
			if !slices.Contains([]string{"", "false", "[]", "0"}, f.DefValue) {
				flag += "=" + f.DefValue
			}
			rows = append(rows, []string{"`" + flag + "`", usage})
		})
		manual.Table(t, manualPage, name, rows)
	}
}

func TestTheWalkWithThreadsHasEveryCommandThatTakesAName(t *testing.T) {
	walk := check.Must(os.ReadFile("../../cmd/unstitch/testdata/whole_agent.txtar"))(t)
	for _, cmd := range leaves(new(app).root()) {
		if !strings.Contains(cmd.Use, "NAME") || slices.Contains([]string{"init", "plugin", "database"}, strings.Fields(cmd.CommandPath())[1]) {
			continue
		}
		for _, name := range []string{`shop(\s|')`, `shop/\w`} {
			if !regexp.MustCompile(cmd.CommandPath() + " " + name).Match(walk) {
				t.Errorf("the walk lacks: %s %s", cmd.CommandPath(), name)
			}
		}
	}
}
