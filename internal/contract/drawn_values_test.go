package contract

import (
	"context"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// soundText has values that a client should accept, by the name of a parameter
// or field in lower case. Any other name gets a row's id.
var soundText = map[string][]string{
	"slug": {"pr-7", strings.Repeat("a", 40)}, "kind": {"dev", "long_lived"}, "origin": {"empty"}, "storage": {"hosted"},
	"operations": {"tasks.read", "tasks.update"}, "everymodel": {"read", "delete"}, "syncgroups": {"default", "team:7"},
	"name": {"org:acme", "a_1:é\n"}, "url": {"https://app.test/hook"}, "model": {"tasks"}, "models": {"tasks"},
	"field": {"status"}, "fields": {"status", "count"}, "names": {"status"}, "orderby": {"count"}, "cursor": {"", "1.0"},
	"actorkind": {"agent"}, "status": {"confirmed"}, "op": {"create"}, "mode": {"reject", "notify", "overwrite"},
	"key": {"job", strings.Repeat("k", 255)},
}

var (
	oddText = []string{
		"", " ", ".", "..", "default", "Org:a", "org:", ":a", "a/b?c#d%", "a b.read", "tasks.*", "a.b.read", "é😀", "a\x00\n",
		"\xff", "org:\xff", "\xff.read", `"\`, strings.Repeat("x", 201), strings.Repeat("k", 256),
	}
	oddNumbers   = []int64{0, -1, 501, 1<<53 - 1, 1 << 53, math.MaxInt64, math.MinInt64}
	oddDurations = []time.Duration{0, -time.Second, 1, 999 * time.Millisecond, 1500 * time.Millisecond, 169 * time.Hour, math.MaxInt64, math.MinInt64}
	oddValues    = []any{nil, math.NaN(), uint64(math.MaxUint64), "\xff", []int{}, map[string]any{"\xff": 1}, make(chan int)}
	zones        = []*time.Location{time.UTC, time.FixedZone("", 5*3600+2700), time.FixedZone("", -12*3600), time.FixedZone("", 1)}
)

var (
	statusField = ablo.FieldOf(func(row *task) *string { return &row.Status })
	countField  = ablo.ScalarFieldOf(func(row *task) *int { return &row.Count })
	statusText  = ablo.TextFieldOf(func(row *task) *string { return &row.Status })
	counter     = ablo.CounterFieldOf(func(row *task) *int { return &row.Count })
)

// builders lists the functions that make arguments of types with no public fields.
func builders(m *ablo.Model[task]) map[string]any {
	return map[string]any{
		"Eq": ablo.Eq, "Ne": ablo.Ne, "Lt": ablo.Lt, "Le": ablo.Le, "Gt": ablo.Gt, "Ge": ablo.Ge,
		"Like": ablo.Like, "NotLike": ablo.NotLike, "ILike": ablo.ILike, "NotILike": ablo.NotILike,
		"In": ablo.In[any], "NotIn": ablo.NotIn[any], "IsNull": ablo.IsNull, "IsNotNull": ablo.IsNotNull,

		"Capture": ablo.Capture, "RequestID": ablo.RequestID,
		"AcceptQueued": ablo.AcceptQueued, "ConfirmWithin": ablo.ConfirmWithin, "IdempotencyKey": ablo.IdempotencyKey,
		"OnStale": ablo.OnStale, "ReadAt": ablo.ReadAt, "Reads": ablo.Reads, "Track": ablo.Track,
		"Combine": ablo.Combine, "DatabaseID": ablo.DatabaseID, "Group": ablo.Group, "Model.Premise": m.Premise,

		"Description": ablo.Description, "MaxLine": ablo.MaxLine, "MaxWait": ablo.MaxWait, "Meta": ablo.Meta, "NoHeartbeat": ablo.NoHeartbeat,
		"OnPosition": ablo.OnPosition, "OnlyFields": ablo.OnlyFields, "TTL": ablo.TTL, "WaitWhile": ablo.WaitWhile,

		"ImportInFlight": ablo.ImportInFlight, "OnImportProgress": ablo.OnImportProgress,
		"AfterCursor": ablo.AfterCursor, "AfterPosition": ablo.AfterPosition, "FromBeginning": ablo.FromBeginning, "FromNow": ablo.FromNow,

		"Model.CreateOp": m.CreateOp, "Model.UpdateOp": m.UpdateOp, "Model.DeleteOp": m.DeleteOp,
		"Model.ArchiveOp": m.ArchiveOp, "Model.UnarchiveOp": m.UnarchiveOp,
	}
}

// drawer makes up the arguments of one call.
type drawer struct {
	*rand.Rand
	*world
	t        *testing.T
	declared map[string]declaration
}

func pick[V any](d *drawer, values []V) V { return values[d.IntN(len(values))] }

// mostly draws a sound value more often than an odd one, so that an odd one is often alone in its call.
func mostly[V any](d *drawer, odd []V, sound ...V) V {
	if d.IntN(6) == 0 {
		return pick(d, odd)
	}
	return pick(d, sound)
}

func draw[V any](d *drawer, name string) (drawn V) {
	reflect.ValueOf(&drawn).Elem().Set(d.value(reflect.TypeFor[V](), name))
	return drawn
}

func (d *drawer) model() *ablo.Model[task] {
	return ablo.NewModel[task](d.client, mostly(d, oddText, "tasks"))
}

func (d *drawer) claim() *ablo.Claim[task] {
	claim := mustClaim(d.t, d.world)
	d.t.Cleanup(func() { _ = claim.Release() })
	return claim
}

func (d *drawer) lease() *ablo.Lease {
	lease, err := d.tasks.Lease(d.ctx, "t1")
	must(d.t, err)
	d.t.Cleanup(func() { _ = lease.Release() })
	return lease
}

func (d *drawer) claimSet() *ablo.ClaimSet[task] {
	set, err := d.tasks.ClaimAll(d.ctx, []string{"t1"})
	must(d.t, err)
	d.t.Cleanup(func() { _ = set.Release() })
	return set
}

// call calls f, which is declared under name, with drawn arguments.
func (d *drawer) call(name string, f reflect.Value) []reflect.Value {
	var args []reflect.Value
	for i, parameter := range d.declared[name].parameters {
		args = append(args, d.value(f.Type().In(i), parameter))
	}
	if f.Type().IsVariadic() {
		return f.CallSlice(args)
	}
	return f.Call(args)
}

// value draws a value for the parameter or field of that name.
func (d *drawer) value(typ reflect.Type, name string) reflect.Value {
	v := reflect.New(typ).Elem()
	if d.fillKnown(v.Addr().Interface()) || d.build(v) {
		return v
	}
	switch typ.Kind() {
	case reflect.String:
		sound := soundText[strings.ToLower(name)]
		if sound == nil {
			sound = []string{"t1", "t2", "t9"}
		}
		v.SetString(mostly(d, oddText, sound...))
	case reflect.Int, reflect.Int64:
		v.SetInt(mostly(d, oddNumbers, 1, 2, 3))
	case reflect.Bool:
		v.SetBool(d.IntN(2) == 0)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(typ, 0, 0))
		for range d.IntN(3) {
			v.Set(reflect.Append(v, d.value(typ.Elem(), name)))
		}
	case reflect.Pointer:
		v.Set(reflect.New(typ.Elem()))
	case reflect.Struct:
		for field, member := range v.Fields() {
			if field.IsExported() && d.IntN(2) == 0 {
				member.Set(d.value(field.Type, field.Name))
			}
		}
	default:
		d.t.Fatalf("%s is a %v, which is not drawn: add it to fillKnown", name, typ)
	}
	return v
}

// build fills v from one of its type's builders, if it has any, and then refines it by its own methods.
func (d *drawer) build(v reflect.Value) bool {
	all := builders(d.tasks)
	maps.DeleteFunc(all, func(_ string, f any) bool { return !reflect.TypeOf(f).Out(0).AssignableTo(v.Type()) })
	if len(all) == 0 {
		return false
	}
	name := pick(d, slices.Sorted(maps.Keys(all)))
	v.Set(d.call(name, reflect.ValueOf(all[name]))[0])
	for method := range v.Type().Methods() {
		refines := method.IsExported() && method.Type.NumOut() == 1 && method.Type.Out(0) == v.Type()
		if refines && d.IntN(3) > 0 {
			v.Set(d.call(v.Type().Name()+"."+method.Name, v.Method(method.Index))[0])
		}
	}
	return true
}

// fillKnown draws the types whose kind says too little about them.
func (d *drawer) fillKnown(target any) bool {
	switch p := target.(type) {
	case *context.Context:
		*p = d.ctx
	case *time.Duration:
		*p = mostly(d, oddDurations, time.Hour, 168*time.Hour)
	case *time.Time:
		odd := []time.Time{{}, time.Unix(0, 1), time.Unix(253402300799, 0), time.Unix(1<<40, 0), time.Unix(-1<<40, 0)}
		*p = mostly(d, odd, time.Now().Add(time.Hour)).In(pick(d, zones))
	case *any:
		*p = mostly[any](d, oddValues, "done", draw[string](d, ""), draw[time.Time](d, ""))
	case *ablo.Fields:
		patch := d.tasks.Patch(draw[[]ablo.Assignment[task]](d, "")...)
		*p = mostly(d, []ablo.Fields{nil, {}}, ablo.Fields{draw[string](d, "field"): draw[any](d, "")}, patch)
	case *ablo.Assignment[task]:
		*p = mostly(d, []ablo.Assignment[task]{{}}, statusField.Set(draw[string](d, "")), countField.Set(draw[int](d, "")))
	case **ablo.CounterField[task]:
		*p = mostly(d, []*ablo.CounterField[task]{{}, nil}, counter)
	case **ablo.TextField[task]:
		*p = mostly(d, []*ablo.TextField[task]{{}, nil}, statusText)
	case *func(string) (string, error):
		*p = d.rewrite
	case *ablo.Change:
		*p = ablo.Change{Model: draw[string](d, "model"), RowID: draw[string](d, "id")}
	case *ablo.ClaimInfo:
		*p = ablo.ClaimInfo{ID: draw[string](d, "id"), Actor: draw[string](d, "actor")}
	case *iter.Seq2[task, error]:
		row := draw[task](d, "")
		*p = func(yield func(task, error) bool) { yield(row, nil) }
	case *func(int):
		*p = func(int) {}
	case *func(ablo.ImportProgress):
		*p = func(ablo.ImportProgress) {}
	case *func(*task) error:
		*p = d.edit
	case *func(context.Context, *ablo.Claim[task]) error:
		*p = func(ctx context.Context, claim *ablo.Claim[task]) error { return errOf(claim.Modify(ctx, d.edit)) }
	case *func(context.Context, *ablo.Tx) error:
		*p = d.work
	default:
		return false
	}
	return true
}

func (d *drawer) edit(row *task) error {
	row.Status, row.Count = draw[string](d, ""), draw[int](d, "")
	return nil
}

func (d *drawer) rewrite(string) (string, error) { return draw[string](d, ""), nil }

// work calls one method of a model in a transaction.
func (d *drawer) work(ctx context.Context, tx *ablo.Tx) error {
	inner := *d
	inner.world = new(*d.world)
	inner.ctx = ctx
	model := reflect.ValueOf(d.model().In(tx))
	i := d.IntN(model.NumMethod())
	return finish(inner.call("TxModel."+model.Type().Method(i).Name, model.Method(i)))
}
