package server

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (c *call) message(body api.MessageRequest) (any, error) {
	rest := c.size
	for _, image := range body.Images {
		rest -= len(image)
	}
	if rest > api.MaxBody {
		return nil, api.ErrOver(api.MaxBody)
	}
	images, err := decodeImages(body.Images)
	if err != nil {
		return nil, err
	}
	if body.Thread != nil {
		if record.IsThread(c.name) {
			return nil, fault.New(fault.InvalidField, "the path names a thread already").WithHint("Leave out thread.")
		}
		c.name += "/" + *body.Thread
	}
	id, err := c.host.Send(c.ctx, c.name, body.Text, body.EventID, service.Attachment{Metadata: body.Metadata, Images: images})
	switch {
	case err != nil:
		return nil, err
	case body.Stream:
		return c.streamRun(id)
	case body.Wait:
		return c.host.Wait(c.ctx, c.name, id)
	}
	c.status = http.StatusAccepted
	return api.EventReply{EventID: id}, nil
}

// decodeImages takes base64, bare or in a data URL. The host tells an image's type from
// its bytes.
func decodeImages(encoded []string) ([][]byte, error) {
	var images [][]byte
	for i, image := range encoded {
		if strings.HasPrefix(image, "data:") {
			_, image, _ = strings.Cut(image, ";base64,")
		}
		content, err := base64.StdEncoding.DecodeString(image)
		if err != nil || len(content) == 0 {
			return nil, fault.New(fault.InvalidField, "image %d is not base64", i+1).
				WithHint(`Give the file's bytes in base64, bare or after "data:image/png;base64,". The host fetches no URL.`)
		}
		images = append(images, content)
	}
	return images, nil
}
