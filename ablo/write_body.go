package ablo

import (
	"encoding/json"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// encodeWrite gives the bytes of json.Marshal, which would parse a row's data
// a second time. A write of one row with no guard is put together without it.
func encodeWrite(body any) ([]byte, error) {
	row, ok := body.(*api.ModelWrite)
	if !ok || !isDataAndKey(row) || !rowjson.IsCompact(row.Data) || !rowjson.IsPlainText(row.IdempotencyKey) {
		return json.Marshal(body)
	}
	const beforeData, beforeKey, end = `{"data":`, `,"idempotencyKey":"`, `"}`
	encoded := make([]byte, 0, len(beforeData+beforeKey+end)+len(row.Data)+len(row.IdempotencyKey))
	encoded = append(append(encoded, beforeData...), row.Data...)
	encoded = append(append(encoded, beforeKey...), row.IdempotencyKey...)
	return append(encoded, end...), nil
}

// isDataAndKey reports whether body has these two members and no other.
func isDataAndKey(body *api.ModelWrite) bool {
	return len(body.Data) > 0 && body.IdempotencyKey != "" && body.ID == "" && body.Claim == "" && body.FenceToken == nil &&
		body.OnStale == "" && body.ReadAt == nil && len(body.Reads) == 0 && len(body.Track) == 0
}
