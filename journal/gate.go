package journal

// Gate sets the function through which every entry, event, effect, receipt and process
// record passes, as a pointer, before it is stored. Call it before the store is shared.
func (s *Store) Gate(gate func(stored any)) { s.redactor = gate }

func (s *Store) gate(stored any) {
	if s.redactor != nil {
		s.redactor(stored)
	}
}
