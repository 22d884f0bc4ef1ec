//go:build !wasip1

package sdk

import "embed"

// Source is the Go SDK and, under rust, the Rust one. `unstitch plugin new` copies
// it into each project, which then builds without the Unstitch repository.
//
//go:embed database.go fake.go host.go host_wasip1.go imports_wasip1.go schema.go tool.go
//go:embed rust/Cargo.toml rust/src/*.rs
var Source embed.FS
