package write

import (
	"fmt"
	"log/slog"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// nameRow has the span's line in the log name the row, should the write go wrong.
func (w *Write) nameRow(span *pipeline.Span, id string) {
	w.noteClaims(span)
	if span != nil && id != "" {
		span.NameRows(func() slog.Attr { return slog.String("row", id) })
	}
}

// nameRows is nameRow for a commit. Its record has the rows that the line leaves out.
func (w *Write) nameRows(span *pipeline.Span, ops []api.CommitOperation) {
	const mostNamed = 20
	if span == nil {
		return
	}
	w.noteClaims(span)
	span.NameRows(func() slog.Attr {
		var rows []string
		for _, op := range ops[:min(len(ops), mostNamed)] {
			rows = append(rows, op.Model+"/"+op.ID)
		}
		if len(ops) > mostNamed {
			rows = append(rows, fmt.Sprint("and ", len(ops)-mostNamed, " more"))
		}
		return slog.Any("rows", rows)
	})
}

// noteClaims keeps the line of a write under a claim from offering a resume. Only the claim's participant could use its key.
func (w *Write) noteClaims(span *pipeline.Span) {
	if len(w.under) > 0 {
		span.CannotBeResumed()
	}
}
