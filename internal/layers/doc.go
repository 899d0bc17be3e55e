// Package layers tests that imports point down the layers that
// docs/architecture.md shows. Test files may import anything.
package layers
