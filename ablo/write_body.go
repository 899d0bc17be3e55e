package ablo

import (
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// withRowBody is req.WithJSON(row). That would parse the row's data a second
// time, so a write with no guard is put together without it.
func withRowBody(req request, row *api.ModelWrite) request {
	if !isDataAndKey(row) || !rowjson.IsCompact(row.Data) || !rowjson.IsPlainText(row.IdempotencyKey) {
		return req.WithJSON(*row)
	}
	const beforeData, beforeKey, end = `{"data":`, `,"idempotencyKey":"`, `"}`
	encoded := make([]byte, 0, len(beforeData+beforeKey+end)+len(row.Data)+len(row.IdempotencyKey))
	encoded = append(append(encoded, beforeData...), row.Data...)
	encoded = append(append(encoded, beforeKey...), row.IdempotencyKey...)
	req.Body = append(encoded, end...)
	return req
}

// isDataAndKey reports whether body has these two members and no other.
func isDataAndKey(body *api.ModelWrite) bool {
	return len(body.Data) > 0 && body.IdempotencyKey != "" && body.ID == "" && body.Claim == "" && body.FenceToken == nil &&
		body.OnStale == "" && body.ReadAt == nil && len(body.Reads) == 0 && len(body.Track) == 0
}
