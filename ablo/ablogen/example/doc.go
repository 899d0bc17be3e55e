// Package example is what ablogen makes of the schema.json beside it.
package example

//go:generate go run github.com/surewrite/surewrite/ablo/ablogen -schema schema.json -type orders.cents=int64 -type orders.views=int64 -type orders.items=[]Item -type orders.address=Address

// Item is one line of an order.
type Item struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

// Address is where an order goes.
type Address struct {
	City string `json:"city"`
}
