// Package scaffold writes the project that `unstitch plugin new` starts an author
// with. One in Go or Rust holds its own copy of the SDK, so it builds anywhere. One in
// Python or JavaScript is a script for an interpreter that runs as a WASI command.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

// The files end in .tmpl so that no tool takes them for a project of their own.
//
//go:embed all:templates
var templates embed.FS

// Languages are those that have a template.
var Languages = []string{"go", "rust", "python", "js"}

// sdkFiles says where each language's SDK is in sdk.Source.
var sdkFiles = map[string]struct{ dir, suffix string }{"go": {".", ".go"}, "rust": {"rust", ""}}

var validName = lazy.Regexp(`^[a-z][a-z0-9_-]{0,55}$`)

// New writes a plugin project into dir, which must be absent or empty. It
// returns the files' paths relative to dir, sorted;
// README.md among them has the commands that build the plugin.
func New(dir, name, lang string) ([]string, error) {
	if !slices.Contains(Languages, lang) {
		return nil, fault.New(fault.InvalidField, "there is no SDK for %q", lang).WithHint("Use one of: %s.", strings.Join(Languages, ", "))
	}
	if !validName().MatchString(name) {
		return nil, fault.New(fault.InvalidField, "%q cannot be a plugin's name", name).
			WithHint("Use up to 56 lower-case letters, digits, hyphens and underscores, and start with a letter.")
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.InvalidField, "%s already exists, and is not an empty directory", dir).
			WithHint("Choose another name, or remove it.")
	}

	files := map[string]string{}
	fill := strings.NewReplacer("{{name}}", name, "{{crate}}", strings.ReplaceAll(name, "-", "_"))
	err := each(templates, path.Join("templates", lang), ".tmpl", func(file, content string) {
		files[strings.Replace(strings.TrimSuffix(file, ".tmpl"), "NAME", name, 1)] = fill.Replace(content)
	})
	if source, hasSDK := sdkFiles[lang]; hasSDK && err == nil {
		err = each(sdk.Source, source.dir, source.suffix, func(file, content string) { files[path.Join("sdk", file)] = content })
	}
	if err != nil {
		return nil, fmt.Errorf("reading the templates: %w", err)
	}
	names := slices.Sorted(maps.Keys(files))
	for _, file := range names {
		if err := write(filepath.Join(dir, filepath.FromSlash(file)), files[file]); err != nil {
			return nil, fault.New(fault.Unavailable, "cannot write the project: %v", err).
				WithHint("Check that the directory is writable, and remove what was written of %s.", dir)
		}
	}
	return names, nil
}

// each visits the files under dir whose names end in suffix, by relative path.
func each(files fs.FS, dir, suffix string, visit func(file, content string)) error {
	return fs.WalkDir(files, dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(file, suffix) {
			return err
		}
		content, err := fs.ReadFile(files, file)
		visit(strings.TrimPrefix(file, dir+"/"), string(content))
		return err
	})
}

func write(file, content string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(content), 0o644)
}
