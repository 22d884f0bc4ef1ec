package process

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on state, and on the writes of one commit.
const (
	MaxKey    = 256
	MaxValue  = 1 << 20
	MaxWrites = 1000
)

// CheckKey reports a name that cannot be a key or a variable's.
func CheckKey(key string) error {
	if key == "" || len(key) > MaxKey || !utf8.ValidString(key) {
		return fault.New(fault.InvalidField, "%.40q cannot be a key", key).WithHint("A key is 1 to %d bytes of text.", MaxKey)
	}
	return nil
}

// CheckWrite reports a write to the context state that the manifest or the limits
// forbid. A nil value deletes.
func CheckWrite(context manifest.Context, key string, value json.RawMessage) error {
	if err := CheckKey(key); err != nil {
		return err
	}
	switch {
	case len(context.WritableKeys) > 0 && !slices.Contains(context.WritableKeys, key):
		return fault.New(fault.WriteDenied, "the key %q is not writable", key).
			WithHint("The writable keys are: %s.", strings.Join(context.WritableKeys, ", "))
	case len(value) > MaxValue:
		return fault.New(fault.TooLarge, "the value of %q is over %d MiB", key, MaxValue>>20).WithHint("Keep large content in a file.")
	case value == nil:
		return nil
	}
	return strictjson.Check(value)
}

// SetState writes keys as an operator, all or none. A nil value deletes its key.
func SetState(tx *journal.Tx, values map[string]json.RawMessage, actor string) error {
	if len(values) > MaxWrites {
		return fault.New(fault.TooLarge, "at most %d keys can be written at once", MaxWrites)
	}
	var batch int64
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := CheckWrite(tx.Deployed().Manifest.Context, key, values[key]); err != nil {
			return err
		}
		seq := tx.Append(0, record.Write{Key: key, Value: values[key], Deleted: values[key] == nil, Source: actor, Batch: batch})
		batch = cmp.Or(batch, seq)
	}
	return nil
}
