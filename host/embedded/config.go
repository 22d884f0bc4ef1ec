package embedded

import (
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
)

const (
	clusterName = "active"
	storeName   = "sqlite"
)

func serverOptions(store *config.SQL, p ports, g *gate, internode internodeTLS, logger log.Logger) []temporal.ServerOption {
	services := map[string]config.Service{}
	// Static hosts spare the gossip ring, its ports, and its wait after a crash.
	hosts := map[primitives.ServiceName]static.Hosts{}
	for name, port := range map[primitives.ServiceName]int{
		primitives.FrontendService: p.frontend,
		primitives.HistoryService:  p.history,
		primitives.MatchingService: p.matching,
		primitives.WorkerService:   p.worker, // Schedules run on it.
	} {
		services[string(name)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: loopbackIP}}
		hosts[name] = static.SingleLocalHost(loopback(port))
	}
	cfg := &config.Config{
		Global: config.Global{Membership: config.Membership{BroadcastAddress: loopbackIP}},
		Persistence: config.Persistence{
			DefaultStore:     storeName,
			VisibilityStore:  storeName,
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{storeName: {SQL: store}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: loopback(p.frontend)},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Services:            services,
		PublicClient:        config.PublicClient{HostPort: loopback(p.frontend)},
	}
	return []temporal.ServerOption{
		temporal.WithConfig(cfg),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(logger),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithDynamicConfigClient(settings()),
		temporal.WithAuthorizer(g),
		temporal.WithTLSConfigFactory(internode),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return authorization.NewNoopClaimMapper() }),
	}
}

func settings() dynamicconfig.StaticClient {
	return dynamicconfig.StaticClient{
		// The server makes no request to the outside.
		dynamicconfig.EnableServerVersionCheck.Key(): false,
		// Otherwise deleting a workflow waits for a queue's progress to be saved, for up to a minute.
		dynamicconfig.TransferProcessorEnsureCloseBeforeDelete.Key(): false,
		// The default of 20 adds 50 ms to every hop between a workflow and an activity.
		dynamicconfig.TransferProcessorMaxPollRPS.Key():  1000,
		dynamicconfig.EnableActivityEagerExecution.Key(): true,
		// Partitions spread a queue over machines. On one they only strand pollers.
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,
		// A worker is told to add pollers as soon as a burst begins.
		dynamicconfig.MatchingPollerScalingBacklogAgeScaleUp.Key():  10 * time.Millisecond,
		dynamicconfig.MatchingPollerScalingDecisionsPerSecond.Key(): 1000.0,
		// All share one connection to the database. This keeps the web UI's lists from crowding runs out of it.
		dynamicconfig.VisibilityProcessorSchedulerWorkerCount.Key(): 1,
		// A page of the web UI makes more list and count requests than the default allows.
		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 100,
		// A search attribute added through the operator API can be used at once.
		dynamicconfig.ForceSearchAttributesCacheRefreshOnRead.Key(): true,
	}
}
