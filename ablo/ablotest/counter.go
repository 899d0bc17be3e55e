package ablotest

import (
	"encoding/json"
	"errors"
	"strconv"
)

func safeInteger(raw json.RawMessage) (int64, error) {
	v := parseValue(string(raw))
	if v.kind != kindNumber || v.number > maxSafeInteger || v.number < -maxSafeInteger || v.number != float64(int64(v.number)) {
		return 0, errors.New("a count is an integer within 2^53-1 of zero")
	}
	return int64(v.number), nil
}

func checkCounter(value json.RawMessage) error {
	_, err := safeInteger(value)
	return err
}

func mergeIncrement(operation, _, current json.RawMessage, _ []acceptedEdit) (accepted, value json.RawMessage, err error) {
	amount, err := safeInteger(operation)
	if err != nil {
		return nil, nil, err
	}
	count, err := safeInteger(current)
	if err != nil {
		return nil, nil, err
	}
	value = strconv.AppendInt(nil, count+amount, 10)
	return operation, value, checkCounter(value)
}
