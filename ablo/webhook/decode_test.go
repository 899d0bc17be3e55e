package webhook

import (
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

func TestUnknownTypeIsNotTakenForAKnownOne(t *testing.T) {
	for kind, want := range map[string]ablo.ChangeOp{
		"task.deleted": ablo.ChangeDelete, "task.comment.deleted": "task.comment.deleted", "deleted": "deleted",
	} {
		changes, err := decodeBatch([]byte(`{"data":[{"type":"` + kind + `","model":"Task","objectId":"t1","syncId":1}]}`))
		if err != nil || len(changes) != 1 || changes[0].Op != want {
			t.Errorf("%s: got %+v, %v; want the op %q", kind, changes, err, want)
		}
	}
}
