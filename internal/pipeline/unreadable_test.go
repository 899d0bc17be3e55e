package pipeline

import (
	"strings"
	"testing"
)

func TestMayArriveWhole(t *testing.T) {
	deep := strings.Repeat("[", deepestJSON+1)
	for name, c := range map[string]struct {
		body string
		want bool
	}{
		"cut":                  {`{"a":[`, true},
		"whole":                {`{"a":[]}`, false},
		"too deep":             {deep + strings.Repeat("]", len(deep)), false},
		"cut at the limit":     {deep[1:], true},
		"brackets in a string": {`{"a":"\"` + deep, true},
		"wide":                 {"[" + strings.Repeat("{},", len(deep)), true},
	} {
		if got := mayArriveWhole([]byte(c.body)); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
