package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Message is what a person or a program sends.
type Message struct {
	Text string
	// EventID makes a repeat start no second run. An empty one gets a random id.
	EventID  string
	Metadata json.RawMessage
	Images   [][]byte
}

// Post makes a message durable with its images, and returns its event's id.
func (r *Runner) Post(ctx context.Context, name string, m Message) (eventID string, err error) {
	event, err := m.event()
	if err != nil {
		return "", err
	}
	event.Traceparent = tracing.Parent(ctx)
	_, err = r.accept(ctx, name, func(tx *journal.Tx) (bool, error) {
		if !tx.Knows(event.EventID) {
			for _, image := range m.Images {
				tx.PutBlob(image)
			}
		}
		return process.Accept(tx, event)
	})
	return event.EventID, err
}

func (m Message) event() (event record.Trigger, err error) {
	switch {
	case strings.TrimSpace(m.Text) == "" && len(m.Images) == 0:
		return event, fault.New(fault.MissingField, "the message has no text")
	case len(m.Text) > process.MaxEvent:
		return event, fault.New(fault.TooLarge, "the message is over %d MiB", process.MaxEvent>>20).
			WithHint("Put large content in the workspace, and name the file.")
	case len(m.EventID) > process.MaxEventID || !utf8.ValidString(m.EventID):
		return event, fault.New(fault.InvalidField, "event_id must be text of at most %d bytes", process.MaxEventID)
	}
	event = record.Trigger{TriggerID: record.TriggerManual, TriggerType: record.TriggerManual, EventID: cmp.Or(m.EventID, uuid.NewString())}
	if event.Metadata, err = checkMetadata(m.Metadata); err != nil {
		return event, err
	}
	if event.Images, err = checkImages(m.Images); err != nil {
		return event, err
	}
	event.Payload, err = record.Encode(record.Said{Text: m.Text})
	return event, err
}

func checkMetadata(metadata json.RawMessage) (json.RawMessage, error) {
	metadata = bytes.TrimSpace(metadata)
	switch {
	case len(metadata) == 0 || string(metadata) == "null":
		return nil, nil
	case len(metadata) > wire.MaxMetadata:
		return nil, fault.New(fault.TooLarge, "metadata is over %d KiB", wire.MaxMetadata>>10)
	case metadata[0] != '{':
		return nil, fault.New(fault.InvalidField, "metadata is not a JSON object").WithHint(`Give one such as {"customer":"c_1"}.`)
	}
	if err := strictjson.Check(metadata); err != nil {
		return nil, err
	}
	if strictjson.Ambiguous(metadata) {
		return nil, fault.New(fault.InvalidField, "metadata has a key twice")
	}
	return metadata, nil
}

func checkImages(contents [][]byte) (images []record.Image, err error) {
	total := 0
	for i, content := range contents {
		total += len(content)
		if i >= wire.MaxImages || len(content) > wire.MaxImage || total > wire.MaxAllImages {
			return nil, fault.New(fault.TooLarge, "a message can have %d images of %d MiB each, and %d MiB in all", wire.MaxImages, wire.MaxImage>>20, wire.MaxAllImages>>20)
		}
		mediaType := http.DetectContentType(content)
		if !record.IsImageType(mediaType) {
			return nil, fault.New(fault.InvalidField, "image %d is %s", i+1, mediaType).WithHint("Send PNG, JPEG, GIF or WebP.")
		}
		images = append(images, record.Image{MediaType: mediaType, Hash: tree.Hash(content)})
	}
	return images, nil
}
