package main

import (
	"encoding/json"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

type scope struct {
	Path string `json:"path,omitempty" description:"The directory to look under; the whole workspace by default."`
	Glob string `json:"glob,omitempty" description:"Only files that match, such as *.go or src/**/*.ts."`
}

type listArgs struct {
	scope
	Depth uint16 `json:"depth,omitempty" description:"How many levels to list; all by default. Directories at the last level end in a slash."`
}

var listFiles = sdk.NewTool("list_files", "Lists files, without those that git ignores.",
	func(args listArgs) (string, error) { return ask(listOnHost, args) })

//go:wasmexport list_files
func RunListFiles() int32 { return listFiles.Run() }

type searchArgs struct {
	Pattern string `json:"pattern" description:"A regular expression (RE2), matched against each line. Start with (?i) to ignore case."`
	scope
	Context uint16 `json:"context,omitempty" description:"How many lines to show before and after each match, up to 10."`
	encodingArg
}

var searchFiles = sdk.NewTool("search_files", "Finds the lines of text files that match, without files that git ignores.",
	func(args searchArgs) (string, error) { return ask(searchOnHost, args) })

//go:wasmexport search_files
func RunSearchFiles() int32 { return searchFiles.Run() }

// ask has the host walk the workspace. If it cannot, it ends the call with the cause.
func ask(host func(query string) (string, bool), args any) (string, error) {
	query, err := json.Marshal(args)
	if err != nil {
		return "", err
	}
	answer, _ := host(string(query))
	return answer, nil
}
