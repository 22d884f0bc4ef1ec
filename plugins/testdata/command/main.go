// Command command is a WASI program that reports what it was given.
package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

func main() {
	input, _ := io.ReadAll(os.Stdin)
	switch {
	case slices.Contains(os.Args, "fail"):
		fmt.Fprintln(os.Stderr, "no good")
		os.Exit(3)
	case slices.Contains(os.Args, "noisy"):
		for line := range 5000 {
			fmt.Println("result", line)
			fmt.Fprintln(os.Stderr, "warning", line)
		}
		if slices.Contains(os.Args, "greedy") {
			fmt.Println(len(string(make([]byte, len(os.Args)<<27))))
		}
		os.Exit(1)
	case slices.Contains(os.Args, "mount"):
		tryMount()
		return
	case slices.Contains(os.Args, "touch"):
		note, _ := os.ReadFile("/tool/note")
		fmt.Print(string(note), os.WriteFile("touched", note, 0o644))
		os.Exit(1)
	case slices.Contains(os.Args, "flood"):
		for {
			_, _ = os.Stdout.Write(make([]byte, 1<<16))
		}
	}
	fmt.Printf("%q %s %q", os.Args, input, os.Environ())
}

// tryMount reads what is at /tool, and counts the ways to change it that seem to work.
func tryMount() {
	_ = filepath.WalkDir("/tool", func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		fmt.Printf("%s=%s ", path, content)
		return err
	})
	file, _ := os.Open("/tool/note")
	_, _ = file.Seek(-2, io.SeekEnd)
	end, _ := io.ReadAll(file)
	_, written := file.WriteString("x")
	changes := []error{
		written, file.Truncate(0), os.WriteFile("/tool/note", nil, 0o644), os.WriteFile("/tool/new", nil, 0o644), os.Mkdir("/tool/dir", 0o755),
		os.Remove("/tool/note"), os.Rename("/tool/note", "/tool/moved"), os.Symlink("note", "/tool/other"),
	}
	fmt.Printf("end=%s changes=%d", end, len(slices.DeleteFunc(changes, func(err error) bool { return err != nil })))
}
