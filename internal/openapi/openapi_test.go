package openapi_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/openapi"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

const description = `openapi: 3.1.0
info: {title: Shop, version: "1"}
servers: [{url: "SERVER"}]
security: [{key: []}]
components:
  securitySchemes: {key: {type: http, scheme: bearer}}
  parameters: {id: {name: id, in: path, required: true, schema: {type: string}}}
  schemas:
    Order: {type: object, properties: {id: {type: string, readOnly: true}, address: {type: string}, note: {type: [string, "null"]}}}
  requestBodies: {order: {content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}}
  responses: {order: {description: An order, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}}
paths:
  /orders:
    post: {operationId: createOrder, requestBody: {$ref: "#/components/requestBodies/order"}, responses: {"201": {$ref: "#/components/responses/order"}}}
  /orders/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get: {operationId: getOrder, summary: "Get {{an}} ${ORDER}: #1", responses: {"200": {$ref: "#/components/responses/order"}}}
    patch: {operationId: updateOrder, requestBody: {$ref: "#/components/requestBodies/order"}, responses: {"200": {$ref: "#/components/responses/order"}}}
    delete: {operationId: deleteOrder, responses: {"204": {description: Gone}}}
  /photos:
    post: {operationId: upload, requestBody: {required: true, content: {image/png: {}}}, responses: {"204": {description: Done}}}
`

func TestAConvertedManifestRunsAndItsReversesWork(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Secrets: map[string]string{"SHOP_TOKEN": "a-long-secret"}})
	var address atomic.Value
	address.Store("home")
	r.Outside().Answer("/orders", http.StatusCreated, `{"id":"2"}`)
	r.Outside().On("/orders/1", func(w http.ResponseWriter, req *http.Request) {
		var sent struct{ Address string }
		if json.NewDecoder(req.Body).Decode(&sent) == nil {
			address.Store(sent.Address)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"id":"1","address":%q,"note":null}`, address.Load())
	})
	source := r.Write("api.yaml", "\uFEFF"+strings.NewReplacer("SERVER", r.Outside().URL, "\n", "\r\n").Replace(description))
	c := check.Must(openapi.Convert(source, "shop", nil))(t)
	check.Equal(t, c.Variables, []string{"SHOP_TOKEN"})
	check.Equal(t, c.Approvals, []string{"deleteOrder"})
	check.Equal(t, slices.Sorted(maps.Keys(c.Drills)), []string{"createOrder", "updateOrder"})
	check.Mentions(t, c.Skipped, "upload")

	_, tools, _ := strings.Cut(c.Manifest, "\nplugins:")
	a := r.Deploy("shop", "plugins:"+tools)
	a.Call("updateOrder", `{"id":"1","address":"wrong"}`)
	a.Call("createOrder", `{"address":"new"}`)
	check.Equal(t, address.Load(), "wrong")
	a.Apply(rig.Undo(2), rig.Compensate)
	check.Equal(t, address.Load(), "home")
	check.Equal(t, r.Outside().Saw("/orders/2")[0].Method, http.MethodDelete)
	check.Equal(t, a.Statuses(), []string{"compensated", "compensated"})
}

func TestWhatIsNoDescriptionIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	for text, cause := range map[string]string{
		`{"swagger":"2.0","paths":{}}`: "Swagger 2.0",
		"name: shop":                   "not an OpenAPI 3",
		strings.Replace(description, "#/components/schemas", r.Outside().URL+"/remote.yaml#", 1): "only files beside it are read",
	} {
		_, err := openapi.Convert(r.Write("api.yaml", text), "shop", nil)
		check.Contains(t, fmt.Sprint(err), cause)
	}
	check.Empty(t, r.Outside().Requests())
	_, err := openapi.Convert(r.Write("api.yaml", description), "shop", []string{"getOrdr"})
	check.Contains(t, fault.Explain(err), "getOrder")
}
