//go:build !surewrite_stdjson

package codec

import (
	"reflect"
	"testing"

	"github.com/google/uuid"
)

// The differential tests would also pass if nothing took the fast path.
func TestUsualRepliesTakeTheFastPath(t *testing.T) {
	mixed := []byte(`{"data":[{"tags":["a\"[]\\"]},{"tags":[]},{"tags":["b"],"labels":{"tags":"c"}}]}`)
	for _, target := range []reflect.Type{of[page[row]](), of[page[map[string]any]](), of[tree](), of[page[struct{ ID uuid.UUID }]]()} {
		for _, data := range [][]byte{pageJSON(3, `["a"]`), pageJSON(3, `[]`), mixed} {
			if !decodeFast(data, reflect.New(target).Interface()) {
				t.Errorf("%v: %.80s went to encoding/json", target, data)
			}
		}
	}
}
