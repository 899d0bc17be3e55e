//go:build !surewrite_stdjson && !goexperiment.jsonv2

package codec

import (
	"hash/crc32"
	"reflect"
	"regexp"
	"sync"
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

// The tests below try odd types. Without the fast path they would compare encoding/json
// with itself, and under GOEXPERIMENT=jsonv2 it never returns from a slice of funcs.

func TestAgreesWithEncodingJSON(t *testing.T) {
	for seed, target := range targets() {
		g := seeded(seed)
		for i := 0; i < 200 && !t.Failed(); i++ {
			agree(t, target, g.document(target))
		}
	}
}

func TestAgreesWhereGoccyAloneDoesNot(t *testing.T) {
	for data, target := range map[string]reflect.Type{
		`1.00000005960464477539062500000001`: of[float32](),
		`{"B":"aGk=","B":null}`:              of[struct{ B []byte }](),
		`["kept"]`:                           of[[]keptText](),
		`{"key":1}`:                          of[map[jsonKey]int](),
		`{"1.5":1}`:                          of[map[float64]int](),
		`{"H":1}`:                            of[struct{ *Hiding }](),
		`[{}]`:                               of[[]struct{ *keptJSON }](),
		`{"A":1}`:                            of[withContext](),
		`{"Bytes":null}`:                     of[pointer](),
		`{"N":"+1"}`: of[struct {
			N int `json:",string"`
		}](),
	} {
		agree(t, target, []byte(data))
	}
}

func TestAgreesOnConcurrentFirstUseOfBuiltTypes(t *testing.T) {
	for seed := range 60 {
		target := seeded(seed).structType(0)
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				g := seeded(seed*8 + caller)
				for range 10 {
					agree(t, target, g.document(target))
				}
			})
		}
		callers.Wait()
	}
}

// mayRefillArray matches the one documented difference: repeated keys that fill, empty and refill an array.
var mayRefillArray = regexp.MustCompile(`(?s)\[.*:\s*\[\s*\].*\[`)

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	all := targets()
	for i, target := range all {
		f.Add(uint16(i), seeded(i).document(target))
	}
	f.Add(uint16(1), pageJSON(2, `[]`))
	f.Fuzz(func(t *testing.T, which uint16, data []byte) {
		target := all[int(which)%len(all)]
		if !mayRefillArray.Match(data) {
			agree(t, target, data)
		}
		// Read as a seed, the input also reaches well-formed documents that mutation seldom finds.
		g := seeded(int(crc32.ChecksumIEEE(data) >> 1))
		if document := g.document(target); !mayRefillArray.Match(document) {
			agree(t, target, document)
		}
	})
}
