// Command serve runs the example's payment and mail service.
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/unstitch-dev/unstitch/examples/orders"
)

func main() {
	address := flag.String("address", orders.Address, "where to listen")
	flag.Parse()
	key := os.Getenv(orders.KeyVariable)
	if key == "" {
		log.Fatalf("set %s to any text, here and for the host", orders.KeyVariable)
	}
	server := &http.Server{Addr: *address, Handler: orders.NewService(key), ReadHeaderTimeout: 10 * time.Second}
	log.Printf("the ledger is at http://%s/ledger", *address)
	log.Fatal(server.ListenAndServe())
}
