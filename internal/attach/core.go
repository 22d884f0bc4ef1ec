package attach

import "github.com/unstitch-dev/unstitch/internal/undo"

// Core returns the open journal, so that a command need not open it again. The project closes it.
func (p *Project) Core() *undo.Core { return p.core }
