package mcpclient

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// maxImages is how many of a result's images are shown.
const maxImages = 8

// content is one block of a result.
type content struct {
	Type     string   `json:"type"`
	Text     string   `json:"text"`
	URI      string   `json:"uri"`
	MIMEType string   `json:"mimeType"`
	Resource *content `json:"resource"`
	// Data is an image's bytes and Blob a resource's, in base64.
	Data string `json:"data"`
	Blob string `json:"blob"`
}

func (c content) String() string {
	switch {
	case c.Type == "text":
		return c.Text
	case c.Resource != nil && c.Resource.Text != "":
		return c.Resource.Text
	case c.Resource != nil:
		return fmt.Sprintf("[the resource %s, which is not shown]", c.Resource.URI)
	case c.URI != "":
		return fmt.Sprintf("[a link to %s]", c.URI)
	}
	return fmt.Sprintf("[%s content, which is not shown]", strings.TrimSpace(c.MIMEType+" "+c.Type))
}

// image returns the block's picture if models take its format, or else nil. The bytes decide,
// since providers refuse a request that misnames one.
func (c content) image() []byte {
	encoded := c.Data
	if c.Resource != nil {
		encoded = c.Resource.Blob
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !record.IsImageType(http.DetectContentType(data)) {
		return nil
	}
	return data
}

// succeeded returns the result of a call that gave these blocks, and perhaps a structure.
func succeeded(blocks []content, structured json.RawMessage) Result {
	result := Result{Outcome: Succeeded}
	var texts, notes []string
	for _, block := range blocks {
		if image := block.image(); image != nil && len(result.Images) < maxImages {
			result.Images = append(result.Images, image)
			notes = append(notes, "[an image]")
		} else {
			texts = append(texts, block.String())
		}
	}
	if len(structured) == 0 || string(structured) == "null" {
		result.Output = []byte(strings.Join(texts, "\n"))
		result.Note = strings.Join(notes, "\n")
		return result
	}
	result.Output = structured
	result.Note = strings.Join(slices.Concat(withoutCopies(texts, structured), notes), "\n")
	return result
}

// withoutCopies leaves out the texts that only repeat a structure. Servers write it out for older
// clients: whole, as the value that it wraps, or item by item.
func withoutCopies(texts []string, structured json.RawMessage) []string {
	values := []json.RawMessage{structured}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(structured, &members) // Any other value has no members.
	for _, member := range members {
		values = append(values, member)
		var items []json.RawMessage
		if json.Unmarshal(member, &items) == nil && len(items) == len(texts) && allRepeat(texts, items) {
			return nil
		}
	}
	return slices.DeleteFunc(texts, func(text string) bool {
		return strings.TrimSpace(text) == "" || slices.ContainsFunc(values, func(value json.RawMessage) bool { return repeats(text, value) })
	})
}

func allRepeat(texts []string, values []json.RawMessage) bool {
	return slices.EqualFunc(texts, values, repeats)
}

func repeats(text string, value json.RawMessage) bool {
	return template.Equal(record.Quote(text), value) || json.Valid([]byte(text)) && template.Equal(json.RawMessage(text), value)
}
