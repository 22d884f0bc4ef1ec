package journal

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

// An entry's data is stored as JSON, or as a zstd frame when that is shorter. Most
// entries are too small to compress by themselves, so frames share a dictionary of the
// usual fields. It is a stored format: another needs another id beside this one.
const (
	dictionaryID = 1
	dictionary   = `{"key":"","value":null,"source":"tool:update_state","plugin":"","deleted":true,"batch":` +
		`{"path":"","before":{"hash":"","mode":420},"after":{"hash":"","mode":420}}` +
		`{"tool":"","result":{"status":200,"headers":{"content-length":"","content-type":"application/json","date":""},"body":` +
		`,"text":true,"is_error":true,"reads":[{"key":"","seq":{"tool":"update_state","args":{"key":"","value":"},"call_id":"call_` +
		`{"trigger_id":"manual","trigger_type":"manual","event_id":"","payload":{"text":"` +
		`{"invocation":,"event_id":"","duration_ms":,"response":"","usage":{"input_tokens":,"output_tokens":`
	minPacked = 96
)

// The options are constant and valid, so neither can fail.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(dictionaryID, []byte(dictionary)), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		return e
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderDictRaw(dictionaryID, []byte(dictionary)), zstd.WithDecoderMaxMemory(maxBlob))
		return d
	})
)

func pack(data []byte) []byte {
	if len(data) >= minPacked {
		if packed := packer().EncodeAll(data, nil); len(packed) < len(data) {
			return packed
		}
	}
	return data
}

// unpack returns what cannot be unpacked as it is. That is not JSON, so whoever reads
// the entry reports it.
func unpack(stored []byte) []byte {
	if len(stored) > 0 && stored[0] != '{' {
		if data, err := unpacker().DecodeAll(stored, nil); err == nil {
			return data
		}
	}
	return stored
}
