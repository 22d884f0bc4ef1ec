package plugins_test

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Instructions, for the modules that no compiler would write.
const (
	opUnreachable = "\x00"
	opLoop        = "\x03\x40"
	opIf          = "\x04\x40"
	opEnd         = "\x0b"
	opRepeat      = "\x0c\x00"
	opDrop        = "\x1a"
	opGlobalGet   = "\x23\x00"
	opGlobalSet   = "\x24\x00"
	opLoadByte    = "\x2d\x00\x00"
	opStoreByte   = "\x3a\x00\x00"
	opMemoryGrow  = "\x40\x00"
	opEqual       = "\x46"
	opAdd         = "\x6a"
	opNullFunc    = "\xd0\x70"
	opMemoryFill  = "\xfc\x0b\x00"
	opTableGrow   = "\xfc\x0f\x00"
)

func number(n int) string       { return string(binary.AppendUvarint(nil, uint64(n))) }
func sized(text string) string  { return number(len(text)) + text }
func list(all ...string) string { return number(len(all)) + strings.Join(all, "") }
func call(index int) string     { return "\x10" + number(index) }
func i32(n int64) string        { return "\x41" + signed(n) }
func i64(n int64) string        { return "\x42" + signed(n) }

func signed(n int64) string {
	var out []byte
	for ; n < -64 || n > 63; n >>= 7 {
		out = append(out, byte(n)|0x80)
	}
	return string(append(out, byte(n)&0x7f))
}

// assembly is a module with a page of memory, a table, a global that starts at
// 100, and one function, which returns an i32 and is exported as "run".
type assembly struct {
	// imports are written "module name params results", where the last two have
	// 'i' for i32 and 'I' for i64, or are "-".
	imports []string
	code    string
	data    []string
	export  string
}

func dataAt(offset int64, content string) string {
	return "\x00" + i32(offset) + opEnd + sized(content)
}

func (a assembly) bytes() []byte {
	valueTypes := strings.NewReplacer("i", "\x7f", "I", "\x7e", "-", "")
	types := []string{"\x60\x00\x01\x7f"}
	var imports []string
	for _, line := range a.imports {
		f := strings.Fields(line)
		imports = append(imports, sized(f[0])+sized(f[1])+"\x00"+number(len(types)))
		types = append(types, "\x60"+sized(valueTypes.Replace(f[2]))+sized(valueTypes.Replace(f[3])))
	}
	if a.export == "" {
		a.export = "run"
	}
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"), []byte(
		"\x01"+sized(list(types...))+
			"\x02"+sized(list(imports...))+
			"\x03"+sized(list("\x00"))+
			"\x04"+sized(list("\x70\x00\x00"))+
			"\x05"+sized(list("\x00\x01"))+
			"\x06"+sized(list("\x7f\x01"+i32(100)+opEnd))+
			"\x07"+sized(list(sized(a.export)+"\x00"+number(len(imports))))+
			"\x0c"+sized(number(len(a.data)))+
			"\x0a"+sized(list(sized("\x00"+a.code+opEnd)))+
			"\x0b"+sized(list(a.data...))))
}

func forever(code string) string { return opLoop + code + opRepeat + opEnd + opUnreachable }
