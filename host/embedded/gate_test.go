//go:build unix

package embedded

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/api/adminservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// visitVariable makes the test binary a client, which prints what it got.
const visitVariable = "EMBEDDED_TEST_VISIT"

// visit says who visits which server.
type visit struct {
	UID      int
	Token    string
	Address  string
	UI       string
	Internal []string
}

// answers is what a visitor got.
type answers struct {
	List, Signal, Admin codes.Code
	StreamRefused       bool
	Page, API           int
	// Internal counts the internal ports that answered, with or without TLS.
	Internal int
}

func TestMain(m *testing.M) {
	encoded := os.Getenv(visitVariable)
	if encoded == "" {
		os.Exit(m.Run())
	}
	var v visit
	err := json.Unmarshal([]byte(encoded), &v)
	// The user changes only now, since another may have no right to start this binary.
	if err == nil && v.UID != os.Geteuid() {
		err = syscall.Setuid(v.UID)
	}
	if err == nil {
		err = v.report()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (v visit) report() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if v.Token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+v.Token)
	}
	conn, err := grpc.NewClient(v.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	var got answers
	workflows := workflowservice.NewWorkflowServiceClient(conn)
	_, err = workflows.ListWorkflowExecutions(ctx, &workflowservice.ListWorkflowExecutionsRequest{Namespace: "default"})
	got.List = status.Code(err)
	_, err = workflows.SignalWorkflowExecution(ctx, &workflowservice.SignalWorkflowExecutionRequest{Namespace: "default"})
	got.Signal = status.Code(err)
	admin := adminservice.NewAdminServiceClient(conn)
	_, err = admin.ListClusters(ctx, &adminservice.ListClustersRequest{})
	got.Admin = status.Code(err)
	stream, err := admin.StreamWorkflowReplicationMessages(ctx)
	if err == nil {
		_, err = stream.Recv()
	}
	got.StreamRefused = strings.Contains(fmt.Sprint(err), "unauthorized")

	for _, address := range v.Internal {
		for _, transport := range []credentials.TransportCredentials{insecure.NewCredentials(), credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})} {
			conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
			if err != nil {
				return err
			}
			_, err = grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
			if status.Code(err) != codes.Unavailable {
				got.Internal++
			}
		}
	}
	var errPage, errAPI error
	got.Page, errPage = v.get(ctx, "/")
	got.API, errAPI = v.get(ctx, "/api/v1/namespaces/default/workflows")
	return errors.Join(errPage, errAPI, json.NewEncoder(os.Stdout).Encode(got))
}

func (v visit) get(ctx context.Context, path string) (int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, v.UI+path, nil)
	if err != nil {
		return 0, err
	}
	if v.Token != "" {
		req.SetBasicAuth("any", v.Token)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func TestOnlyTheOwnerGetsIn(t *testing.T) {
	const token, otherUser = "the-hosts-token", 54321
	s, _ := start(t, Options{Token: token})
	// The signal is incomplete, which only a caller who is admitted is told.
	admitted := answers{Signal: codes.InvalidArgument, Page: http.StatusOK, API: http.StatusOK}
	refused := answers{
		List:          codes.PermissionDenied,
		Signal:        codes.PermissionDenied,
		Admin:         codes.PermissionDenied,
		StreamRefused: true,
		Page:          http.StatusUnauthorized,
		API:           http.StatusUnauthorized,
	}
	for _, c := range []struct {
		name  string
		uid   int
		token string
		want  answers
	}{
		{"the owner", os.Geteuid(), "", admitted},
		{"another user", otherUser, "", refused},
		{"another user with a wrong token", otherUser, "wrong", refused},
		{"another user with the token", otherUser, token, admitted},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.uid != os.Geteuid() && (os.Geteuid() != 0 || runtime.GOOS != "linux") {
				t.Skip("only root on Linux can become another user")
			}
			v := visit{UID: c.uid, Token: c.token, Address: s.Address(), UI: s.UIURL()}
			v.Internal = []string{loopback(s.ports.history), loopback(s.ports.matching), loopback(s.ports.worker)}
			visitor := exec.CommandContext(t.Context(), check.Must(os.Executable())(t))
			visitor.Env = []string{visitVariable + "=" + string(check.Must(json.Marshal(v))(t))}
			visitor.Stderr = os.Stderr
			var got answers
			check.OK(t, json.Unmarshal(check.Must(visitor.Output())(t), &got))
			check.Equal(t, got, c.want)
		})
	}
}
