package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

func (a *app) exportCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "export NAME [FILE]",
		Short: "Write a process whole, as JSON Lines",
		Long: `Write a process whole, as JSON Lines: its threads, journal, queue, effects, manifest,
plugins and saved file contents, but not the workspace. Without a file it goes to
standard output.`,
		Example: `  unstitch export pricing pricing.jsonl
  unstitch export pricing | gzip > pricing.jsonl.gz`,
		Args: takes(1, 2),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			if len(args) == 2 {
				file = args[1]
			}
			if file == "" || file == "-" {
				a.printed = true
				return l.Export(ctx, args[0], os.Stdout)
			}
			if err := writeWhole(file, func(f *os.File) error { return l.Export(ctx, args[0], f) }); err != nil {
				return err
			}
			return a.print(map[string]string{"name": args[0], "file": file}, func() { a.out.Linef("Exported %s to %s.", args[0], file) })
		}),
	}
	cmd.Flags().StringVarP(&file, "output", "o", "", "another way to name the `file`")
	return cmd
}

// writeWhole replaces a file only once its new content is complete. A device or a pipe
// cannot be replaced, so it is written to.
func writeWhole(path string, fill func(*os.File) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(fill(f), f.Close())
	}
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	err = errors.Join(fill(f), f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}
