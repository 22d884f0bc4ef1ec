package wasmfile

const (
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opCall         = 0x10
	opCallIndirect = 0x11
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstAccess  = 0x28
	opLastAccess   = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI32LtS       = 0x48
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
	opAtomic       = 0xfe

	emptyBlock = 0x40
)

const (
	// workPerTick is the work between two ticks. One unit is a call, a turn of a
	// loop, a KiB of a function's code or 64 bytes of a bulk copy, which puts
	// ticks a fraction of a millisecond apart in ordinary code.
	workPerTick = 50_000
	codeShift   = 10
	bulkShift   = 6
)

// readCode copies one function, charging for its entry and each of its loops.
func (m *module) readCode(file *reader, out []byte) []byte {
	r := &reader{data: file.vector()}
	start := r.data
	var locals uint64
	for range r.count() {
		locals += uint64(r.u32())
		r.valueType()
	}
	m.locals += locals
	if locals > maxLocals || m.locals > maxModuleLocals {
		r.failf("it declares too many local variables")
	}
	charge := m.appendCharge(nil, appendSigned([]byte{opI32Const}, int32(1+len(r.data)>>codeShift)))
	body := append(make([]byte, 0, len(start)+2*len(charge)), r.since(start)...)
	body = append(body, charge...)

	for len(r.data) > 0 {
		start := r.data
		switch op := r.byte(); op {
		case opLoop:
			skipBlockType(r)
			body = append(append(body, r.since(start)...), charge...)
		case opCall:
			body = appendU32(append(body, op), m.function(r))
		case opRefFunc:
			body = appendU32(append(body, opGlobalGet), m.referenceGlobal(m.function(r)))
		case opGlobalGet, opGlobalSet:
			body = appendU32(append(body, op), m.global(r))
		case opMisc:
			if bulk := m.skipMisc(r); bulk {
				body = m.appendBulkCharge(body)
			}
			body = append(body, r.since(start)...)
		default:
			skipOperands(r, op)
			body = append(body, r.since(start)...)
		}
	}
	if r.err != nil {
		file.fail(r.err)
	}
	return appendVector(out, body)
}

// appendCharge writes: count -= cost; if count < 0 { count = workPerTick; tick() }.
func (m *module) appendCharge(b, cost []byte) []byte {
	count := m.countGlobal()
	b = append(appendU32(append(b, opGlobalGet), count), cost...)
	b = appendU32(append(b, opI32Sub, opGlobalSet), count)
	b = appendU32(append(b, opGlobalGet), count)
	b = appendSigned(append(b, opI32Const, 0, opI32LtS, opIf, emptyBlock, opI32Const), workPerTick)
	b = appendU32(append(b, opGlobalSet), count)
	return append(appendU32(append(b, opCall), m.tickFunction()), opEnd)
}

// appendBulkCharge charges for the length on top of the stack, and leaves it there.
func (m *module) appendBulkCharge(b []byte) []byte {
	length := appendU32([]byte{opGlobalGet}, m.lengthGlobal())
	b = appendU32(append(b, opGlobalSet), m.lengthGlobal())
	b = append(b, length...)
	return m.appendCharge(b, append(length, opI32Const, bulkShift, opI32ShrU))
}

// referenceGlobal returns a global that holds a reference to the function.
// wazero keeps an object for every ref.func that it executes, so one in a loop
// would fill the host's memory.
func (m *module) referenceGlobal(function uint32) uint32 {
	global, ok := m.referenceGlobals[function]
	if !ok {
		if m.referenceGlobals == nil {
			m.referenceGlobals = map[uint32]uint32{}
		}
		global = m.lengthGlobal() + 1 + uint32(len(m.references))
		m.referenceGlobals[function] = global
		m.references = append(m.references, function)
	}
	return global
}

// readConstant copies a constant expression: one instruction and its end.
func (m *module) readConstant(r *reader, out []byte) []byte {
	start := r.data
	switch op := r.byte(); op {
	case opRefFunc:
		out = appendU32(append(out, op), m.function(r))
	case opI32Const, opI64Const, opF32Const, opF64Const, opRefNull, opVector:
		skipOperands(r, op)
		out = append(out, r.since(start)...)
	default:
		r.fail(unsupported("extended constant expressions"))
	}
	if r.byte() != opEnd {
		r.fail(unsupported("extended constant expressions"))
	}
	return append(out, opEnd)
}

