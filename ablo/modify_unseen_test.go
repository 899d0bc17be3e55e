package ablo_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// basket and its parts lack price, admin, token, lang and other members that the tests store.
type basket struct {
	Items   []basketItem          `json:"items"`
	Saved   []basketItem          `json:"saved"`
	Refs    []*basketItem         `json:"refs"`
	ByKey   map[string]basketItem `json:"byKey"`
	Grid    [][]basketItem        `json:"grid"`
	Boxes   []basketBox           `json:"boxes"`
	Slots   []basketSlot          `json:"slots"`
	Members []basketMember        `json:"members"`
	Owner   *basketMember         `json:"owner"`
	Prefs   basketPrefs           `json:"prefs,omitzero"`
	Address struct{ City string } `json:"address"`
	Extras  basketExtras          `json:"extras"`
	Tags    []string              `json:"tags,omitempty"`
	Counts  map[string]int        `json:"counts,omitempty"`
}

type basketItem struct {
	SKU string `json:"sku"`
	Qty int    `json:"qty"`
}

type basketBox struct {
	Label string       `json:"label"`
	Items []basketItem `json:"items"`
}

type basketSlot struct {
	ID   int `json:"id"`
	Load int `json:"load"`
}

type basketMember struct {
	User string `json:"user"`
}

type basketPrefs struct {
	Dark bool `json:"dark,omitempty"`
}

type basketExtras struct {
	N      int            `json:"n,omitempty"`
	Note   string         `json:"note"`
	Ratio  float32        `json:"ratio"`
	Due    time.Time      `json:"due"`
	Dates  []time.Time    `json:"dates,omitempty"`
	Limit  *int           `json:"limit,omitempty"`
	Tags   []string       `json:"tags,omitempty"`
	Counts map[string]int `json:"counts,omitempty"`
}

// modifyWays are the calls that turn an edit of row r1 into a write.
func modifyWays[T any]() map[string]func(context.Context, *ablo.Client, func(*T)) error {
	asChange := func(edit func(*T)) func(*T) error {
		return func(row *T) error { edit(row); return nil }
	}
	return map[string]func(context.Context, *ablo.Client, func(*T)) error{
		"Modify": func(ctx context.Context, client *ablo.Client, edit func(*T)) error {
			return errOnly(ablo.NewModel[T](client, "rows").Modify(ctx, "r1", asChange(edit)))
		},
		"Tx.Modify": func(ctx context.Context, client *ablo.Client, edit func(*T)) error {
			return errOnly(client.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error {
				return ablo.NewModel[T](client, "rows").In(tx).Modify(ctx, "r1", asChange(edit))
			}))
		},
		"Claim.Modify": func(ctx context.Context, client *ablo.Client, edit func(*T)) error {
			return ablo.NewModel[T](client, "rows").WithClaim(ctx, "r1", func(ctx context.Context, claim *ablo.Claim[T]) error {
				return errOnly(claim.Modify(ctx, asChange(edit)))
			})
		},
	}
}

// rowOf returns row r1 with the given JSON members.
func rowOf(t *testing.T, members string) (row map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte("{"+members+"}"), &row); err != nil {
		t.Fatalf("%s: %v", members, err)
	}
	row["id"] = "r1"
	return row
}

func wantStoredMembers(t *testing.T, sim *ablotest.Server, members string) {
	t.Helper()
	if got, _ := sim.Row("rows", "r1"); !reflect.DeepEqual(got, rowOf(t, members)) {
		t.Errorf("stored %s\n  want {%s}", granted(json.Marshal(got)), members)
	}
}

func wantInvalidNaming(t *testing.T, err error, words ...string) {
	t.Helper()
	if !errors.Is(err, ablo.ErrInvalid) {
		t.Errorf("got error %v, want ErrInvalid", err)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}

// editCase is an edit of a row with the members stored. It leaves the members
// want, or else is refused with an error that has the words in refusal.
type editCase[T any] struct {
	name, stored string
	edit         func(*T)
	want         string
	refusal      []string
}

func checkEdits[T any](t *testing.T, cases []editCase[T]) {
	t.Helper()
	for _, c := range cases {
		for way, modify := range modifyWays[T]() {
			t.Run(c.name+"/"+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					sim := ablotest.New()
					sim.Seed("rows", rowOf(t, c.stored))
					err := modify(t.Context(), sim.Client(), c.edit)
					if c.refusal != nil {
						wantInvalidNaming(t, err, c.refusal...)
					} else if err != nil {
						t.Fatal(err)
					}
					wantStoredMembers(t, sim, cmp.Or(c.want, c.stored))
				})
			})
		}
	}
}

