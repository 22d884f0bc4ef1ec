package host_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testtemporal"
)

func TestDeleteLeavesAnAgentWhoseNameDiffersInCase(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deploy("Bot", "").thread("k").say("hello")
	kept := w.deploy("bot", "").thread("k")
	kept.say("hello")
	id := kept.workflowID()
	check.Eventually(t, "the thread's workflow in Temporal's list", func() bool {
		listed := check.Must(w.temporal.ListWorkflow(w.ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowId = '" + id + "'"}))(t)
		return len(listed.GetExecutions()) > 0
	})
	check.Must(w.Delete(w.ctx, "Bot", host.DeleteOptions{}))(t)
	check.Must(w.temporal.DescribeWorkflowExecution(w.ctx, id, ""))(t)
}

func TestAHostIsReadyIfTemporalRefusesOnlyItsHealthCheck(t *testing.T) {
	t.Parallel()
	var refusal atomic.Uint32
	var revoked atomic.Bool
	refuse := func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if strings.HasPrefix(method, "/grpc.health") || revoked.Load() && strings.HasSuffix(method, "/DescribeWorkflowExecution") {
			return status.Error(codes.Code(refusal.Load()), "Request unauthorized.")
		}
		return invoke(ctx, method, req, reply, conn, opts...)
	}
	own := check.Must(client.Dial(client.Options{
		HostPort:          testtemporal.Address(t),
		Logger:            hclog.NewNullLogger(),
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(refuse)}},
	}))(t)
	t.Cleanup(own.Close)
	w := newWorld(t, func(o *host.Options) { o.Client = own })
	for _, code := range []codes.Code{codes.Unimplemented, codes.Unauthenticated, codes.PermissionDenied} {
		refusal.Store(uint32(code))
		check.OK(t, w.Ready(w.ctx))
	}
	revoked.Store(true)
	check.Fails(t, fault.Unavailable)(nil, w.Ready(w.ctx))
}