// skipOperands passes over what follows an opcode. It refuses what it does not
// know, since a misread instruction could hide a loop.
func skipOperands(r *reader, op byte) {
	switch op {
	case 0x00, 0x01, 0x05, opEnd, 0x0f, 0x1a, 0x1b, 0xd1:
		// unreachable, nop, else, end, return, drop, select, ref.is_null
	case opBlock, opIf:
		skipBlockType(r)
	case opBr, opBrIf, opTableGet, opTableSet:
		r.u32()
	case opBrTable:
		for range r.count() + 1 {
			r.u32()
		}
	case opCallIndirect:
		r.u32()
		r.u32()
	case opSelectTyped:
		if r.byte() != 1 {
			r.failf("a select instruction is malformed")
		}
		r.valueType()
	case opMemorySize, opMemoryGrow:
		skipMemoryIndex(r)
	case opI32Const:
		r.signed(5)
	case opI64Const:
		r.signed(10)
	case opF32Const:
		r.take(4)
	case opF64Const:
		r.take(8)
	case opRefNull:
		r.valueType()
	case opVector:
		skipVector(r)
	case opAtomic:
		r.fail(unsupported("threads"))
	case 0x06, 0x07, 0x08, 0x09, 0x0a, 0x18, 0x19, 0x1f:
		r.fail(unsupported("exception handling"))
	case 0x12, 0x13:
		r.fail(unsupported("tail calls"))
	default:
		switch {
		case op >= opFirstNumeric && op <= opLastNumeric:
		case op >= opLocalGet && op <= opLocalTee:
			r.u32()
		case op >= opFirstAccess && op <= opLastAccess:
			skipAddress(r)
		default:
			r.failf("instruction 0x%02x is unknown", op)
		}
	}
}

func skipBlockType(r *reader) {
	if len(r.data) > 0 && (r.data[0] == emptyBlock || isValueType(r.data[0])) {
		r.byte()
	} else if r.signed(5) < 0 {
		r.fail(unsupported("typed references or garbage collection"))
	}
}

func skipAddress(r *reader) {
	if alignment := r.u32(); alignment >= 64 {
		r.fail(unsupported("several memories"))
	}
	r.u32()
}

func skipMemoryIndex(r *reader) {
	if r.byte() != 0 {
		r.fail(unsupported("several memories"))
	}
}

// skipMisc passes over an instruction with the 0xfc prefix, and reports whether
// its cost depends on a length.
func (m *module) skipMisc(r *reader) (bulk bool) {
	// The compiler reads only one byte of this number in places, so a padded one
	// is refused below rather than read in two ways.
	switch op := r.byte(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
	case 8: // memory.init
		m.namesData = true
		r.u32()
		skipMemoryIndex(r)
		return true
	case 9: // data.drop
		m.namesData = true
		r.u32()
	case 13, 15, 16: // elem.drop, table.grow, table.size
		r.u32()
	case 10: // memory.copy
		skipMemoryIndex(r)
		skipMemoryIndex(r)
		return true
	case 11: // memory.fill
		skipMemoryIndex(r)
		return true
	case 12, 14: // table.init, table.copy
		r.u32()
		r.u32()
		return true
	case 17: // table.fill
		r.u32()
		return true
	default:
		r.failf("instruction 0xfc %d is unknown", op)
	}
	return false
}

func skipVector(r *reader) {
	start := r.data
	op := r.u32()
	if op > 0xff {
		r.fail(unsupported("relaxed SIMD"))
	}
	if len(r.since(start)) > 1+int(op>>7) {
		r.failf("a vector instruction is malformed")
	}
	switch {
	case op <= 11, op == 92, op == 93: // loads and stores
		skipAddress(r)
	case op <= 13: // v128.const, i8x16.shuffle
		r.take(16)
	case op >= 21 && op <= 34: // extract and replace a lane
		r.byte()
	case op >= 84 && op <= 91: // load and store a lane
		skipAddress(r)
		r.byte()
	}
}
