package ablo_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// SharedNode is what partNode and fullNode both see, so one edit runs on either.
type SharedNode[N any] struct {
	Name  string       `json:"name"`
	Qty   int          `json:"qty"`
	Kids  []N          `json:"kids"`
	Refs  []*N         `json:"refs"`
	ByKey map[string]N `json:"byKey"`
	Owner *N           `json:"owner"`
}

func (n *SharedNode[N]) shared() *SharedNode[N] { return n }

func sharedOf[N any](node *N) *SharedNode[N] {
	return any(node).(interface{ shared() *SharedNode[N] }).shared()
}

type partNode struct{ SharedNode[partNode] }

type fullNode struct {
	SharedNode[fullNode]
	Unseen int `json:"unseen,omitempty"`
}

type nodeRow[N any] struct {
	ID   string `json:"id"`
	Root N      `json:"root"`
}

// drawNode gives two nodes in three an unseen member. With alike, many nodes differ in nothing else.
func drawNode(r *rand.Rand, depth int, alike bool) (n fullNode) {
	n.Name, n.Qty = fmt.Sprint("n", r.Uint32()), r.IntN(2)
	if alike {
		n.Name = []string{"a", "twin"}[r.IntN(2)]
	}
	if r.IntN(3) > 0 {
		n.Unseen = 1 + r.IntN(1e6)
	}
	if depth == 0 {
		return n
	}
	child := func() fullNode { return drawNode(r, r.IntN(depth), alike) }
	n.ByKey = map[string]fullNode{}
	for range 1 + r.IntN(3) {
		n.Kids = append(n.Kids, child())
	}
	for i := range r.IntN(3) {
		n.Refs = append(n.Refs, new(child()))
		n.ByKey[fmt.Sprint("k", i)] = child()
	}
	if r.IntN(2) == 0 {
		n.Owner = new(child())
	}
	return n
}

// The kinds of edit leave out two that no client can tell from another:
// assigning a whole struct to a field, a map key or *p, which equals editing its
// members, and adding an element that looks just like a removed one.
var (
	plainEditKinds = []string{"change", "insert", "remove", "reorder", "move"}
	allEditKinds   = append(slices.Clone(plainEditKinds), "replace", "rename")
)

// editSomewhere makes one edit in node or below it.
func editSomewhere[N any](r *rand.Rand, node *N, kind string) {
	n := sharedOf(node)
	keys := slices.Sorted(maps.Keys(n.ByKey))
	switch way := r.IntN(7); {
	case way < 2 && len(n.Kids) > 0:
		if kid := &n.Kids[r.IntN(len(n.Kids))]; hasPlaceFor(kid, kind) {
			editSomewhere(r, kid, kind)
			return
		}
	case way == 2 && len(n.Refs) > 0:
		if ref := n.Refs[r.IntN(len(n.Refs))]; hasPlaceFor(ref, kind) {
			editSomewhere(r, ref, kind)
			return
		}
	case way == 3 && len(keys) > 0:
		key := keys[r.IntN(len(keys))]
		if value := n.ByKey[key]; hasPlaceFor(&value, kind) {
			editSomewhere(r, &value, kind)
			n.ByKey[key] = value
			return
		}
	case way == 4 && n.Owner != nil && hasPlaceFor(n.Owner, kind):
		editSomewhere(r, n.Owner, kind)
		return
	}
	editHere(r, n, kind)
}

func hasPlaceFor[N any](node *N, kind string) bool {
	return kind == "change" || kind == "rename" || kind == "insert" || len(sharedOf(node).Kids) > 0
}

func editHere[N any](r *rand.Rand, n *SharedNode[N], kind string) {
	var fresh N
	name := fmt.Sprint("new", r.Uint32())
	sharedOf(&fresh).Name, sharedOf(&fresh).Qty = name, r.IntN(2)
	keys := slices.Sorted(maps.Keys(n.ByKey))
	switch place := r.IntN(5); {
	case kind == "change":
		n.Qty++
	case kind == "rename":
		n.Name = name
	case place == 0 && len(n.Refs) > 0:
		n.Refs = editList(r, n.Refs, &fresh, kind)
	case place == 1 && len(keys) > 0:
		key := keys[r.IntN(len(keys))]
		if kind == "insert" || kind == "replace" {
			n.ByKey[name] = fresh
		} else if kind != "remove" {
			n.ByKey[name] = n.ByKey[key]
		}
		if kind != "insert" {
			delete(n.ByKey, key)
		}
	case place == 2 && kind == "replace":
		n.Owner = &fresh
	case place == 2 && kind == "remove" && n.Owner != nil:
		n.Owner = nil
	case kind == "move" && len(n.Kids) > 1:
		moved := n.Kids[0]
		n.Kids = slices.Delete(n.Kids, 0, 1)
		sibling := sharedOf(&n.Kids[0])
		sibling.Kids = append(sibling.Kids, moved)
	default:
		n.Kids = editList(r, n.Kids, fresh, kind)
	}
}

