package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/unstitch-dev/unstitch/internal/printable"
)

// withdrawn follows text that cannot be erased.
const withdrawn = "[The text above was cut short, and is not part of the reply.]"

// LiveText prints a model's text while it is being written.
type LiveText struct {
	page Page
	size func() (width, height int)
	// shown is what has been printed of the text.
	shown string
}

// Live returns live text on the page. Size gives the terminal's, and is nil or gives zero
// where nothing can be erased.
func (p Page) Live(size func() (width, height int)) *LiveText {
	return &LiveText{page: p, size: size}
}

// Showing reports whether there is text that has been neither ended nor withdrawn.
func (t *LiveText) Showing() bool { return t.shown != "" }

// Show prints the text so far. If it does not continue what is shown, it replaces that.
func (t *LiveText) Show(text string) {
	// A last line break waits for more text, so that End can do without one.
	t.replace(strings.TrimRight(printable.Growing(text), "\n"))
}

// End prints the whole text, and ends its last line.
func (t *LiveText) End(text string) {
	t.replace(printable.Text(text))
	t.write("\n")
	t.shown = ""
}

// Withdraw erases what is shown. If it cannot, it says that the text does not count.
func (t *LiveText) Withdraw() {
	if !t.Showing() {
		return
	}
	var width, height int
	if t.size != nil {
		width, height = t.size()
	}
	switch rows := rowsOf(t.shown, width); {
	case width < 1 || rows > height:
		t.write("\n" + withdrawn + "\n")
	case rows == 1:
		t.write("\r\x1b[J")
	default:
		t.write(fmt.Sprintf("\r\x1b[%dA\x1b[J", rows-1))
	}
	t.shown = ""
}

func (t *LiveText) replace(text string) {
	if !strings.HasPrefix(text, t.shown) {
		t.Withdraw()
	}
	t.write(text[len(t.shown):])
	t.shown = text
}

func (t *LiveText) write(text string) {
	if *t.page.err == nil && text != "" {
		_, *t.page.err = io.WriteString(t.page.w, text)
	}
}

// rowsOf counts the rows that a terminal of some width takes for a text.
func rowsOf(text string, width int) int {
	const tabStop = 8
	rows, column := 1, 0
	for _, r := range text {
		switch r {
		case '\n':
			rows, column = rows+1, 0
		case '\t':
			column = max(column, min(column+tabStop-column%tabStop, width-1))
		default:
			cells := displaywidth.Rune(r)
			if column+cells > width {
				rows, column = rows+1, 0
			}
			column += cells
		}
	}
	return rows
}
