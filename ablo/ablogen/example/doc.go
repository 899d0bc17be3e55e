// Package example is what ablogen makes of the schema.json beside it.
package example

//go:generate go run github.com/surewrite/surewrite/ablo/ablogen -schema schema.json
