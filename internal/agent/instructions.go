package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// maxInstructionFile is the size of the largest instruction file.
const maxInstructionFile = 256 << 10

// readInstructions returns the text of a deployment's instruction files. One that does not
// exist is passed over. One that cannot be read is an error, since the agent would work
// without rules that its user wrote.
func (r *Runner) readInstructions(d *manifest.Deployment) (text string, err error) {
	names := d.Manifest.Context.InstructionFiles
	if len(names) == 0 {
		return "", nil
	}
	var parts []string
	err = r.core.WithWorkspace(d, func(w *workspace.Workspace) error {
		for _, name := range names {
			content, err := w.ReadText(name, maxInstructionFile)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				return fault.New(fault.InvalidField, "cannot read the instruction file %s: %v", name, err).
					WithHint("Mend the file, or take it out of context.instruction_files.").Because(err)
			}
			parts = append(parts, fmt.Sprintf("Instructions from %s:\n%s", name, strings.TrimSpace(content)))
		}
		return nil
	})
	text = strings.Join(parts, "\n\n")
	r.core.Learn(d)
	r.core.Redact(&text)
	return text, err
}
