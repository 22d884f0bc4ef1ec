package record

// Type implements Payload.
func (Transition) Type() Type { return TypeTransition }

// Type implements Payload.
func (Recovered) Type() Type { return TypeRecovered }

// Type implements Payload.
func (Trigger) Type() Type { return TypeTrigger }

// Type implements Payload.
func (Start) Type() Type { return TypeStart }

// Type implements Payload.
func (ToolCall) Type() Type { return TypeToolCall }

// Type implements Payload.
func (Write) Type() Type { return TypeWrite }

// Type implements Payload.
func (FileChange) Type() Type { return TypeFileChange }

// Type implements Payload.
func (EffectSent) Type() Type { return TypeEffect }

// Type implements Payload.
func (EffectUpdate) Type() Type { return TypeEffectUpdate }

// Type implements Payload.
func (ToolResult) Type() Type { return TypeToolResult }

// Type implements Payload.
func (Reply) Type() Type { return TypeReply }

// Type implements Payload.
func (Failure) Type() Type { return TypeFailure }

// Type implements Payload.
func (Checkpoint) Type() Type { return TypeCheckpoint }

// Type implements Payload.
func (Rewind) Type() Type { return TypeRewind }

// Type implements Payload.
func (RewindRejected) Type() Type { return TypeRewindRejected }

// Type implements Payload.
func (APIRequest) Type() Type { return TypeAPIRequest }

// Type implements Payload.
func (Deployed) Type() Type { return TypeDeployed }

// Type implements Payload.
func (Approval) Type() Type { return TypeApproval }

// Type implements Payload.
func (Sent) Type() Type { return TypeSent }

// Type implements Payload.
func (QueueChange) Type() Type { return TypeQueueChange }

// Type implements Payload.
func (SignalRejected) Type() Type { return TypeSignalRejected }

// Type implements Payload.
func (Inherited) Type() Type { return TypeInherited }

// Type implements Payload.
func (Pruned) Type() Type { return TypePruned }

// Type implements Payload.
func (Summary) Type() Type { return TypeSummary }