const (
	pricedA    = `{"sku":"A","qty":1,"price":10}`
	pricedB    = `{"sku":"B","qty":1,"price":999}`
	pricedB5   = `{"sku":"B","qty":5,"price":999}`
	unpricedC  = `{"sku":"C","qty":3}`
	pricedAB   = `[` + pricedA + `,` + pricedB + `]`
	pricedBA   = `[` + pricedB + `,` + pricedA + `]`
	twinsB     = `{"sku":"B","qty":1,"price":1},` + pricedB
	pricedList = `"items":` + pricedAB
)

func TestModifyKeepsUnseenMembersWithTheirElement(t *testing.T) {
	checkEdits(t, []editCase[basket]{
		{name: "remove one and edit the other", stored: pricedList, want: `"items":[` + pricedB5 + `]`,
			edit: func(b *basket) { b.Items = b.Items[1:]; b.Items[0].Qty = 5 }},
		{name: "edit both and sort", stored: pricedList, want: `"items":[` + pricedB5 + `,{"sku":"A","qty":7,"price":10}]`,
			edit: func(b *basket) {
				b.Items[0].Qty, b.Items[1].Qty = 7, 5
				slices.SortFunc(b.Items, func(x, y basketItem) int { return x.Qty - y.Qty })
			}},
		{name: "a new pointer is a new element", stored: `"owner":{"user":"bob","token":"x"}`, want: `"owner":{"user":"eve"}`,
			edit: func(b *basket) { b.Owner = &basketMember{"eve"} }},
		{name: "edit through a pointer", stored: `"owner":{"user":"bob","token":"x"}`, want: `"owner":{"user":"rob","token":"x"}`,
			edit: func(b *basket) { b.Owner.User = "rob" }},
		{name: "an omitzero struct that was zero", stored: `"prefs":{"dark":false,"lang":"fr"}`, want: `"prefs":{"dark":true,"lang":"fr"}`,
			edit: func(b *basket) { b.Prefs.Dark = true }},
		{name: "an omitzero struct that becomes zero", stored: `"prefs":{"dark":true,"lang":"fr"}`, want: `"prefs":{"dark":false,"lang":"fr"}`,
			edit: func(b *basket) { b.Prefs.Dark = false }},
		{name: "an untagged field", stored: `"address":{"city":"Paris","zip":"75"}`, want: `"address":{"city":"Rome","zip":"75"}`,
			edit: func(b *basket) { b.Address.City = "Rome" }},

		{name: "edit in place", stored: pricedList, want: `"items":[` + pricedA + `,` + pricedB5 + `]`,
			edit: func(b *basket) { b.Items[1].Qty = 5 }},
		{name: "append", stored: pricedList, want: `"items":[` + pricedA + `,` + pricedB + `,` + unpricedC + `]`,
			edit: func(b *basket) { b.Items = append(b.Items, basketItem{"C", 3}) }},
		{name: "prepend", stored: pricedList, want: `"items":[` + unpricedC + `,` + pricedA + `,` + pricedB + `]`,
			edit: func(b *basket) { b.Items = slices.Insert(b.Items, 0, basketItem{"C", 3}) }},
		{name: "remove", stored: pricedList, want: `"items":[` + pricedB + `]`,
			edit: func(b *basket) { b.Items = slices.Delete(b.Items, 0, 1) }},
		{name: "reorder", stored: pricedList, want: `"items":` + pricedBA,
			edit: func(b *basket) { slices.Reverse(b.Items) }},
		{name: "rebuild from equal values", stored: pricedList, want: `"items":` + pricedBA,
			edit: func(b *basket) { b.Items = []basketItem{{"B", 1}, {"A", 1}} }},
		{name: "append beside two that look alike", stored: `"items":[` + twinsB + `]`, want: `"items":[` + twinsB + `,` + unpricedC + `]`,
			edit: func(b *basket) { b.Items = append(b.Items, basketItem{"C", 3}) }},
		{name: "replace by one with another id", stored: `"slots":[{"id":1,"load":1,"x":"a"}]`, want: `"slots":[{"id":2,"load":1}]`,
			edit: func(b *basket) { b.Slots[0] = basketSlot{2, 1} }},
		{name: "move to another list", stored: pricedList, want: `"items":[` + pricedA + `],"saved":[` + pricedB + `]`,
			edit: func(b *basket) { b.Items, b.Saved = b.Items[:1], slices.Clone(b.Items[1:]) }},
		{name: "numeric ids", stored: `"slots":[{"id":1,"load":1,"x":"a"},{"id":2,"load":2,"x":"b"}]`, want: `"slots":[{"id":2,"load":9,"x":"b"}]`,
			edit: func(b *basket) { b.Slots = slices.Delete(b.Slots, 0, 1); b.Slots[0].Load = 9 }},

		{name: "pointers: edit every member", stored: `"refs":` + pricedAB, want: `"refs":[` + pricedA + `,{"sku":"Z","qty":5,"price":999}]`,
			edit: func(b *basket) { b.Refs[1].SKU, b.Refs[1].Qty = "Z", 5 }},
		{name: "pointers: append", stored: `"refs":[` + pricedA + `]`, want: `"refs":[` + pricedA + `,` + unpricedC + `]`,
			edit: func(b *basket) { b.Refs = append(b.Refs, &basketItem{"C", 3}) }},
		{name: "pointers: remove and edit", stored: `"refs":` + pricedAB, want: `"refs":[` + pricedB5 + `]`,
			edit: func(b *basket) { b.Refs = slices.Delete(b.Refs, 0, 1); b.Refs[0].Qty = 5 }},
		{name: "pointers: reorder", stored: `"refs":` + pricedAB, want: `"refs":` + pricedBA,
			edit: func(b *basket) { slices.Reverse(b.Refs) }},

		{name: "map: edit", stored: `"byKey":{"b":` + pricedB + `}`, want: `"byKey":{"b":` + pricedB5 + `}`,
			edit: func(b *basket) { item := b.ByKey["b"]; item.Qty = 5; b.ByKey["b"] = item }},
		{name: "map: add", stored: `"byKey":{"b":` + pricedB + `}`, want: `"byKey":{"b":` + pricedB + `,"c":` + unpricedC + `}`,
			edit: func(b *basket) { b.ByKey["c"] = basketItem{"C", 3} }},
		{name: "map: remove", stored: `"byKey":{"a":` + pricedA + `,"b":` + pricedB + `}`, want: `"byKey":{"b":` + pricedB + `}`,
			edit: func(b *basket) { delete(b.ByKey, "a") }},
		{name: "map: rename a key", stored: `"byKey":{"b":` + pricedB + `}`, want: `"byKey":{"z":` + pricedB + `}`,
			edit: func(b *basket) { b.ByKey["z"] = b.ByKey["b"]; delete(b.ByKey, "b") }},

		{name: "list of lists", stored: `"grid":[[` + pricedA + `],[` + pricedB + `]]`, want: `"grid":[[` + pricedB5 + `],[` + pricedA + `]]`,
			edit: func(b *basket) { slices.Reverse(b.Grid); b.Grid[0][0].Qty = 5 }},
		{name: "list inside an element",
			stored: `"boxes":[{"label":"x","kg":1,"items":[]},{"label":"y","kg":2,` + pricedList + `}]`,
			want:   `"boxes":[{"label":"y","kg":2,"items":[` + pricedB5 + `]}]`,
			edit: func(b *basket) {
				b.Boxes = b.Boxes[1:]
				b.Boxes[0].Items = b.Boxes[0].Items[1:]
				b.Boxes[0].Items[0].Qty = 5
			}},
	})
}

