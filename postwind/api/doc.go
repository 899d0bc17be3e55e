// Package api is generated from openapi.yaml, an unofficial description of
// Postwind in which every route but list creation is inferred. Most programs
// want package postwind.
package api
