package sdk

import "encoding/binary"

// give copies data to a new block.
func give[T string | []byte](data T) handle {
	block, rest := alloc(uint64(len(data))), []byte(data)
	address := block
	for ; len(rest) >= 8; address, rest = address+8, rest[8:] {
		storeWord(address, binary.LittleEndian.Uint64(rest))
	}
	for i, b := range rest {
		storeByte(address+handle(i), uint32(b))
	}
	return block
}

// take copies a block and frees it. Only the zero handle gives nil.
func take(block handle) []byte {
	if block == 0 {
		return nil
	}
	defer free(block)
	return read(block, length(block), loadWord, loadByte)
}

func read(address handle, size uint64, word func(handle) uint64, single func(handle) uint32) []byte {
	data := make([]byte, size)
	rest := data
	for ; len(rest) >= 8; address, rest = address+8, rest[8:] {
		binary.LittleEndian.PutUint64(rest, word(address))
	}
	for i := range rest {
		rest[i] = byte(single(address + handle(i)))
	}
	return data
}

// takeJSON decodes a block that the host encoded.
func takeJSON[T any](block handle) (value T) {
	if text := take(block); text != nil {
		if err := decode(text, &value); err != nil {
			panic(err)
		}
	}
	return value
}

func lookUp(get func(handle) handle, name string) []byte {
	key := give(name)
	defer free(key)
	return take(get(key))
}

// pass calls the host with a name and a value, where nil is the zero handle.
func pass(call func(name, value handle), name string, value []byte) {
	first, second := give(name), handle(0)
	defer free(first)
	if value != nil {
		second = give(value)
		defer free(second)
	}
	call(first, second)
}

func hostInput() []byte        { return read(0, inputLength(), inputWord, inputByte) }
func hostOutput(output []byte) { outputSet(give(output), uint64(len(output))) }
func hostFail(message string)  { errorSet(give(message)) }

func hostConfig(key string) []byte   { return lookUp(configGet, key) }
func hostVarGet(name string) []byte  { return lookUp(varGet, name) }
func hostStateGet(key string) []byte { return lookUp(stateGet, key) }
func hostStateKeys() []string        { return takeJSON[[]string](stateKeys()) }

func hostVarSet(name string, value []byte)        { pass(varSet, name, value) }
func hostStateSet(key string, value []byte)       { pass(stateSet, key, value) }
func hostCompensateWith(tool string, args []byte) { pass(compensateWith, tool, args) }
func hostMessageSend(topic, text string)          { pass(messageSend, topic, []byte(text)) }

func hostStateDelete(key string) {
	block := give(key)
	defer free(block)
	stateDelete(block)
}

func hostHTTP(request Request) (response Response) {
	head, _ := encode(request) // It holds only strings.
	pass(func(head, body handle) { response.Body = take(httpRequest(head, body)) }, string(head), request.Body)
	response.Status = int(httpStatusCode())
	response.Headers = takeJSON[map[string]string](httpHeaders())
	return response
}

func hostLog(level Level, message string) {
	block := give(message)
	defer free(block)
	switch {
	case level <= Debug:
		logDebug(block)
	case level == Info:
		logInfo(block)
	case level == Warn:
		logWarn(block)
	default:
		logError(block)
	}
}

func hostDatabaseQuery(name string, statement []byte) (result []byte) {
	pass(func(name, statement handle) { result = take(databaseQuery(name, statement)) }, name, statement)
	return result
}

func hostDatabaseExecute(name string, statement []byte) (result []byte) {
	pass(func(name, statement handle) { result = take(databaseExecute(name, statement)) }, name, statement)
	return result
}
