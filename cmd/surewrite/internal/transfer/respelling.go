package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo"
)

var errRespelled = errors.New("a spreadsheet may have taken the text for a number")

// respelling finds text that a spreadsheet saved as a number, such as 7 for 007. Only the stored rows can show that.
type respelling struct {
	table    *table
	isCSV    bool
	verbatim []string
}

func (r respelling) applies(field string) bool { return r.isCSV && !isAmong(field, r.verbatim) }

func respelledFault(field, written, stored string) error {
	return fmt.Errorf("%s is %q in the file and %q in the model, so %w: open the export with the column as text, or pass --verbatim %q if it is meant", field, written, stored, errRespelled, field)
}

// checkPatch refuses to change text to another spelling of the same number.
func (r respelling) checkPatch(old members, patch ablo.Fields) error {
	for _, name := range slices.Sorted(maps.Keys(patch)) {
		written, isText := patch[name].(string)
		stored := textOf(old[name])
		if isText && r.table.fields[name].Type == "string" && r.applies(name) && isSameNumber(written, stored) {
			return respelledFault(name, written, stored)
		}
	}
	return nil
}

func isSameNumber(a, b string) bool {
	if a == b || !plainNumber.MatchString(a) || !plainNumber.MatchString(b) {
		return false
	}
	x, xFits := new(big.Rat).SetString(a)
	y, yFits := new(big.Rat).SetString(b)
	return xFits && yFits && x.Cmp(y) == 0
}

// checkIDs refuses to create a row whose id is that of a stored row without its leading zeros.
func (r respelling) checkIDs(ctx context.Context, rows *spool) error {
	if !r.applies("id") {
		return nil
	}
	var widths []int
	var batch []record
	for row, err := range rows.all() {
		if err != nil {
			return err
		}
		if !isDigits(row.id) {
			continue
		}
		if widths == nil {
			if widths, err = r.paddedWidths(ctx); err != nil || len(widths) == 0 {
				return err
			}
		}
		if batch = append(batch, record{line: row.line, id: row.id}); len(batch) < upsertBatch {
			continue
		}
		if err := r.checkBatch(ctx, batch, widths); err != nil {
			return err
		}
		batch = batch[:0]
	}
	return r.checkBatch(ctx, batch, widths)
}

// paddedWidths returns the lengths of the ids with leading zeros among the lowest, which is where they sort.
func (r respelling) paddedWidths(ctx context.Context) (widths []int, err error) {
	const sample = 100
	for row, err := range r.table.All(ctx, ablo.Query{OrderBy: "id", Limit: sample}) {
		if err != nil {
			return nil, err
		}
		if isDigits(row.ID) && row.ID[0] == '0' && len(row.ID) > 1 && !slices.Contains(widths, len(row.ID)) {
			widths = append(widths, len(row.ID))
		}
	}
	return widths, nil
}

func (r respelling) checkBatch(ctx context.Context, batch []record, widths []int) error {
	shortened := map[string]record{} // by the id that the row may have had
	var ids []string
	for _, row := range batch {
		for _, width := range widths {
			if width > len(row.id) {
				padded := strings.Repeat("0", width-len(row.id)) + row.id
				shortened[padded] = row
				ids = append(ids, padded, row.id)
			}
		}
	}
	if len(ids) == 0 {
		return nil
	}
	slices.Sort(ids)
	found, missing, err := r.table.GetMany(ctx, slices.Compact(ids))
	if err != nil {
		return err
	}
	for _, stored := range found {
		if row, isPadded := shortened[stored.ID]; isPadded && slices.Contains(missing, row.id) {
			return fmt.Errorf("line %d: %w", row.line, respelledFault("id", row.id, stored.ID))
		}
	}
	return nil
}
