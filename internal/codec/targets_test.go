package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"time"

	goccy "github.com/goccy/go-json"
	"github.com/google/uuid"
)

// row is a user's usual struct.
type row struct {
	ID       string            `json:"id"`
	Title    string            `json:"title"`
	Body     string            `json:"body"`
	Status   status            `json:"status"`
	Count    int64             `json:"count"`
	Score    float64           `json:"score"`
	Done     bool              `json:"done"`
	Owner    *string           `json:"owner"`
	Tags     []string          `json:"tags"`
	Labels   map[string]string `json:"labels"`
	Created  time.Time         `json:"createdAt"`
	Metadata json.RawMessage   `json:"metadata"`
}

type status string

// envelope and page have the shape of the clients' replies: a generated struct with members shadowed.
type envelope struct {
	Data       json.RawMessage `json:"data"`
	HasMore    bool            `json:"has_more"`
	NextCursor string          `json:"next_cursor"`
	Stamp      int64           `json:"stamp"`
}

type page[T any] struct {
	envelope
	Data    []T   `json:"data"`
	HasMore *bool `json:"has_more"`
}

type tree struct {
	Name  string
	Next  *tree
	Kids  []tree
	Index map[string]*tree
}

type (
	Left  struct{ A, B, Both int }
	Right struct {
		B    string `json:"B"`
		Both int
	}
	hidden  struct{ H int }
	Hiding  struct{ *hidden }
	list    []list
	pointer *keptJSON
	octet   uint8
)

// keptJSON and keptText keep the bytes they are given, which careless methods do.
type (
	keptJSON struct{ Bytes []byte }
	keptText []byte
	textKey  string
	jsonKey  string
	textByte uint8
	// withContext has a method that only goccy/go-json calls.
	withContext struct{ goccy.UnmarshalerContext }
)

func (k *keptJSON) UnmarshalJSON(data []byte) error {
	if string(data) == "false" {
		return errors.New("refused")
	}
	k.Bytes = data
	return nil
}

func (k *keptText) UnmarshalText(text []byte) error { *k = text; return nil }
func (k *textKey) UnmarshalText(text []byte) error  { *k = "text " + textKey(text); return nil }
func (k *jsonKey) UnmarshalText(text []byte) error  { *k = "text " + jsonKey(text); return nil }
func (k *jsonKey) UnmarshalJSON(data []byte) error  { *k = "json " + jsonKey(data); return nil }
func (b *textByte) UnmarshalText(text []byte) error { *b = textByte(len(text)); return nil }

func of[T any]() reflect.Type { return reflect.TypeFor[T]() }

var leaves = []reflect.Type{
	of[bool](), of[string](), of[status](), of[int](), of[int8](), of[int16](), of[int32](), of[int64](),
	of[uint](), of[uint8](), of[uint16](), of[uint32](), of[uint64](), of[uintptr](), of[float32](), of[float64](),
	of[any](), of[[]byte](), of[[]octet](), of[[2]byte](), of[[0]int](), of[struct{}](), of[json.Number](),
	of[json.RawMessage](), of[time.Time](), of[time.Duration](), of[keptJSON](), of[uuid.UUID](),
	of[map[string]any](), of[[]any](), of[map[status]int](), of[big.Int](), of[netip.Addr](),
}

var oddities = []reflect.Type{
	of[keptText](), of[textKey](), of[jsonKey](), of[[]textByte](), of[net.IP](), of[withContext](), of[pointer](),
	of[map[int8]int](), of[map[uint64]int](), of[map[textKey]int](), of[map[jsonKey]int](), of[map[time.Time]int](),
	of[map[float64]int](), of[map[bool]int](), of[map[any]int](), of[map[*string]int](), of[map[json.Number]int](),
	of[fmt.Stringer](), of[json.Unmarshaler](), of[func()](), of[chan int](), of[complex128](),
	of[struct{ time.Time }](), of[struct{ keptJSON }](),
	of[Hiding](), of[struct{ *Hiding }](),
	of[struct {
		hidden `json:"h"`
	}](),
}

// targets lists the types that both decoders fill.
func targets() []reflect.Type {
	all := []reflect.Type{
		of[row](), of[page[row]](), of[page[map[string]any]](), of[tree](), of[list](),
		of[struct {
			Left
			*Right
			A string `json:"a"`
		}](),
		of[struct {
			K, Ss, Été, Σ int
			Lower         int `json:"k"`
			Dash          int `json:"-,"` //nolint:staticcheck // the name is a dash
			Skipped       int `json:"-"`
			Spaced        int `json:"a b/c"`
			Long          int `json:"a_name_that_is_longer_than_the_sixty_four_bytes_of_any_usual_scan_window"`
		}](),
	}
	for _, t := range append(leaves[:len(leaves):len(leaves)], oddities...) {
		all = append(all, t, reflect.PointerTo(t), reflect.SliceOf(t), reflect.MapOf(of[string](), t),
			reflect.StructOf([]reflect.StructField{
				{Name: "A", Type: t},
				{Name: "B", Type: reflect.PointerTo(reflect.PointerTo(t))},
				{Name: "C", Type: reflect.ArrayOf(2, t)},
			}),
			reflect.StructOf([]reflect.StructField{
				{Name: "A", Type: t, Tag: `json:",string"`},
				{Name: "B", Type: reflect.PointerTo(t), Tag: `json:",string"`},
			}))
	}
	return all
}
