package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// sendFlags holds what a message carries beside its text.
type sendFlags struct {
	eventID, metadata string
	images            []string
}

func (a *app) sendCommand() *cobra.Command {
	var flags sendFlags
	var noWait bool
	cmd := &cobra.Command{
		Use:   "send NAME TEXT",
		Short: "Send one message, and print the reply",
		Long: `Send one message, and print the reply. The text - is read from standard input.
A terminal shows the reply as it is written. A pipe gets it once it is whole.`,
		Example: `  unstitch send pricing "set discount_pct to 10"
  unstitch send pricing - --event-id ticket-42 --no-wait < ticket.txt
  unstitch send support "what is on this receipt?" --image receipt.png --metadata '{"customer": "c_1"}'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(flags.images) > 0 && len(args) == 1 {
				return nil
			}
			return takes(2, many)(cmd, args)
		},
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			if a.isAttached(args[0]) {
				return fault.New(fault.InvalidState, "%s is attached, and takes no messages", record.AgentOf(args[0])).WithHint("Prompt it in its own program.")
			}
			if l.remote == nil {
				return a.errNoHost("")
			}
			in, err := flags.input(strings.Join(args[1:], " "))
			if err != nil {
				return err
			}
			id, err := l.remote.Send(ctx, args[0], in.text, flags.eventID, in.Attachment)
			if err != nil {
				return err
			}
			if noWait {
				return a.print(map[string]string{"event_id": id}, func() { a.out.Linef("Queued the event %s.", id) })
			}
			return a.awaitReply(ctx, l, args[0], id)
		}),
	}
	cmd.Flags().StringVar(&flags.eventID, "event-id", "", "an `id` that makes it safe to send the message again")
	cmd.Flags().StringVar(&flags.metadata, "metadata", "", "a `JSON` object for the manifest's templates, which the model does not see")
	cmd.Flags().StringArrayVar(&flags.images, "image", nil, "a PNG, JPEG, GIF or WebP `file` to show the model; may be repeated")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the message is durable")
	return cmd
}

// message is what send sends.
type message struct {
	text string
	service.Attachment
}

func (f sendFlags) input(text string) (message, error) {
	in := message{text: text}
	in.Metadata = json.RawMessage(f.metadata)
	if f.metadata != "" && !json.Valid(in.Metadata) {
		return in, usagef(`--metadata is not JSON; give an object such as '{"customer": "c_1"}'`)
	}
	if len(f.images) > wire.MaxImages {
		return in, fault.New(fault.TooLarge, "a message can have %d images", wire.MaxImages)
	}
	for _, path := range f.images {
		image, err := readImage(path)
		if err != nil {
			return in, err
		}
		in.Images = append(in.Images, image)
	}
	if text != "-" {
		return in, nil
	}
	// One byte more than fits, so that the host refuses it rather than getting a part.
	piped, err := io.ReadAll(io.LimitReader(os.Stdin, process.MaxEvent+1))
	in.text = string(piped)
	return in, err
}

func readImage(path string) ([]byte, error) {
	var image []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		image, err = io.ReadAll(io.LimitReader(file, wire.MaxImage+1))
	}
	switch {
	case err != nil:
		return nil, fault.New(fault.InvalidField, "cannot read the image: %v", err).WithHint("Give --image the path of a file.")
	case len(image) == 0:
		return nil, fault.New(fault.InvalidField, "the image %s is empty", path)
	case len(image) > wire.MaxImage:
		return nil, fault.New(fault.TooLarge, "the image %s is over %d MiB", path, wire.MaxImage>>20).WithHint("Scale it down.")
	}
	return image, nil
}
