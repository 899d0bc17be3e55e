package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func rowJSON(n int, tags string) string {
	return fmt.Sprintf(`{"id":"6ba7b810-9dad-11d1-80b4-%012d","title":"Caf\u00e9 \"menu\" 日本","body":%q,"status":"open",`+
		`"count":%d,"score":-12.5e-1,"done":true,"owner":null,"tags":%s,"labels":{"team":"core","tier":"gold"},`+
		`"createdAt":"2026-01-02T03:04:05Z","metadata":{"source":"import","try":2}}`, n, strings.Repeat("some words ", 28), n, tags)
}

func pageJSON(rows int, tags string) []byte {
	items := make([]string, rows)
	for i := range items {
		items[i] = rowJSON(i, tags)
	}
	return []byte(`{"data":[` + strings.Join(items, ",") + `],"has_more":true,"next_cursor":"c","stamp":9007199254740993}`)
}

// agree checks value and error against encoding/json, after overwriting the input and
// the decoder's own buffer, so a result that points into either one differs.
func agree(t *testing.T, target reflect.Type, data []byte) {
	t.Helper()
	want, got := reflect.New(target).Interface(), reflect.New(target).Interface()
	wantErr := json.Unmarshal(data, want)
	pooled := bytes.Clone(data)
	err := UnmarshalOver(pooled, got)
	for i := range pooled {
		pooled[i] = ' '
	}
	_ = Unmarshal(pooled, new(int))
	if reflect.TypeOf(err) != reflect.TypeOf(wantErr) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Errorf("%v from %.300q: error %v, want %v", target, data, err, wantErr)
	} else if !reflect.DeepEqual(got, want) {
		t.Errorf("%v from %.300q:\n got %+v\nwant %+v", target, data, got, want)
	}
}

func TestAgreesOnDamageAtEveryByte(t *testing.T) {
	data := []byte(strings.ReplaceAll(string(pageJSON(1, `["a",null]`)), "some words ", "s"))
	for _, target := range []reflect.Type{of[page[row]](), of[any](), of[struct{}](), of[json.RawMessage]()} {
		for at := 0; at <= len(data) && !t.Failed(); at++ {
			agree(t, target, data[:at])
			for _, bad := range []string{"\x00", "\x1f", "\xff", `\`, `"`, ",", "}", "0"} {
				agree(t, target, []byte(string(data[:at])+bad+string(data[at:])))
			}
		}
	}
}

func TestAgreesOnLongPages(t *testing.T) {
	whole := pageJSON(200, `[]`)
	for _, data := range [][]byte{whole, whole[:len(whole)/2], pageJSON(70, `null`), whole} {
		agree(t, of[page[row]](), data)
		agree(t, of[page[map[string]any]](), data)
	}
}

func TestAgreesOnDeepNesting(t *testing.T) {
	for _, depth := range []int{10_000, 10_001, 5_000_000} {
		arrays := []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))
		objects := []byte(strings.Repeat(`{"Next":`, depth) + "null" + strings.Repeat("}", depth))
		for target, data := range map[reflect.Type][]byte{
			of[any](): arrays, of[list](): arrays, of[json.RawMessage](): arrays, of[[0]int](): arrays,
			of[tree](): objects, of[map[string]any](): objects, of[struct{}](): objects, of[struct{ Next keptJSON }](): objects,
		} {
			got := reflect.New(target).Interface()
			if depth <= 10_001 {
				agree(t, target, data)
			} else if UnmarshalOver(data, got) == nil {
				t.Errorf("%v: no error at depth %d", target, depth)
			}
		}
	}
}

func TestKeepsWhatTheTargetHolds(t *testing.T) {
	got := Left{A: 1}
	if err := UnmarshalOver([]byte(`{"B":2,"Both":"x"}`), &got); err == nil || got != (Left{A: 1, B: 2}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRefusesTargetsThatAreNotPointers(t *testing.T) {
	for _, dst := range []any{nil, 1, map[string]int{}, (*int)(nil)} {
		if err := UnmarshalOver([]byte(`{}`), dst); reflect.TypeOf(err) != of[*json.InvalidUnmarshalError]() {
			t.Errorf("%T: got %v", dst, err)
		}
	}
}

func TestKeptValuesDoNotPinTheirPage(t *testing.T) {
	liveBytes := func() int64 {
		runtime.GC()
		runtime.GC() // pools are emptied by the second collection
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	data := pageJSON(500, `["a"]`)
	var kept []row
	before := liveBytes()
	for range 10 {
		var reply page[row]
		if err := Unmarshal(data, &reply); err != nil {
			t.Fatal(err)
		}
		kept = append(kept, reply.Data[7])
	}
	if grown := liveBytes() - before; grown > int64(len(data)) {
		t.Errorf("%d rows keep %d bytes alive", len(kept), grown)
	}
	runtime.KeepAlive(kept)
	runtime.KeepAlive(data)
}

func BenchmarkUnmarshal(b *testing.B) {
	for _, input := range []struct {
		name   string
		target reflect.Type
		data   []byte
	}{
		{"row", of[row](), []byte(rowJSON(1, `["a","b"]`))},
		{"page", of[page[row]](), pageJSON(1000, `["a","b"]`)},
		{"page with empty arrays", of[page[row]](), pageJSON(1000, `[]`)},
	} {
		for name, decode := range map[string]func([]byte, any) error{"codec": UnmarshalOver, "std": json.Unmarshal} {
			b.Run(input.name+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				b.SetBytes(int64(len(input.data)))
				for b.Loop() {
					if err := decode(input.data, reflect.New(input.target).Interface()); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
