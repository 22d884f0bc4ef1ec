package main

//go:wasmexport echo
func runEcho() int32 { return echo.Run() }

//go:wasmexport get
func runGet() int32 { return get.Run() }

//go:wasmexport set
func runSet() int32 { return set.Run() }

//go:wasmexport delete
func runRemove() int32 { return remove.Run() }

//go:wasmexport keys
func runKeys() int32 { return keys.Run() }

//go:wasmexport add
func runAdd() int32 { return add.Run() }

//go:wasmexport var_get
func runVarGet() int32 { return varGet.Run() }

//go:wasmexport var_set
func runVarSet() int32 { return varSet.Run() }

//go:wasmexport config
func runConfig() int32 { return config.Run() }

//go:wasmexport log
func runLog() int32 { return log.Run() }

//go:wasmexport send
func runSend() int32 { return send.Run() }

//go:wasmexport http
func runHTTP() int32 { return httpTool.Run() }

//go:wasmexport undo_http
func runUndoHTTP() int32 { return undoHTTP.Run() }

//go:wasmexport count
func runCount() int32 { return count.Run() }

//go:wasmexport trap
func runTrap() int32 { return trap.Run() }

//go:wasmexport loop
func runLoop() int32 { return loop.Run() }

//go:wasmexport fail
func runFail() int32 { return fail.Run() }

//go:wasmexport recurse
func runRecurse() int32 { return recurse.Run() }

//go:wasmexport grow
func runGrow() int32 { return grow.Run() }

//go:wasmexport output
func runOutput() int32 { return output.Run() }

//go:wasmexport sleep
func runSleep() int32 { return sleep.Run() }

//go:wasmexport entropy
func runEntropy() int32 { return entropy.Run() }

//go:wasmexport files
func runFiles() int32 { return files.Run() }
