package record

// The kinds of thing that need an operator.
const (
	ConcernApprovals = "approvals"
	ConcernHeld      = "held"
	ConcernEffects   = "effects"
	ConcernStuck     = "stuck"
	ConcernFailed    = "failed"
)

// FailureConcerns reports whether an operator should hear of a type of failure. One that was
// asked for is no news, and an attached program tells its own user.
func FailureConcerns(errorType string) bool {
	return errorType != FailureInterrupted && errorType != FailureAttached
}
