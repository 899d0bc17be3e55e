package transfer

import (
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var (
	plainNumber       = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	thousandsOrPlaces = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
	groupedNumber     = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([, '’\x{a0}\x{202f}]\d{3})+(\.\d*)?$`)
	groupMarks        = strings.NewReplacer(",", "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
	swapMarks         = strings.NewReplacer(",", ".", ".", ",")
)

var errDecimalMark = errors.New("may have decimals or thousands: pass --decimal . or --decimal ,")

// number returns a cell as JSON. It takes the point in 1.234 for a decimal mark, which decimalMarks checks against the other cells.
func (n notation) number(cell string) (string, error) {
	if small, err := strconv.ParseInt(cell, 10, 32); err == nil {
		return strconv.FormatInt(small, 10), nil
	}
	if n.decimal == "" && strings.Contains(cell, ",") && thousandsOrPlaces.MatchString(cell) {
		return "", errDecimalMark
	}
	readings := []string{cell, swapMarks.Replace(cell)}
	switch n.decimal {
	case ".":
		readings = readings[:1]
	case ",":
		readings = readings[1:]
	}
	for _, text := range readings {
		if groupedNumber.MatchString(text) {
			text = groupMarks.Replace(text)
		}
		if plainNumber.MatchString(text) {
			return storableNumber(text)
		}
	}
	return "", errors.New("is not a number such as -1234.5")
}

// exactDouble returns a decimal as JSON, unless Ablo's doubles would round it.
func exactDouble(decimal string) (string, error) {
	errRounded := errors.New("has a number that Ablo would round: store it as text")
	double, err := strconv.ParseFloat(decimal, 64)
	if err != nil {
		return "", errRounded
	}
	stored, _ := json.Marshal(double) // it is finite
	if string(stored) == decimal {
		return decimal, nil
	}
	written, ok := new(big.Rat).SetString(decimal)
	read, _ := new(big.Rat).SetString(string(stored))
	if !ok || written.Cmp(read) != 0 {
		return "", errRounded
	}
	return string(stored), nil
}

// storableNumber is exactDouble, but also takes a fraction that is a double printed with
// more digits than it needs, as C and NumPy print 0.1 as 0.10000000000000001.
func storableNumber(decimal string) (string, error) {
	stored, rounded := exactDouble(decimal)
	if rounded == nil {
		return stored, nil
	}
	double, err := strconv.ParseFloat(decimal, 64)
	if err != nil || double == 0 {
		return "", rounded
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(decimal), "e")
	digits := len(strings.TrimLeft(strings.Replace(mantissa, ".", "", 1), "+-0"))
	written, ok := new(big.Rat).SetString(decimal)
	printed, _ := new(big.Rat).SetString(strconv.FormatFloat(double, 'e', digits-1, 64))
	if !ok || written.IsInt() || written.Cmp(printed) != 0 {
		return "", rounded
	}
	shortest, err := json.Marshal(double)
	return string(shortest), err
}

// storableNumbers applies storableNumber at any depth of valid JSON. Exact numbers keep their spelling.
func storableNumbers(value string) (string, error) {
	if value[0] == '"' || len(value) < 16 && !strings.ContainsAny(value, "eE") {
		return value, nil
	}
	var respelled strings.Builder
	copied := 0
	tokens := json.NewDecoder(strings.NewReader(value))
	tokens.UseNumber()
	for token, end := tokens.Token(); end == nil; token, end = tokens.Token() {
		number, isNumber := token.(json.Number)
		if !isNumber {
			continue
		}
		if _, err := exactDouble(number.String()); err == nil {
			continue
		}
		shortest, err := storableNumber(number.String())
		if err != nil {
			return "", err
		}
		after := int(tokens.InputOffset())
		respelled.WriteString(value[copied:after-len(number)] + shortest)
		copied = after
	}
	return respelled.String() + value[copied:], nil
}
