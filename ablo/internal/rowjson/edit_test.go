package rowjson

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"
)

type item struct {
	S string `json:"s"`
	Q int    `json:"q"`
}

type selfEncoded item

func (s selfEncoded) MarshalJSON() ([]byte, error) { return json.Marshal(item(s)) }

type optional[V any] struct {
	Value V
	Set   bool
}

func (o optional[V]) MarshalJSON() ([]byte, error) { return json.Marshal(o.Value) }
func (o *optional[V]) UnmarshalJSON(data []byte) error {
	o.Set = true
	return json.Unmarshal(data, &o.Value)
}

const (
	refused   = "refused"
	twoItems  = `[{"s":"aa","q":1,"h":1},{"s":"bb","q":2,"h":2}]`
	itemsByID = `{"a":{"s":"aa","q":1,"h":1},"b":{"s":"bb","q":2,"h":2}}`
)

// wantEdit changes a row's one field, and compares what the patch has for it.
func wantEdit[V any](t *testing.T, stored string, change func(*V), want string) {
	t.Helper()
	type row struct {
		V V `json:"v"`
	}
	var value row
	data := []byte(`{"v":` + stored + `}`)
	if err := Decode(data, &value); err != nil {
		t.Fatal(err)
	}
	edit, err := ShapeOf(reflect.TypeFor[row]()).Edit(data, &value)
	if err != nil {
		t.Fatal(err)
	}
	change(&value.V)
	patch, err := edit.Patch()
	if want == refused && err == nil || want != refused && string(patch) != `{"v":`+want+`}` {
		t.Errorf("got %s (%v), want %s", patch, err, want)
	}
}

func TestRecordWithAnothersLooksIsRefused(t *testing.T) {
	wantEdit(t, twoItems, func(v *[]*item) { *(*v)[0], *v = item{"bb", 2}, (*v)[:1] }, refused)
	type tagged struct {
		S    string   `json:"s"`
		Tags []string `json:"tags"`
	}
	wantEdit(t, `[{"s":"aa","tags":["x"],"h":1}]`, func(v *[]tagged) { (*v)[0].S = "eve" }, refused)
	type numbered struct {
		ID int    `json:"id"`
		S  string `json:"s"`
	}
	wantEdit(t, `[{"id":1,"s":"aa","h":1},{"id":2,"s":"bb","h":2}]`, func(v *[]numbered) { (*v)[0].S, (*v)[1].S = (*v)[1].S, (*v)[0].S },
		`[{"id":1,"s":"bb","h":1},{"id":2,"s":"aa","h":2}]`)
	wantEdit(t, itemsByID, func(v *struct{ A, B item }) { v.A.S, v.B.S = v.B.S, v.A.S }, refused)

	const points = `{"a":{"X":1,"h":1},"b":{"X":2,"h":2}}`
	type point struct{ X int }
	wantEdit(t, points, func(v *map[string]point) { (*v)["a"], (*v)["b"] = (*v)["b"], (*v)["a"] }, refused)
	wantEdit(t, points, func(v *map[string]point) { (*v)["a"], (*v)["b"] = point{2}, point{3} }, `{"a":{"X":2,"h":1},"b":{"X":3,"h":2}}`)
}

func TestRecordIsFollowedThroughOwnEncodingsAndInterfaces(t *testing.T) {
	const want = `[{"s":"bb","q":2,"h":2},{"s":"aa","q":5,"h":1}]`
	wantEdit(t, twoItems, func(v *[]selfEncoded) { (*v)[0].Q = 5; slices.Reverse(*v) }, want)
	wantEdit(t, twoItems, func(v *[]optional[item]) { (*v)[0].Value.Q = 5; slices.Reverse(*v) }, want)
	wantEdit(t, twoItems, func(v *optional[[]item]) { v.Value[0].Q = 5; slices.Reverse(v.Value) }, want)
	type mixed struct {
		Items []item
		Any   []any
	}
	wantEdit(t, `{"Items":`+twoItems+`,"Any":[]}`, func(v *mixed) { v.Items, v.Any = v.Items[1:], []any{v.Items[0]} },
		`{"Items":[{"s":"bb","q":2,"h":2}],"Any":[{"s":"aa","q":1,"h":1}]}`)
}

func TestElementThatMovesUpKeepsItsMembers(t *testing.T) {
	type tree struct {
		S    string `json:"s"`
		Kids []tree `json:"kids,omitempty"`
	}
	wantEdit(t, `{"s":"a","h":1,"kids":[{"s":"b","h":2,"kids":[{"s":"c","h":3}]}]}`, func(v *tree) { v.Kids = v.Kids[0].Kids },
		`{"s":"a","h":1,"kids":[{"s":"c","h":3}]}`)
}

func TestListThatATypeKeepsInPartOrInAnotherOrderIsNotWrittenWrongly(t *testing.T) {
	wantEdit(t, `[1,2,3]`, func(v *[2]int) { v[0]++ }, refused)
	wantEdit(t, `["b","a"]`, func(v *sortedNames) { *v = (*v)[:1] }, `["a"]`)
}

type sortedNames []string

func (s *sortedNames) UnmarshalJSON(data []byte) error {
	defer func() { slices.Sort(*s) }()
	return json.Unmarshal(data, (*[]string)(s))
}

func TestTimeInAZoneWithSecondsIsRefused(t *testing.T) {
	born := time.Date(1900, 1, 1, 0, 0, 0, 0, time.FixedZone("LMT", 1172))
	if encoded, err := Encode(fields{"born": born}); err == nil {
		t.Errorf("encoded as %s", encoded)
	}
	if _, err := Encode(fields{"born": born.In(time.FixedZone("", 1140))}); err != nil {
		t.Error(err)
	}
	var read optional[time.Time]
	if err := Decode([]byte(`"1900-01-01 00:00:00+00:19:32"`), &read); err != nil || !read.Value.Equal(born) {
		t.Errorf("read %v (%v)", read, err)
	}
}
