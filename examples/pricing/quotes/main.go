// Command quotes is the plugin of the pricing example.
package main

import (
	"fmt"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

type quoteArgs struct {
	Product string `json:"product" description:"The product's name."`
}

type offer struct {
	Product string  `json:"product"`
	Price   float64 `json:"price"`
}

// The host sees each read, so a plan can name the quotes that relied on a bad discount.
var quote = sdk.NewTool("quote", "Prices a product at the present discount, and records the offer.", func(args quoteArgs) (offer, error) {
	var prices map[string]float64
	var discount float64
	if _, err := sdk.GetState("list_prices", &prices); err != nil {
		return offer{}, err
	}
	if _, err := sdk.GetState("discount_pct", &discount); err != nil {
		return offer{}, err
	}
	price, listed := prices[args.Product]
	if !listed {
		return offer{}, fmt.Errorf("there is no product %q", args.Product)
	}
	o := offer{Product: args.Product, Price: price * (100 - discount) / 100}
	return o, sdk.SetState("last_offer", o)
})

// RunQuote is the export of the tool.
//
//go:wasmexport quote
func RunQuote() int32 { return quote.Run() }

func main() {}
