package pipeline_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/internal/pipeline"
)

func TestKeyIsValidAndInjective(t *testing.T) {
	long := strings.Repeat("x", 200)
	alphabet := []string{"", "a", ":", "a:a", "%3A", " ", "+", "#", ".", "..", "\n", "é", "\xff", long, long + "y", pipeline.Key(long)}
	service, seen := pipeline.Service{MaxKeyLength: 128}, map[string][]string{}
	var visit func(parts []string)
	visit = func(parts []string) {
		key := pipeline.Key(parts...)
		if other, taken := seen[key]; taken {
			t.Fatalf("%q and %q both give %q", parts, other, key)
		}
		if err := service.CheckKey(key); err != nil {
			t.Fatalf("%q: %v", parts, err)
		}
		if seen[key] = parts; len(parts) < 3 {
			for _, part := range alphabet {
				visit(append(slices.Clone(parts), part))
			}
		}
	}
	visit(nil)
}

// Keys outlive a deployment, so their spelling must not change.
func TestKeySpelling(t *testing.T) {
	if got, want := pipeline.Key("order", "4:2", "refund"), "order:4%3A2:refund"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
