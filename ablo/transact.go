package ablo

import (
	"context"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Transact runs work, which reads and writes through [Model.In], and commits
// its writes together or not at all. Every row that work read, found or
// missing, guards the commit; if one has changed, work runs again. So work may
// run many times, and should have no effect outside tx. A Get or GetMany with
// work's context is a read through tx. A list guards the rows in it that work
// goes on to read or write, and does not notice rows that come or go.
//
// The result is serializable over the rows that were read through tx, also when
// work writes nothing or returns an error. An error from work is returned as by
// [Model.Modify]. Any other write with work's context gives [ErrInvalid]. Writing to a missing row gives [ErrNotFound], and creating one that is
// there [ErrExists]. A transaction holds at most 500 rows and 500 writes.
//
// With an [IdempotencyKey], a job that is delivered twice applies once: the
// second call gives [ErrAlreadyApplied], or the first receipt if its commit is
// the very same. A call that goes to other rows gives [ErrKeyReused].
//
// Ablo records the first run's rows but not its data, so only the rows are compared. A second run that
// reads a changed row still counts as the same job if it then writes less, creates rows under other
// ids, or follows an id that it read. If it could take a branch to other rows, Get those rows on every
// path. A run that writes nothing counts as done too, unless it read no row.
//
// One client's transactions that write the same row take turns, and work may run once more to find that
// out. A row that is written without being read is read before the commit, and that read is billed.
//
// If work reads several rows and writes nothing, they are read again to see that they were current
// together. That can miss a change that was undone, if the server gives no stamps for single rows or
// several of the rows are missing.
func (c *Client) Transact(ctx context.Context, work func(context.Context, *Tx) error, opts ...WriteOption) (Receipt, error) {
	o := collect(opts)
	o.Refuse(checkFunction(work == nil))
	return receiptOf(c.writes.Transact(ctx, engineWork(work), o))
}

// Tx is one round of [Client.Transact] or [Claim.Transact]. It is safe for concurrent use, and
// only until the function that was handed it returns.
type Tx struct{ core *write.Tx }

func engineWork(work func(context.Context, *Tx) error) write.Work {
	return func(ctx context.Context, tx *write.Tx) error { return work(ctx, &Tx{tx}) }
}

// TxModel is a model inside a transaction. Its writes are buffered until the
// commit; one that is refused fails the transaction, even if its error is ignored.
type TxModel[T any] struct{ core anyTxModel }

// anyTxModel is a [TxModel] without its type parameter, so that it is compiled once and not for each T.
type anyTxModel struct {
	model *anyModel
	tx    write.TxRows
}

// in returns the model inside tx. o is set for a Get or GetMany that was made with the transaction's context.
func (m *anyModel) in(tx *write.Tx, o pipeline.Options) anyTxModel {
	return anyTxModel{m, write.TxRows{Tx: tx, Client: m.client.writes, Model: m.name, Options: o}}
}

// In returns the model inside a transaction.
func (m *Model[T]) In(tx *Tx) TxModel[T] {
	return TxModel[T]{m.core.in(tx.core, pipeline.Options{})}
}

// Get reads a row, with the transaction's own writes applied, and makes the
// commit depend on it. A missing row gives [ErrNotFound], and must stay missing.
// Concurrent calls share a request.
func (m TxModel[T]) Get(ctx context.Context, id string) (Row[T], error) {
	return typedRow[T](m.core.get(ctx, id))
}

func (m anyTxModel) get(ctx context.Context, id string) (anyRow, error) {
	stored, err := m.tx.Read(ctx, id)
	if err != nil {
		return anyRow{}, err
	}
	return m.model.decodeRow(stored)
}

// GetMany is [TxModel.Get] for many rows, 50 to a request. Its results are those of [Model.GetMany].
func (m TxModel[T]) GetMany(ctx context.Context, ids []string) (rows []Row[T], missing []string, err error) {
	found, missing, err := m.core.getMany(ctx, ids)
	return typedRows[T](found), missing, err
}

func (m anyTxModel) getMany(ctx context.Context, ids []string) ([]anyRow, []string, error) {
	return m.model.readMany(ids, func(distinct []string) ([]rawRow, error) { return m.tx.ReadMany(ctx, distinct) })
}

// Create adds a row, and returns its id.
func (m TxModel[T]) Create(data T) (id string, err error) {
	return m.core.tx.Create(m.core.model.createOp(&data).core)
}

// Update sets some top-level fields of a row.
func (m TxModel[T]) Update(id string, set Fields) error {
	return m.core.tx.Write(m.core.model.updateOp(id, set).core)
}

// Modify reads a row, lets change edit it, and updates the fields that changed.
func (m TxModel[T]) Modify(ctx context.Context, id string, change func(*T) error) error {
	return m.core.tx.Modify(ctx, id, m.core.model.editor(anyChange(change), new(anyRow)))
}

// Delete removes a row.
func (m TxModel[T]) Delete(id string) error {
	return m.core.tx.Write(m.core.model.op(api.CommitActionDelete, id).core)
}
