package rowjson

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
)

func TestPlainEncodingAgreesWithEncodingJSON(t *testing.T) {
	values := []any{
		nil, true, false, "", "é", "\u2028", secretMask, 0, -7, int64(maxSafeInteger), int64(maxSafeInteger + 1), int64(math.MinInt64),
		0.0, 0.1, -1e-6, 9e-7, 1e15, 1e21, 1.0 / 3, math.NaN(), math.Inf(1), []int{1},
	}
	all := []map[string]any{nil, {}}
	for c := range 256 {
		text := string([]byte{'a', byte(c)})
		values, all = append(values, text), append(all, map[string]any{text: 1, "a": 2, "b": 3})
	}
	for _, value := range values {
		all = append(all, map[string]any{"z": value, "a": value, "B": 1})
	}
	taken := 0
	for _, fields := range all {
		got, plain := encodePlain(fields)
		if !plain {
			continue
		}
		taken++
		if want, err := Encode(fields); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%#v gave %s, want %s, %v", fields, got, want, err)
		}
	}
	if taken < 150 {
		t.Errorf("only %d of %d were plain", taken, len(all))
	}
}

func TestIsCompactAgreesWithEncodingJSON(t *testing.T) {
	for _, data := range []string{
		`{"a":"b c"}`, `{"a": 1}`, "[1,\n2]", `["\" ",1]`, `["\\", 1]`, `["\\"," "]`, `"<"`, `">"`, `"&"`, `"é"`, "\"\u2028\"", "\"\u2029\"", `1 `,
	} {
		copied, err := json.Marshal(json.RawMessage(data))
		if err != nil || IsCompact([]byte(data)) != (string(copied) == data) {
			t.Errorf("IsCompact(%q) = %v, but encoding/json gives %q, %v", data, IsCompact([]byte(data)), copied, err)
		}
	}
}
