package activities

import (
	"context"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc/codes"
)

const beatsPerTimeout = 5

// heartbeat tells Temporal that the worker lives, until the returned function is called.
//
// It goes through the client, since the SDK's own heartbeat cancels the activity as soon as
// one call is slow or lost. That would repeat a request to a model, or leave an effect in doubt.
func heartbeat(ctx context.Context, c client.Client) (stop func()) {
	info := activity.GetInfo(ctx)
	ctx, stop = context.WithCancel(ctx)
	go func() {
		// With no timeout there is no interval, and Tick then never fires.
		for ticks := time.Tick(info.HeartbeatTimeout / beatsPerTimeout); ; {
			select {
			case <-ticks:
				if refused(c.RecordActivityHeartbeat(ctx, info.TaskToken)) {
					// The SDK ends the activity once it has had the same answer.
					activity.RecordHeartbeat(ctx)
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}

// refused reports whether Temporal answered a heartbeat with an error, as it does when the
// activity has been cancelled or has ended. A server that is busy or away has not answered.
func refused(err error) bool {
	switch serviceerror.ToStatus(err).Code() {
	case codes.OK, codes.Canceled, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Unavailable:
		return false
	default:
		return true
	}
}
