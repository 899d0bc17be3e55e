// Package workloads measures how much work a client gets from its requests, on
// the simulator and in virtual time. It is all tests, because only a test can
// use testing/synctest. See docs/performance.md.
package workloads
