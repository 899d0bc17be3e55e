// Package doctest checks the README, the changelog and docs/: their Go code
// compiles against the SDK, and their links lead somewhere.
//
// A code block may use the names in testdata/PAGE.go, or in testdata/default.go
// if its page has no such file.
package doctest
