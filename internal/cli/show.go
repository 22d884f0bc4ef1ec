package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// maxShownText is the largest file that show prints on a terminal or as JSON.
const maxShownText = 8 << 20

// shownFile is the JSON form of what show prints.
type shownFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (a *app) showCommand() *cobra.Command {
	var at string
	cmd := &cobra.Command{
		Use:   "show PATH",
		Short: "Print a saved version of a file in an attached project",
		Long: `Print the newest saved version of a file, or with --at the file as it was just before
a target. A private file, such as one that git ignores, is never printed.`,
		Example: `  unstitch show src/cart.py --at run:3
  unstitch show logo.png --at yesterday > logo-old.png`,
		Args: takes(1, 1),
		RunE: a.inAttachedProject(func(ctx context.Context, project *service.Service, path string) error {
			content, err := project.OpenFile(ctx, path, exactTarget(at, time.Now()))
			if err != nil {
				return err
			}
			return errors.Join(a.printFile(path, content), content.Close())
		}),
	}
	cmd.Flags().StringVar(&at, "at", "", "a `target`: run:N, run:N.K, an entry's id or a time")
	return cmd
}

// printFile gives a pipe the exact bytes, and a terminal only printable text.
func (a *app) printFile(path string, content io.Reader) error {
	if !a.json && !isTerminal(os.Stdout) {
		a.printed = true
		_, err := io.Copy(os.Stdout, content)
		return err
	}
	text, err := io.ReadAll(io.LimitReader(content, maxShownText+1))
	if err != nil {
		return err
	}
	if len(text) > maxShownText || !utf8.Valid(text) {
		return fault.New(fault.TooLarge, "%s is not text of up to 8 MiB", printable.Path(path)).WithHint("Leave out --json, and redirect the output to a file.")
	}
	return a.print(shownFile{path, string(text)}, func() { a.out.Linef("%s", bytes.TrimSuffix(text, []byte("\n"))) })
}
