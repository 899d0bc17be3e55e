package ablo

import (
	"cmp"
	"errors"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/ablo/internal/write"
)

// Op is one operation of a commit. Bad input in it is reported by the commit.
type Op struct{ core write.Op }

func engineOps(ops []Op) []write.Op {
	engine := make([]write.Op, len(ops))
	for i, op := range ops {
		engine[i] = op.core
	}
	return engine
}

// CreateOp adds a row. Without an id in data, it gets one that is derived from
// the commit's idempotency key and its place in the commit. An id that is taken
// fails the commit with [ErrExists], and a clash on another unique column with [ErrDuplicate].
func (m *Model[T]) CreateOp(data T) Op {
	return m.core.createOp(&data)
}

func (m *anyModel) createOp(row any) Op {
	id, encoded, err := m.shape.NewRow(row)
	return Op{write.Op{
		Wire: api.CommitOperation{Action: api.CommitActionCreate, Model: m.name, ID: id, Data: encoded},
		Err:  cmp.Or(err, m.checkRow(cmp.Or(id, "derived"))),
	}}
}

// UpdateOp sets some top-level fields of a row.
func (m *Model[T]) UpdateOp(id string, set Fields) Op {
	return m.core.updateOp(id, set)
}

func (m *anyModel) updateOp(id string, set Fields) Op {
	op := m.op(api.CommitActionUpdate, id)
	patch, err := m.shape.Update(id, set)
	if _, hasID := set["id"]; hasID && len(set) == 1 {
		err = cmp.Or(err, errors.New("the update sets no field but the id"))
	}
	op.core.Wire.Data, op.core.Err = patch, cmp.Or(op.core.Err, err)
	return op
}

// DeleteOp removes a row.
func (m *Model[T]) DeleteOp(id string) Op { return m.core.op(api.CommitActionDelete, id) }

// ArchiveOp sets a row's archivedAt.
func (m *Model[T]) ArchiveOp(id string) Op { return m.core.op(api.CommitActionArchive, id) }

// UnarchiveOp clears a row's archivedAt.
func (m *Model[T]) UnarchiveOp(id string) Op { return m.core.op(api.CommitActionUnarchive, id) }

func (m *anyModel) op(action api.CommitAction, id string) Op {
	return Op{write.Op{Wire: api.CommitOperation{Action: action, Model: m.name, ID: id}, Err: m.checkRow(id)}}
}

// Where makes an update depend on the present values of some fields. If one
// differs, the whole commit is refused with [ErrPrecondition]. A nil expects a
// null, and costs a read of the row before the commit.
func (op Op) Where(expected Fields) Op {
	encoded, err := rowjson.Encode(expected)
	if op.core.Wire.Action != api.CommitActionUpdate || len(expected) == 0 {
		err = errors.New("only an update takes Where, and it needs a field")
	}
	op.core.Wire.Where, op.core.Err = encoded, cmp.Or(op.core.Err, err)
	return op
}

// ReadAt guards the operation with the Stamp at which its row was read.
func (op Op) ReadAt(stamp int64) Op {
	op.core.Wire.ReadAt, op.core.Err = &stamp, cmp.Or(op.core.Err, checkStamp(stamp))
	return op
}

// OnStale sets what happens if the operation's guard is stale. Under [Notify]
// the other operations still apply.
func (op Op) OnStale(mode StaleMode) Op {
	op.core.Wire.OnStale, op.core.Err = mode, cmp.Or(op.core.Err, checkMode(mode))
	return op
}
