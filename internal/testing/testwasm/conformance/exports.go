package main

//go:wasmexport echo
func RunEcho() int32 { return echo.Run() }

//go:wasmexport get
func RunGet() int32 { return get.Run() }

//go:wasmexport set
func RunSet() int32 { return set.Run() }

//go:wasmexport delete
func RunRemove() int32 { return remove.Run() }

//go:wasmexport keys
func RunKeys() int32 { return keys.Run() }

//go:wasmexport add
func RunAdd() int32 { return add.Run() }

//go:wasmexport var_get
func RunVarGet() int32 { return varGet.Run() }

//go:wasmexport var_set
func RunVarSet() int32 { return varSet.Run() }

//go:wasmexport config
func RunConfig() int32 { return config.Run() }

//go:wasmexport log
func RunLog() int32 { return log.Run() }

//go:wasmexport send
func RunSend() int32 { return send.Run() }

//go:wasmexport http
func RunHTTP() int32 { return httpTool.Run() }

//go:wasmexport undo_http
func RunUndoHTTP() int32 { return undoHTTP.Run() }

//go:wasmexport count
func RunCount() int32 { return count.Run() }

//go:wasmexport trap
func RunTrap() int32 { return trap.Run() }

//go:wasmexport loop
func RunLoop() int32 { return loop.Run() }

//go:wasmexport fail
func RunFail() int32 { return fail.Run() }

//go:wasmexport recurse
func RunRecurse() int32 { return recurse.Run() }

//go:wasmexport grow
func RunGrow() int32 { return grow.Run() }

//go:wasmexport output
func RunOutput() int32 { return output.Run() }

//go:wasmexport sleep
func RunSleep() int32 { return sleep.Run() }

//go:wasmexport entropy
func RunEntropy() int32 { return entropy.Run() }

//go:wasmexport files
func RunFiles() int32 { return files.Run() }

//go:wasmexport restock
func RunRestock() int32 { return restock.Run() }
