// Command command is a WASI program that reports what it was given.
package main

import (
	"fmt"
	"io"
	"os"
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
	case slices.Contains(os.Args, "flood"):
		for {
			_, _ = os.Stdout.Write(make([]byte, 1<<16))
		}
	}
	fmt.Printf("%q %s %q", os.Args, input, os.Environ())
}