func TestModifyRefusesToGuessWhoOwnsAnUnseenMember(t *testing.T) {
	checkEdits(t, []editCase[basket]{
		{name: "drop one and append another", stored: `"members":[{"user":"ann"},{"user":"bob","admin":true}]`, refusal: []string{"members", "Update"},
			edit: func(b *basket) { b.Members = append(b.Members[:1], basketMember{"eve"}) }},
		{name: "remove one of two that look alike", stored: `"items":[` + twinsB + `]`, refusal: []string{"items", `ablo:"key"`},
			edit: func(b *basket) { b.Items = b.Items[1:] }},
		{name: "count up two with one key", stored: `"items":[{"sku":"B","qty":0},` + pricedB + `]`, refusal: []string{"items", `ablo:"key"`},
			edit: func(b *basket) { b.Items[0].Qty++; b.Items[1].Qty++ }},
		{name: "swap a map's values", stored: `"byKey":{"a":` + pricedA + `,"b":` + pricedB + `}`, refusal: []string{"byKey", `ablo:"key"`},
			edit: func(b *basket) { b.ByKey["a"], b.ByKey["b"] = b.ByKey["b"], b.ByKey["a"] }},
		{name: "an equal copy behind a new pointer", stored: `"refs":` + pricedAB, refusal: []string{"refs", "pointer"},
			edit: func(b *basket) { b.Refs[0] = new(*b.Refs[0]) }},
		{name: "change the only text", stored: pricedList, refusal: []string{"items", "Update"},
			edit: func(b *basket) { b.Items[1].SKU = "Z" }},
		{name: "a copy beside its original", stored: pricedList, refusal: []string{"items", "Update"},
			edit: func(b *basket) { b.Items = append(b.Items, b.Items[1]) }},
		{name: "drop one here and add another there", stored: pricedList, refusal: []string{"Update"},
			edit: func(b *basket) { b.Items, b.Saved = b.Items[:1], []basketItem{{"C", 3}} }},
		{name: "replace in a nested list", stored: `"boxes":[{"label":"x",` + pricedList + `}]`, refusal: []string{"boxes", "items", "Update"},
			edit: func(b *basket) { b.Boxes[0].Items[0] = basketItem{"C", 3} }},
	})
}

