package wire

// OfProcess is the input of a step that one process waits for.
type OfProcess interface{ Process() string }

// Process implements OfProcess.
func (in ReconcileInput) Process() string { return in.Name }

// Process implements OfProcess.
func (in SignalInput) Process() string { return in.Name }

// Process implements OfProcess.
func (in StepInput) Process() string { return in.Name }

// Process implements OfProcess.
func (in RewindInput) Process() string { return in.Name }

// Process implements OfProcess.
func (in HoldInput) Process() string { return in.Name }
