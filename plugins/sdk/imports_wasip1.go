package sdk

// handle is the address of a block of the host's memory. Zero means none.
type handle uint64

//go:wasmimport extism:host/env alloc
func alloc(size uint64) handle

//go:wasmimport extism:host/env free
func free(h handle)

//go:wasmimport extism:host/env length
func length(h handle) uint64

//go:wasmimport extism:host/env load_u8
func loadByte(address handle) uint32

//go:wasmimport extism:host/env load_u64
func loadWord(address handle) uint64

//go:wasmimport extism:host/env store_u8
func storeByte(address handle, b uint32)

//go:wasmimport extism:host/env store_u64
func storeWord(address handle, word uint64)

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u8
func inputByte(offset handle) uint32

//go:wasmimport extism:host/env input_load_u64
func inputWord(offset handle) uint64

//go:wasmimport extism:host/env output_set
func outputSet(h handle, size uint64)

//go:wasmimport extism:host/env error_set
func errorSet(text handle)

//go:wasmimport extism:host/env config_get
func configGet(key handle) handle

//go:wasmimport extism:host/env var_get
func varGet(name handle) handle

//go:wasmimport extism:host/env var_set
func varSet(name, value handle)

//go:wasmimport extism:host/env http_request
func httpRequest(request, body handle) handle

//go:wasmimport extism:host/env http_status_code
func httpStatusCode() int32

//go:wasmimport extism:host/env http_headers
func httpHeaders() handle

//go:wasmimport extism:host/env log_debug
func logDebug(text handle)

//go:wasmimport extism:host/env log_info
func logInfo(text handle)

//go:wasmimport extism:host/env log_warn
func logWarn(text handle)

//go:wasmimport extism:host/env log_error
func logError(text handle)

//go:wasmimport extism:host/user state_get
func stateGet(key handle) handle

//go:wasmimport extism:host/user state_set
func stateSet(key, value handle)

//go:wasmimport extism:host/user state_delete
func stateDelete(key handle)

//go:wasmimport extism:host/user state_keys
func stateKeys() handle

//go:wasmimport extism:host/user compensate_with
func compensateWith(tool, args handle)

//go:wasmimport extism:host/user message_send
func messageSend(topic, text handle)

//go:wasmimport extism:host/user database_query
func databaseQuery(name, statement handle) handle

//go:wasmimport extism:host/user database_execute
func databaseExecute(name, statement handle) handle
