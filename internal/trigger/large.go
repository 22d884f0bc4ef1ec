package trigger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

const (
	// maxGitHubBytes is the most that GitHub sends. It never repeats a delivery that was refused.
	maxGitHubBytes = 25 << 20
	// maxLargeBodies bounds the memory of bodies over maxBodyBytes, which are read before
	// their sender is known.
	maxLargeBodies = 4
)

// readBody reads up to limit bytes. The caller calls done once it has let go of them.
func (w *Webhooks) readBody(rw http.ResponseWriter, r *http.Request, limit int64) (body []byte, done func(), err error) {
	done = func() {}
	in := http.MaxBytesReader(rw, r.Body, limit)
	var buffer bytes.Buffer
	_, err = buffer.ReadFrom(io.LimitReader(in, maxBodyBytes+1))
	if err == nil && buffer.Len() > maxBodyBytes {
		select {
		case w.largeBodies <- struct{}{}:
			done = func() { <-w.largeBodies }
		case <-time.After(readTimeout):
			return nil, done, errors.New("too many large bodies are arriving at once")
		}
		_, err = buffer.ReadFrom(in)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, done, fault.New(fault.TooLarge, "the body is larger than %d MiB", limit>>20)
	}
	if err != nil {
		return nil, done, fault.New(fault.InvalidField, "the body did not arrive whole")
	}
	return buffer.Bytes(), done, nil
}

// shorten cuts the long lists and texts of a payload until it fits an event. Each says
// how much was left out.
func shorten(payload json.RawMessage) (json.RawMessage, error) {
	const bytesPerItem = 64
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	for items := 2048; items > 0; items /= 2 {
		short, err := record.Encode(clip(value, items, items*bytesPerItem))
		if err != nil || len(short) <= maxBodyBytes {
			return short, err
		}
	}
	return nil, fault.New(fault.TooLarge, "the payload is larger than %d MiB, even with its lists and texts cut", maxBodyBytes>>20)
}

func clip(value any, maxItems, maxBytes int) any {
	switch v := value.(type) {
	case string:
		if len(v) > maxBytes {
			kept := strings.ToValidUTF8(v[:maxBytes], "")
			return fmt.Sprintf("%s[%d more bytes were left out]", kept, len(v)-len(kept))
		}
	case []any:
		kept := make([]any, min(len(v), maxItems))
		for i := range kept {
			kept[i] = clip(v[i], maxItems, maxBytes)
		}
		if len(kept) < len(v) {
			return append(kept, fmt.Sprintf("[%d more items were left out]", len(v)-len(kept)))
		}
		return kept
	case map[string]any:
		kept := make(map[string]any, len(v))
		for key, member := range v {
			kept[key] = clip(member, maxItems, maxBytes)
		}
		return kept
	}
	return value
}
