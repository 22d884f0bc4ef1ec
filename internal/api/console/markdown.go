package console

import (
	"bytes"
	"html/template"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// maxMarkdown is the length in bytes of the longest text that is read as Markdown.
const maxMarkdown = 16 << 10

// converter has no parser for HTML, images, links or their definitions. So those stay the
// text that was written, and a link's words cannot hide where it leads. A bare URL is a link.
var converter = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(
				util.Prioritized(parser.NewThematicBreakParser(), 200),
				util.Prioritized(parser.NewListParser(), 300),
				util.Prioritized(parser.NewListItemParser(), 400),
				util.Prioritized(parser.NewATXHeadingParser(), 600),
				util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
				util.Prioritized(parser.NewBlockquoteParser(), 800),
				util.Prioritized(indentedParagraphs{parser.NewParagraphParser()}, 1000),
			),
			parser.WithInlineParsers(
				util.Prioritized(parser.NewCodeSpanParser(), 100),
				util.Prioritized(parser.NewEmphasisParser(), 500),
			),
		)),
		goldmark.WithExtensions(
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
			extension.NewLinkify(extension.WithLinkifyAllowedProtocols([]string{"http:", "https:"})),
		),
		goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(fences{}, 100))),
	)
})

// indentedParagraphs takes indented lines too, which are code in plain Markdown.
type indentedParagraphs struct{ parser.BlockParser }

func (indentedParagraphs) CanAcceptIndentedLine() bool { return true }

// markdown returns a model's reply as HTML.
func markdown(text string) template.HTML {
	var out bytes.Buffer
	if len(text) > maxMarkdown || converter().Convert([]byte(text), &out) != nil {
		return template.HTML(`<p class="text">` + template.HTMLEscapeString(clip(text)) + `</p>`)
	}
	return template.HTML(out.String())
}

// fences writes fenced code with colours, under all that its opening line said.
type fences struct{}

func (f fences) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindFencedCodeBlock, f.render)
}

func (fences) render(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	if !entering {
		return ast.WalkContinue, nil
	}
	block := node.(*ast.FencedCodeBlock)
	var lexer chroma.Lexer
	label := ""
	if block.Info != nil {
		lexer = lexers.Get(string(block.Language(source)))
		label = `<span class="language">` + template.HTMLEscapeString(string(block.Info.Value(source))) + `</span>`
	}
	code := highlightBlock(lexer, strings.TrimSuffix(string(block.Lines().Value(source)), "\n"))
	_, err := w.WriteString(`<pre class="code">` + label + string(code) + "</pre>\n")
	return ast.WalkSkipChildren, err
}