func TestModifyKnowsElementsByValue(t *testing.T) {
	type message struct {
		From string `json:"from"`
		Text string `json:"text"`
	}
	type line struct {
		SKU  string `json:"sku" ablo:"key"`
		ID   int    `json:"id"`
		Note string `json:"note"`
	}
	type thread struct {
		Messages []message       `json:"messages"`
		Pinned   *message        `json:"pinned"`
		Lines    []line          `json:"lines"`
		ByKey    map[string]line `json:"byKey"`
	}
	const (
		draft        = `{"from":"agent","text":"draft","internal":true}`
		conversation = `{"from":"cust","text":"hi","at":1},` + draft
		lineA        = `{"sku":"A","id":1,"note":"x","price":1}`
		lineB        = `{"sku":"B","id":2,"note":"y","price":2}`
	)
	checkEdits(t, []editCase[thread]{
		{name: "append with another's string", stored: `"messages":[` + conversation + `]`, want: `"messages":[` + conversation + `,{"from":"cust","text":"again"}]`,
			edit: func(r *thread) { r.Messages = append(r.Messages, message{r.Messages[0].From, "again"}) }},
		{name: "replace with the old one's string", stored: `"messages":[` + conversation + `]`, refusal: []string{"messages[1]", "internal", `ablo:"key"`},
			edit: func(r *thread) { r.Messages[1] = message{r.Messages[1].From, "final"} }},
		{name: "a new pointer with the old one's string", stored: `"pinned":` + draft, want: `"pinned":{"from":"agent","text":"final"}`,
			edit: func(r *thread) { r.Pinned = &message{r.Pinned.From, "final"} }},
		{name: "the tag outranks id and text", stored: `"lines":[` + lineA + `,` + lineB + `]`, want: `"lines":[{"sku":"B","id":1,"note":"x","price":2},{"sku":"C","id":2,"note":"y"}]`,
			edit: func(r *thread) { r.Lines = []line{{"B", 1, "x"}, {"C", 2, "y"}} }},
		{name: "swap a map's values that have keys", stored: `"byKey":{"a":` + lineA + `,"b":` + lineB + `}`, want: `"byKey":{"a":` + lineB + `,"b":` + lineA + `}`,
			edit: func(r *thread) { r.ByKey["a"], r.ByKey["b"] = r.ByKey["b"], r.ByKey["a"] }},
	})
}

