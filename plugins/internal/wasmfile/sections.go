package wasmfile

import (
	"fmt"
	"slices"
)

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
	sectionTag
)

// sectionOrder is the order that the format demands.
var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal,
	sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData,
}

const (
	kindFunction = iota
	kindTable
	kindMemory
	kindGlobal
)

// section is a list's length and its encoded items. The start and data count
// sections are a lone number, and so have no items.
type section struct {
	present bool
	number  uint32
	items   []byte
}

func (s *section) add(item ...byte) {
	s.present = true
	s.number++
	s.items = append(s.items, item...)
}

// module is a module part-way through its rewrite. The tick function becomes
// the last import, which moves every function that the module defines up by one.
type module struct {
	sections  [sectionTag]section
	types     []Signature
	imports   []Import
	functions uint32 // defined by the module
	globals   uint32 // defined by the module; ours come after
	locals    uint64
	memory    int64
	// namesData is set when code refers to data segments by index.
	namesData bool
	// references are the functions that code names with ref.func, each of which
	// gets a global, and referenceGlobals finds that global.
	references       []uint32
	referenceGlobals map[uint32]uint32
}

func (m *module) rewrite(wasm []byte) error {
	file := reader{data: wasm}
	last := -1
	for len(file.data) > 0 {
		id, r := file.byte(), reader{data: file.vector()}
		if file.err != nil {
			return file.err
		}
		if id == sectionCustom {
			continue
		}
		if id == sectionTag {
			return unsupported("exception handling")
		}
		position := slices.Index(sectionOrder, id)
		if position <= last {
			return fmt.Errorf("section %d is unknown or out of order", id)
		}
		last = position
		m.readSection(id, &r)
		if len(r.data) > 0 {
			r.failf("it has %d bytes left over", len(r.data))
		}
		if r.err != nil {
			return fmt.Errorf("section %d: %w", id, r.err)
		}
	}
	if m.sections[sectionCode].number != m.functions {
		return fmt.Errorf("%w, before the code of its functions", errTruncated)
	}
	return nil
}

func (m *module) readSection(id byte, r *reader) {
	s := &m.sections[id]
	s.present = true
	switch id {
	case sectionStart:
		s.number = m.function(r)
		return
	case sectionDataCount:
		s.number = r.u32()
		return
	case sectionData:
		m.readData(r, s)
		return
	}
	readItem := map[byte]func(*reader, []byte) []byte{
		sectionType: m.readType, sectionImport: m.readImport, sectionFunction: m.readFunction,
		sectionTable: readTable, sectionMemory: m.readMemory, sectionGlobal: m.readGlobal,
		sectionExport: m.readExport, sectionElement: m.readElement, sectionCode: m.readCode,
	}[id]
	s.number = r.count()
	if id == sectionTable && s.number > maxTables {
		r.failf("it has %d tables, over the limit of %d", s.number, maxTables)
	}
	if id == sectionMemory && s.number > 1 {
		r.fail(unsupported("several memories"))
	}
	s.items = make([]byte, 0, len(r.data)+len(r.data)/4)
	for i := uint32(0); i < s.number && r.err == nil; i++ {
		s.items = readItem(r, s.items)
	}
}

func (m *module) readType(r *reader, out []byte) []byte {
	start := r.data
	if r.byte() != typeFunc {
		r.fail(unsupported("garbage collection"))
	}
	list := func() (types []byte) {
		for range r.count() {
			types = append(types, r.valueType())
		}
		return types
	}
	m.types = append(m.types, Signature{Params: list(), Results: list()})
	return append(out, r.since(start)...)
}

func (m *module) signature(r *reader) Signature {
	index := r.u32()
	if uint64(index) >= uint64(len(m.types)) {
		r.failf("type %d does not exist", index)
		return Signature{}
	}
	return m.types[index]
}

func (m *module) readImport(r *reader, out []byte) []byte {
	start := r.data
	from, name := string(r.vector()), string(r.vector())
	if r.byte() != kindFunction {
		r.fail(unsupported(fmt.Sprintf("an imported memory, table or global (%.80q from %.80q)", name, from)))
	}
	m.imports = append(m.imports, Import{Module: from, Name: name, Signature: m.signature(r)})
	return append(out, r.since(start)...)
}

