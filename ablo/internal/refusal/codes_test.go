package refusal

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestCodesMatchThePublishedTable(t *testing.T) {
	table, err := os.ReadFile("../../../../shared/ablo/error-codes.tsv")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("Ablo's published table is not here")
	}
	if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")[1:]
	if len(rows) != 288 {
		t.Fatalf("read %d codes, want 288", len(rows))
	}
	for _, row := range rows {
		columns := strings.Split(row, "\t")
		status, _ := strconv.Atoi(columns[1]) // blank for client-side codes
		want := codeInfo{status: status, retryable: columns[2] == "yes"}
		if got, known := lookupCode(columns[0]); !known || got != want {
			t.Errorf("%s: got %+v, known %v; want %+v", columns[0], got, known, want)
		}
	}
}

func TestLaterAndUnknownCodes(t *testing.T) {
	for code, want := range map[string]codeInfo{
		"decision_contended":                {409, true},
		"entity_already_exists":             {409, false},
		"apikey_rotation_expired":           {401, false},
		"subscription_delivery_unavailable": {503, true},
		"source_signature_invalid":          {401, false},
		"source_api_key_missing":            {401, false},
		"source_id_missing":                 {401, false},
		"no_such_code":                      {},
		"":                                  {},
	} {
		if got, known := lookupCode(code); got != want || known != (want != codeInfo{}) {
			t.Errorf("%q: got %+v, known %v; want %+v", code, got, known, want)
		}
	}
}