func TestModifyNeverRefusesWhenNothingIsUnseen(t *testing.T) {
	const plainA = `{"sku":"A","qty":1}`
	checkEdits(t, []editCase[basket]{
		{name: "drop one and append another", stored: `"members":[{"user":"ann"},{"user":"bob"}]`, want: `"members":[{"user":"ann"},{"user":"eve"}]`,
			edit: func(b *basket) { b.Members = append(b.Members[:1], basketMember{"eve"}) }},
		{name: "replace beside an element with unseen members", stored: `"items":[` + plainA + `,` + pricedB + `]`, want: `"items":[` + unpricedC + `,` + pricedB + `]`,
			edit: func(b *basket) { b.Items[0] = basketItem{"C", 3} }},
		{name: "change the text beside a null", stored: `"items":[{"sku":"A","qty":null}]`, want: `"items":[{"sku":"Z","qty":null}]`,
			edit: func(b *basket) { b.Items[0].SKU = "Z" }},
		{name: "copy", stored: `"items":[` + plainA + `]`, want: `"items":[` + plainA + `,` + plainA + `]`,
			edit: func(b *basket) { b.Items = append(b.Items, b.Items[0]) }},
		{name: "replace an element with null and absent members", stored: `"items":[{"sku":null}]`, want: `"items":[` + unpricedC + `]`,
			edit: func(b *basket) { b.Items = []basketItem{{"C", 3}} }},
	})
}

func TestModifySendsUntouchedPartsAsTheyCame(t *testing.T) {
	var cases []editCase[basket]
	for name, part := range map[string]string{
		"nulls":           `"note":null,"ratio":null,"due":null,"limit":null,"tags":null,"counts":null`,
		"absent members":  `"other":1`,
		"omitted zeros":   `"tags":[],"counts":{}`,
		"a Postgres time": `"due":"2026-07-21 00:00:00+00"`,
		"a bare date":     `"due":"2027-01-02","dates":["2027-01-03","2026-07-21T00:00:00.000Z"]`,
		"float32 digits":  `"ratio":0.123456789012345`,
	} {
		cases = append(cases, editCase[basket]{
			name: name, stored: `"extras":{"n":1,` + part + `}`, want: `"extras":{"n":2,` + part + `}`,
			edit: func(b *basket) { b.Extras.N++ },
		})
	}
	checkEdits(t, append(cases,
		editCase[basket]{name: "moved elements", stored: `"items":[{"sku":"A"},{"sku":"B","qty":null}]`, want: `"items":[{"sku":"B","qty":null},{"sku":"A"}]`,
			edit: func(b *basket) { slices.Reverse(b.Items) }},
		editCase[basket]{name: "dates before an append", stored: `"extras":{"dates":["2027-01-03"]}`, want: `"extras":{"dates":["2027-01-03","2028-01-01T00:00:00Z"]}`,
			edit: func(b *basket) { b.Extras.Dates = append(b.Extras.Dates, time.Date(2028, 1, 1, 0, 0, 0, 0, time.UTC)) }},
	))
}

func TestModifyWritesEmptyValues(t *testing.T) {
	checkEdits(t, []editCase[basket]{
		{name: "over null", stored: `"items":null,"tags":null,"counts":null`, want: `"items":[],"tags":[],"counts":{}`,
			edit: func(b *basket) { b.Items, b.Tags, b.Counts = []basketItem{}, []string{}, map[string]int{} }},
		{name: "over a nested null", stored: `"extras":{"tags":null,"counts":null}`, want: `"extras":{"tags":[],"counts":{}}`,
			edit: func(b *basket) { b.Extras.Tags, b.Extras.Counts = []string{}, map[string]int{} }},
		{name: "nested omitempty false", stored: `"prefs":{"dark":true}`, want: `"prefs":{"dark":false}`,
			edit: func(b *basket) { b.Prefs.Dark = false }},
		{name: "nested omitempty zero and empty", stored: `"extras":{"n":1,"tags":["a"]}`, want: `"extras":{"n":0,"tags":[]}`,
			edit: func(b *basket) { b.Extras.N, b.Extras.Tags = 0, b.Extras.Tags[:0] }},
		{name: "nested omitempty nil", stored: `"extras":{"n":1,"limit":1,"tags":["a"],"counts":{"a":1}}`, want: `"extras":{"n":1}`,
			edit: func(b *basket) { b.Extras.Limit, b.Extras.Tags, b.Extras.Counts = nil, nil, nil }},
	})
}
