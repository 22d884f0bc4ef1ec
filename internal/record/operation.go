package record

import (
	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/span"
)

// Plane is one part of the view. The numbers are stored.
type Plane int

// The planes.
const (
	Conversation Plane = iota
	State
	Files
	Effects
)

// Planes holds a set of entries for each plane.
type Planes [4]span.Set

// Minus returns, plane by plane, the entries of p that are not in other.
func (p Planes) Minus(other Planes) Planes {
	for i := range p {
		p[i] = p[i].Minus(other[i])
	}
	return p
}

// Union returns, plane by plane, the entries in either.
func (p Planes) Union(other Planes) Planes {
	for i := range p {
		p[i] = p[i].Union(other[i])
	}
	return p
}

// Any returns the entries that are in the set of some plane.
func (p Planes) Any() span.Set {
	return p[Conversation].Union(p[State]).Union(p[Files]).Union(p[Effects])
}

// Operation is exactly what one rewind entry changed. Taking back the operations
// after a point, newest first, gives the live sets at that point.
type Operation struct {
	Seq     int64     `json:"seq"`
	ID      uuid.UUID `json:"id"`
	Mode    string    `json:"mode"`
	Undid   Planes    `json:"undid"`
	Revived Planes    `json:"revived"`
	// Reverses is the seq of the operation that this one targeted, if it did.
	Reverses int64 `json:"reverses,omitempty"`
	// Cascade reports that the operation reached other processes.
	Cascade bool `json:"cascade,omitempty"`
	// Rerun holds the runs whose events are queued again when the hold ends.
	Rerun         []int64 `json:"rerun,omitempty"`
	RepeatEffects bool    `json:"repeat_effects,omitempty"`
}

// Key names a context key, or a variable if Plugin is set.
type Key struct {
	Plugin, Name string
}

// Pointer says which write a key has. A Seq of zero means none.
type Pointer struct {
	Key     Key
	Seq     int64
	Deleted bool
}
