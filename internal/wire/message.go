package wire

// The bounds on what a message carries beside its text.
const (
	MaxMetadata  = 16 << 10
	MaxImages    = 8
	MaxImage     = 5 << 20
	MaxAllImages = 12 << 20
)
