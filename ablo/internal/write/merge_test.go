package write

import (
	"fmt"
	"testing"

	"github.com/surewrite/surewrite/ablo/api"
)

func TestMergeUpdates(t *testing.T) {
	update := func(id, data, where string) api.CommitOperation {
		op := patchOp("tasks", id, []byte(data)).Wire
		if where != "" {
			op.Where = []byte(where)
		}
		return op
	}
	other := func(action api.CommitAction) api.CommitOperation {
		return api.CommitOperation{Action: action, Model: "Tasks", ID: "a"}
	}
	type ops = []api.CommitOperation
	for name, c := range map[string]struct {
		ops  ops
		want string // empty for a refusal
	}{
		"other rows":          {ops{update("a", `{"x":1}`, ""), update("b", `{"x":2}`, "")}, `a{"x":1} b{"x":2} []`},
		"the later wins":      {ops{update("a", `{"x":1,"y":1}`, ""), update("b", `{"x":2}`, ""), update("a", `{"y":3}`, "")}, `b{"x":2} a{"y":3,"x":1} [1 0 1]`},
		"both conditions":     {ops{update("a", `{"x":1}`, `{"y":0}`), update("a", `{"y":1}`, `{"x":1,"z":2}`)}, `a{"y":1,"x":1}{"y":0,"z":2} [0 0]`},
		"a new row":           {ops{update("a", `{"x":1}`, ""), other(api.CommitActionDelete), other(api.CommitActionCreate), update("a", `{"y":1}`, "")}, `a a a{"y":1} [2 0 1 2]`},
		"a false condition":   {ops{update("a", `{"x":1}`, ""), update("a", `{"y":1}`, `{"x":0}`)}, ""},
		"a condition too old": {ops{update("a", `{"x":1}`, `{"x":0}`), other(api.CommitActionArchive), update("a", `{"y":1}`, "")}, ""},
	} {
		merged, carriers, err := mergeUpdates(c.ops)
		got := ""
		for _, op := range merged {
			got += op.ID + string(op.Data) + string(op.Where) + " "
		}
		if err == nil {
			got += fmt.Sprint(carriers)
		}
		if got != c.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, c.want)
		}
	}
}

// Commit records keep these names, so a release must read what an earlier one wrote.
func TestStoredNames(t *testing.T) {
	record := &api.CommitRecord{Operations: []api.RecordedOperation{{TransactionID: operationID("k", rowTag+noChangeTag, 0)}}}
	if id := record.Operations[0].TransactionID; id != "k:rownone0" || !changedNothing(record, "k") || markerKey("k") != "k@unchanged" {
		t.Errorf("the operation is %q and the marker %q", id, markerKey("k"))
	}
}
