package plugins

import "github.com/unstitch-dev/unstitch/internal/printable"

// capture keeps the start and the end of an output stream. If checkSize is set, it also
// keeps all of it.
type capture struct {
	printable.Ends
	all       []byte
	checkSize func(uint64)
}

func (c *capture) Write(p []byte) (int, error) {
	if c.checkSize != nil {
		c.checkSize(uint64(len(c.all) + len(p)))
		c.all = append(c.all, p...)
	}
	return c.Ends.Write(p)
}
