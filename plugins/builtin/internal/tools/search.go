package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

const (
	maxListed    = 2000
	maxMatches   = 200
	maxMatchText = 400
)

type listArgs struct {
	Path string `json:"path,omitempty" description:"The directory to look under; the whole workspace by default."`
	Glob string `json:"glob,omitempty" description:"Only files that match, such as *.go or src/**/*.ts."`
}

type listResult struct {
	Files     []string `json:"files"`
	Truncated bool     `json:"truncated,omitempty"`
}

var listFiles = sdk.NewTool("list_files", "Lists files at any depth, without those that .gitignore names.",
	func(args listArgs) (listResult, error) {
		result := listResult{Files: []string{}}
		files, err := filesUnder(args.Path, args.Glob)
		if err != nil {
			return result, err
		}
		for name := range files {
			if result.Truncated = len(result.Files) == maxListed; result.Truncated {
				break
			}
			result.Files = append(result.Files, name)
		}
		return result, nil
	})

//go:wasmexport list_files
func RunListFiles() int32 { return listFiles.Run() }

type searchArgs struct {
	Pattern string `json:"pattern" description:"A regular expression (RE2), matched against each line. Start with (?i) to ignore case."`
	listArgs
}

type match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

type searchResult struct {
	Matches   []match `json:"matches"`
	Truncated bool    `json:"truncated,omitempty"`
}

var searchFiles = sdk.NewTool("search_files", "Finds the lines of text files that match, without files that .gitignore names.", search)

//go:wasmexport search_files
func RunSearchFiles() int32 { return searchFiles.Run() }

func search(args searchArgs) (searchResult, error) {
	result := searchResult{Matches: []match{}}
	pattern, err := regexp.Compile(args.Pattern)
	if err != nil {
		return result, fmt.Errorf("the pattern is not usable: %w", err)
	}
	files, err := filesUnder(args.Path, args.Glob)
	if err != nil {
		return result, err
	}
	prefix, _ := pattern.LiteralPrefix()
	for name := range files {
		// Binary, huge and protected files are passed over.
		doc, err := readDocument(name)
		if err != nil || !strings.Contains(doc.text, prefix) {
			continue
		}
		number := 0
		for line := range strings.Lines(doc.text) {
			number++
			if line = trimLineEnd(line); !pattern.MatchString(line) {
				continue
			}
			if result.Truncated = len(result.Matches) == maxMatches; result.Truncated {
				return result, nil
			}
			// The clone lets go of the rest of the file.
			result.Matches = append(result.Matches, match{name, number, strings.Clone(shorten(line, maxMatchText))})
		}
	}
	return result, nil
}
