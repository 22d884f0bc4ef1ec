// Package cart adds up prices.
package cart

const vatPercent = 19

// Total returns the sum of some prices in cents, with VAT.
func Total(cents ...int) int {
	sum := 0
	for _, price := range cents {
		sum += price
	}
	return sum * (100 + vatPercent) / 100
}