func (m *module) readFunction(r *reader, out []byte) []byte {
	start := r.data
	m.signature(r)
	m.functions++
	return append(out, r.since(start)...)
}

func readTable(r *reader, out []byte) []byte {
	elementType := r.valueType()
	initial, maximum := readLimits(r, maxTableSize)
	if initial > maxTableSize {
		r.failf("a table has %d entries, over the limit of %d", initial, maxTableSize)
	}
	return appendU32(appendU32(append(out, elementType, 1), initial), min(maximum, maxTableSize))
}

func (m *module) readMemory(r *reader, out []byte) []byte {
	start := r.data
	pages, _ := readLimits(r, 0)
	m.memory = int64(pages) * pageSize
	return append(out, r.since(start)...)
}

func readLimits(r *reader, unbounded uint32) (initial, maximum uint32) {
	switch r.byte() {
	case 0:
		return r.u32(), unbounded
	case 1:
		return r.u32(), r.u32()
	case 2, 3:
		r.fail(unsupported("threads"))
	default:
		r.fail(unsupported("64-bit memory"))
	}
	return 0, 0
}

func (m *module) readGlobal(r *reader, out []byte) []byte {
	out = m.readConstant(r, append(out, r.valueType(), r.byte()))
	m.globals++
	return out
}

func (m *module) readExport(r *reader, out []byte) []byte {
	out = appendVector(out, r.vector())
	kind := r.byte()
	out = append(out, kind)
	switch kind {
	case kindFunction:
		return appendU32(out, m.function(r))
	case kindGlobal:
		return appendU32(out, m.global(r))
	default:
		return appendU32(out, r.u32())
	}
}

func (m *module) readElement(r *reader, out []byte) []byte {
	const passive, explicit, expressions = 1, 2, 4
	flags := r.u32()
	if flags > passive|explicit|expressions {
		r.failf("an element segment is of unknown kind %d", flags)
	}
	out = appendU32(out, flags)
	if flags&passive == 0 {
		if flags&explicit != 0 {
			out = appendU32(out, r.u32())
		}
		out = m.readConstant(r, out)
	}
	if flags&(passive|explicit) != 0 {
		if flags&expressions != 0 {
			out = append(out, r.valueType())
		} else {
			out = append(out, r.byte())
		}
	}
	n := r.count()
	out = appendU32(out, n)
	for i := uint32(0); i < n && r.err == nil; i++ {
		if flags&expressions != 0 {
			out = m.readConstant(r, out)
		} else {
			out = appendU32(out, m.function(r))
		}
	}
	return out
}

// function reads a function's index and returns its new one.
func (m *module) function(r *reader) uint32 {
	index := r.u32()
	switch {
	case index < m.tickFunction():
		return index
	case index >= m.tickFunction()+m.functions:
		r.failf("function %d does not exist", index)
	}
	return index + 1
}

// global reads a global's index. Without its check, a module could name the
// globals that we add, and refill its own count.
func (m *module) global(r *reader) uint32 {
	index := r.u32()
	if index >= m.globals {
		r.failf("global %d does not exist", index)
	}
	return index
}

func (m *module) tickFunction() uint32 { return uint32(len(m.imports)) }
func (m *module) countGlobal() uint32  { return m.globals }
func (m *module) lengthGlobal() uint32 { return m.globals + 1 }

// encode adds the tick import and our globals, and writes the module out.
func (m *module) encode() []byte {
	m.sections[sectionType].add(typeFunc, 0, 0)
	tick := appendVector(appendVector(nil, []byte(TickModule)), []byte(TickName))
	m.sections[sectionImport].add(appendU32(append(tick, kindFunction), uint32(len(m.types)))...)

	globals := &m.sections[sectionGlobal]
	globals.add(append(appendSigned([]byte{typeI32, 1, opI32Const}, workPerTick), opEnd)...)
	globals.add(typeI32, 1, opI32Const, 0, opEnd)
	for _, function := range m.references {
		globals.add(append(appendU32([]byte{typeFuncref, 0, opRefFunc}, function), opEnd)...)
	}

	out := []byte(header)
	for _, id := range sectionOrder {
		if s := m.sections[id]; s.present {
			number := appendU32(nil, s.number)
			out = appendU32(append(out, id), uint32(len(number)+len(s.items)))
			out = append(append(out, number...), s.items...)
		}
	}
	return out
}
