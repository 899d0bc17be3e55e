// Package surewrite is the root of unofficial Go SDKs for Ablo and Postwind, in
// which every write was applied once, was not applied, or is reported as unknown
// with a way to go on.
//
// Import [github.com/surewrite/surewrite/ablo] or
// [github.com/surewrite/surewrite/postwind]. This package only declares the
// types that they share, and each has an alias for them.
package surewrite

//go:generate go tool -modfile=internal/tools/go.mod oapi-codegen -config internal/codegen/oapi-codegen.yaml -o ablo/api/api.gen.go ablo/api/openapi.yaml
//go:generate go tool -modfile=internal/tools/go.mod oapi-codegen -config internal/codegen/oapi-codegen.yaml -o postwind/api/api.gen.go postwind/api/openapi.yaml
//go:generate go run ./internal/codegen
