package main

import "encoding/binary"

// handle is the address of a block of the host's memory. Zero means none.
type handle uint64

//go:wasmimport extism:host/env alloc
func hostAlloc(size uint64) handle

//go:wasmimport extism:host/env free
func hostFree(block handle)

//go:wasmimport extism:host/env length
func hostLength(block handle) uint64

//go:wasmimport extism:host/env load_u64
func hostLoad(address handle) uint64

//go:wasmimport extism:host/env store_u64
func hostStore(address handle, word uint64)

//go:wasmimport unstitch:host/files relative
func hostRelative(path handle) handle

//go:wasmimport unstitch:host/files list
func hostList(query handle) handle

//go:wasmimport unstitch:host/files search
func hostSearch(query handle) handle

//go:wasmimport unstitch:host/files executable
func hostExecutable(path handle) uint64

//go:wasmimport unstitch:host/files set_executable
func hostSetExecutable(path handle, flag uint64)

//go:wasmimport unstitch:host/files symlink
func hostSymlink(path, target handle)

//go:wasmimport unstitch:host/files decode
func hostDecode(encoding, data handle) handle

//go:wasmimport unstitch:host/files encode
func hostEncode(encoding, text handle) handle

const wordSize = 8

// give copies text to a new block. The host lets the last word run past a block's end.
func give(text string) handle {
	block := hostAlloc(uint64(len(text)))
	for at := 0; at < len(text); at += wordSize {
		var word [wordSize]byte
		copy(word[:], text[at:])
		hostStore(block+handle(at), binary.LittleEndian.Uint64(word[:]))
	}
	return block
}

// take copies a block and frees it. It reports false for the zero handle.
func take(block handle) (string, bool) {
	if block == 0 {
		return "", false
	}
	defer hostFree(block)
	size := int(hostLength(block))
	data := make([]byte, 0, size+wordSize)
	for at := 0; at < size; at += wordSize {
		data = binary.LittleEndian.AppendUint64(data, hostLoad(block+handle(at)))
	}
	return string(data[:size]), true
}

func convert(direction func(encoding, source handle) handle, encoding, source string) (string, bool) {
	block := give(source)
	defer hostFree(block)
	return take(direction(give(encoding), block))
}

func relativePath(name string) (string, bool)          { return take(hostRelative(give(name))) }
func listOnHost(query string) (string, bool)           { return take(hostList(give(query))) }
func searchOnHost(query string) (string, bool)         { return take(hostSearch(give(query))) }
func isExecutable(name string) bool                    { return hostExecutable(give(name)) != 0 }
func makeSymlink(name, target string)                  { hostSymlink(give(name), give(target)) }
func decodeNamed(encoding, data string) (string, bool) { return convert(hostDecode, encoding, data) }
func encodeNamed(encoding, text string) (string, bool) { return convert(hostEncode, encoding, text) }

func setExecutable(name string, executable bool) {
	var flag uint64
	if executable {
		flag = 1
	}
	hostSetExecutable(give(name), flag)
}
