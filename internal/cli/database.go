package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/database"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

func (a *app) databaseCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "database", Short: "Prepare a database for an agent, or restore one", Example: "  unstitch database setup shop.agent shop"}
	setup := &cobra.Command{
		Use:   "setup FILE NAME",
		Short: "Create what a manifest's database needs for its changes to be captured",
		Long: `Show the SQL that capture needs, and ask. It takes the tables' owner, and no superuser. Other
writers' changes are not captured. Run it again after adding a table to write.`,
		Example: "  unstitch database setup shop.agent shop",
	}
	remove := &cobra.Command{
		Use:     "remove FILE NAME",
		Short:   "Take capture out of a database, with the rows that it has kept",
		Long:    "Show the SQL that takes capture out, and ask. No earlier write can be taken back afterwards.",
		Example: "  unstitch database remove shop.agent shop",
	}
	cmd.AddCommand(
		a.restoreCommand(),
		a.scriptCommand(setup, "%s is set up.", (*database.DB).Setup),
		a.scriptCommand(remove, "Capture is taken out of %s.", func(db *database.DB, _ context.Context) ([]string, error) { return db.Remove(), nil }),
	)
	return cmd
}

// scriptCommand makes a command show some statements, ask, and run them.
func (a *app) scriptCommand(cmd *cobra.Command, done string, script func(*database.DB, context.Context) ([]string, error)) *cobra.Command {
	yes := cmd.Flags().BoolP("yes", "y", false, "run it without asking")
	cmd.Args = takes(2, 2)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		db, err := openDatabase(args[0], args[1])
		if err != nil {
			return err
		}
		defer db.Close()
		statements, err := script(db, ctx)
		if err != nil {
			return err
		}
		a.prose().Linef("%s;\n", strings.Join(statements, ";\n\n"))
		if !*yes {
			if err := confirm(ctx, "Run this?"); err != nil {
				return err
			}
		}
		if err := db.Run(ctx, statements); err != nil {
			return err
		}
		return a.print(map[string][]string{"statements": statements}, func() { a.out.Linef(done, args[1]) })
	}
	return cmd
}

func openDatabase(file, name string) (*database.DB, error) {
	m, _, err := manifest.Load(file)
	if err != nil {
		return nil, err
	}
	spec := m.Database(name)
	if spec == nil {
		return nil, fault.New(fault.NotFound, "%s has no database %.60q", file, name).WithHint("Give a name from under its databases.")
	}
	address, err := secret.NewStore(nil).Expand(spec.URL)
	if err != nil {
		return nil, err
	}
	return database.Open(*spec, address)
}

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore run:N",
		Short: "Put an attached project's database back as it was before a turn",
		Long: `Replace all that the database holds with its dump from before a turn, in one transaction.
That erases others' writes too, so it asks for the database's name. What is there is dumped first.`,
		Example: "  unstitch database restore run:12",
		Args:    takes(1, 1),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "restore it without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		place, err := attach.Enclosing(".", a.namedData)
		if err != nil {
			return err
		}
		project, err := a.openProject(cmd.Context(), place)
		if err != nil {
			return err
		}
		return a.restoreDatabase(cmd.Context(), project, args[0], *yes)
	}
	return localOnly(cmd)
}

func (a *app) restoreDatabase(ctx context.Context, project *attach.Project, target string, yes bool) error {
	dump, err := project.PrepareRestore(ctx, target)
	if err != nil {
		return err
	}
	defer func() { _ = dump.Close() }()
	a.prose().Linef("This puts the database %s back as it was before %s. All that anyone has written since is erased.", dump.Name, target)
	for _, session := range dump.Connected {
		a.prose().Linef("  connected: %s", session)
	}
	if !yes {
		if err := confirmName(ctx, dump.Name); err != nil {
			return err
		}
	}
	turn, err := project.Restore(ctx, target, dump)
	if err != nil {
		return err
	}
	return a.print(map[string]int64{"turn": turn}, func() {
		a.out.Linef("%s is restored. To take this back: %s", dump.Name, a.suggest("database restore run:%d", turn))
	})
}
