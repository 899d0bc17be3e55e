package api

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// UnmarshalJSON moves the numbers among enumValues to EnumNumbers. Ablo lists a
// numeric enum's values there, though its own document allows only strings.
func (f *SchemaField) UnmarshalJSON(data []byte) error {
	type plain SchemaField
	wire := struct {
		*plain
		EnumValues []json.RawMessage `json:"enumValues"`
	}{plain: (*plain)(f)}
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	for _, value := range wire.EnumValues {
		var text string
		var number float64
		switch {
		case string(value) == "null": // IsOptional says the same
		case json.Unmarshal(value, &text) == nil:
			f.EnumValues = append(f.EnumValues, text)
		case json.Unmarshal(value, &number) == nil:
			f.EnumNumbers = append(f.EnumNumbers, number)
		default:
			return fmt.Errorf("the enum value %.40s is neither text nor a number", value)
		}
	}
	return nil
}

// MarshalJSON writes the field as the server does, with EnumNumbers among enumValues.
func (f SchemaField) MarshalJSON() ([]byte, error) {
	type plain SchemaField
	var values []json.RawMessage
	for _, text := range f.EnumValues {
		quoted, _ := json.Marshal(text) // a string always encodes
		values = append(values, quoted)
	}
	for _, number := range f.EnumNumbers {
		values = append(values, strconv.AppendFloat(nil, number, 'g', -1, 64))
	}
	return json.Marshal(struct {
		plain
		EnumValues []json.RawMessage `json:"enumValues,omitempty"`
	}{plain(f), values})
}