func editList[E any](r *rand.Rand, list []E, fresh E, kind string) []E {
	if kind == "insert" {
		return slices.Insert(list, r.IntN(len(list)+1), fresh)
	}
	if len(list) == 0 {
		return list
	}
	switch i := r.IntN(len(list)); kind {
	case "remove":
		return slices.Delete(list, i, i+1)
	case "replace":
		list[i] = fresh
	default:
		r.Shuffle(len(list), func(a, b int) { list[a], list[b] = list[b], list[a] })
	}
	return list
}

func drawnEdits[N any](seed uint64, kinds []string) func(*nodeRow[N]) error {
	return func(row *nodeRow[N]) error {
		r := rand.New(rand.NewPCG(seed, 2))
		for _, kind := range kinds {
			editSomewhere(r, &row.Root, kind)
		}
		return nil
	}
}

func plainJSON(value any) (plain map[string]any) {
	if err := json.Unmarshal(granted(json.Marshal(value)), &plain); err != nil {
		panic(err)
	}
	return plain
}

// tryDrawnEdits edits one row through partNode and a copy through fullNode, and compares both with the edit made in memory.
func tryDrawnEdits(t *testing.T, seed uint64, row nodeRow[fullNode], kinds []string) (refusal error) {
	t.Helper()
	sim := ablotest.New()
	client := sim.Client()
	sim.Seed("part", row)
	sim.Seed("full", row)
	before := plainJSON(row)
	if err := drawnEdits[fullNode](seed, kinds)(&row); err != nil {
		t.Fatal(err)
	}
	want := plainJSON(row)

	_, err := ablo.NewModel[nodeRow[fullNode]](client, "full").Modify(t.Context(), row.ID, drawnEdits[fullNode](seed, kinds))
	if got, _ := sim.Row("full", row.ID); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("seed %d, %v, with nothing unseen: error %v\n got %s\nwant %s", seed, kinds, err, granted(json.Marshal(got)), granted(json.Marshal(want)))
	}
	_, err = ablo.NewModel[nodeRow[partNode]](client, "part").Modify(t.Context(), row.ID, drawnEdits[partNode](seed, kinds))
	if errors.Is(err, ablo.ErrInvalid) {
		want = before
	} else if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	if got, _ := sim.Row("part", row.ID); !reflect.DeepEqual(got, want) {
		t.Fatalf("seed %d, %v: error %v\nfrom %s\n got %s\nwant %s", seed, kinds, err,
			granted(json.Marshal(before)), granted(json.Marshal(got)), granted(json.Marshal(want)))
	}
	return err
}

func drawKinds(r *rand.Rand) []string {
	kinds := make([]string, max(1, r.IntN(5)))
	for i := range kinds {
		kinds[i] = allEditKinds[r.IntN(len(allEditKinds))]
	}
	return kinds
}

// cloneStrings gives every string in and below node new memory.
func cloneStrings(node *partNode) {
	if node == nil {
		return
	}
	node.Name = strings.Clone(node.Name)
	for i := range node.Kids {
		cloneStrings(&node.Kids[i])
	}
	for _, ref := range node.Refs {
		cloneStrings(ref)
	}
	for key, value := range node.ByKey {
		cloneStrings(&value)
		node.ByKey[strings.Clone(key)] = value
	}
	cloneStrings(node.Owner)
}

func TestCloningEveryStringChangesNoResultOfModify(t *testing.T) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 1))
		row, kinds := nodeRow[fullNode]{ID: "r1", Root: drawNode(r, 2, seed%2 == 0)}, drawKinds(r)
		resultOf := func(afterwards func(*partNode)) string {
			sim := ablotest.New()
			sim.Seed("rows", row)
			_, err := ablo.NewModel[nodeRow[partNode]](sim.Client(), "rows").Modify(t.Context(), row.ID, func(row *nodeRow[partNode]) error {
				defer afterwards(&row.Root)
				return drawnEdits[partNode](seed, kinds)(row)
			})
			stored, _ := sim.Row("rows", row.ID)
			return fmt.Sprintf("%s, error %v", granted(json.Marshal(stored)), err)
		}
		if plain, cloned := resultOf(func(*partNode) {}), resultOf(cloneStrings); plain != cloned {
			t.Fatalf("seed %d, %v:\n plain %s\ncloned %s", seed, kinds, plain, cloned)
		}
	}
}

func TestModifyThroughAPartialStructEqualsAFullOneOrRefuses(t *testing.T) {
	tried, refused := map[string]int{}, map[string]int{}
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 1))
		row := nodeRow[fullNode]{ID: "r1", Root: drawNode(r, 2, false)}
		kinds := drawKinds(r)
		label := "2 to 4 mixed edits"
		if len(kinds) == 1 {
			label = "one " + kinds[0]
		}
		refusal := tryDrawnEdits(t, seed, row, kinds)
		for _, group := range []string{"all", label} {
			tried[group]++
			if refusal != nil {
				refused[group]++
			}
		}
		if refusal != nil && len(kinds) == 1 && slices.Contains(plainEditKinds, kinds[0]) {
			t.Errorf("seed %d: %s was refused: %v", seed, label, refusal)
		}
	}
	var shares strings.Builder
	for _, group := range slices.Sorted(maps.Keys(tried)) {
		fmt.Fprintf(&shares, "\n%s: %d of %d (%.0f%%)", group, refused[group], tried[group], 100*float64(refused[group])/float64(tried[group]))
	}
	t.Log("refused:", shares.String())
}
