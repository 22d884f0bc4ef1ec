package plugins

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// DropNulls returns a tool's arguments without the members that are null where its schema
// allows no null, since that is how models often leave one out. If the arguments fit as
// they are, or would not fit even so, it returns them unchanged.
func (r *Runtime) DropNulls(tool guest.Tool, args []byte) []byte {
	if !bytes.Contains(args, []byte("null")) || len(args) > maxInput || nestedTooDeep(args) {
		return args
	}
	value, err := decodeJSON(args)
	if err != nil {
		return args
	}
	schema, err := r.schemas.get(tool.InputSchema)
	if err != nil {
		return args
	}
	problem, invalid := errors.AsType[*jsonschema.ValidationError](schema.validate(value))
	if !invalid {
		return args
	}
	for _, cause := range innermost(problem) {
		dropNull(value, cause.InstanceLocation)
	}
	cleaned, err := record.Encode(value)
	if err != nil || schema.validate(value) != nil {
		return args
	}
	return cleaned
}

// dropNull deletes the member of an object at a location, if it is null.
func dropNull(value any, location []string) {
	if len(location) == 0 {
		return
	}
	step, rest := location[0], location[1:]
	switch container := value.(type) {
	case map[string]any:
		if len(rest) == 0 && container[step] == nil {
			delete(container, step)
		}
		dropNull(container[step], rest)
	case []any:
		index, err := strconv.Atoi(step)
		if err == nil && index < len(container) {
			dropNull(container[index], rest)
		}
	}
}
