package rig

import (
	"fmt"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/database"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// DeployWithTables sets up a database, and deploys an agent that has it as shop and may write some
// tables. The secret SHOP_DB must hold the address. More goes among the database's keys.
func (r *Rig) DeployWithTables(name, address, more string, tables ...string) Agent {
	db := check.Must(database.Open(manifest.Database{Name: "shop", Write: tables, Timeout: time.Minute}, address))(r.t)
	defer db.Close()
	check.OK(r.t, db.Run(r.Ctx, check.Must(db.Setup(r.Ctx))(r.t)))
	return r.Deploy(name, fmt.Sprintf("databases: {shop: {url: \"${SHOP_DB}\", write: [%s], %s}}\n", strings.Join(tables, ", "), more))
}
