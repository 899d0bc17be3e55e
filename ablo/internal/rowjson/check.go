package rowjson

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/surewrite/surewrite"
)

// maxSafeInteger is the end of the range in which a double, which is Ablo's number, holds every integer.
const maxSafeInteger = 1<<53 - 1

var (
	errInvalidText = errors.New("the text is not valid UTF-8")
	errNUL         = errors.New("the text holds a NUL character, which the database cannot store: remove it, or store the text in base64")
	errOddZone     = errors.New("the time's zone has an offset with seconds, which JSON would drop: store its UTC()")
	secretMask     = fmt.Sprint(surewrite.Secret{})
	errSecret      = errors.New(`a Secret would be stored as "` + secretMask + `": pass its Reveal() to store the text`)
)

// valueCheck refuses JSON that would be stored as another value than source,
// the Go value that it was encoded from. The JSON gives a quick sign of each
// fault, and only then is source searched.
type valueCheck struct {
	source any
	found  *findings
}

// all checks every value in encoded.
func (c *valueCheck) all(encoded []byte) error {
	if err := c.texts(encoded); err != nil {
		return err
	}
	return eachScalar(encoded, c.scalar)
}

// texts refuses NUL, and bytes that are not UTF-8. Encoders replace those with U+FFFD, escaped or not.
func (c *valueCheck) texts(encoded []byte) error {
	if !mayHideInvalidText(encoded) {
		return nil
	}
	return eachScalar(encoded, func(text []byte) error {
		if !utf8.Valid(text) || hasLoneSurrogate(text) || hasReplacement(text) && c.findings().invalidText {
			return errInvalidText
		}
		if bytes.Contains(text, []byte(`\u0000`)) && strings.ContainsRune(unquote(text), 0) {
			return errNUL
		}
		return nil
	})
}

// scalar refuses a Secret's mask, and a number or a time that would be rounded.
func (c *valueCheck) scalar(encoded []byte) error {
	switch first := encoded[0]; {
	case first == '"':
		if string(encoded) == `"`+secretMask+`"` && c.findings().secret {
			return errSecret
		}
		if mayHaveOddZone(encoded) && c.findings().oddZone {
			return errOddZone
		}
	case first == '-' || first >= '0' && first <= '9':
		return c.number(encoded)
	}
	return nil
}

func (c *valueCheck) number(encoded []byte) error {
	const digitsThatAlwaysFit = 15
	if len(encoded) <= digitsThatAlwaysFit && !bytes.ContainsAny(encoded, "eE") {
		return nil
	}
	number := string(encoded)
	double, err := strconv.ParseFloat(number, 64)
	switch {
	// An integer type that is out of range is refused even where this value would survive, since its neighbours would not.
	case math.Abs(double) > maxSafeInteger && c.findings().wideIntegers[number]:
		return fmt.Errorf("the integer %s is beyond ±(2^53-1), which Ablo cannot hold: store it as a string", number)
	case err != nil || digitsOf(number) != digitsOf(strconv.FormatFloat(double, 'e', -1, 64)):
		return fmt.Errorf("Ablo's numbers are doubles, and would turn %.40s into %v: store it as a string", number, double) //nolint:staticcheck // a name
	}
	return nil
}

// digitsOf returns the significant digits of a number.
func digitsOf(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

func (c *valueCheck) findings() *findings {
	if c.found == nil {
		c.found = search(c.source)
	}
	return c.found
}

// eachScalar calls check on every name, string and number, and adds the top-level field to its error.
func eachScalar(encoded []byte, check func([]byte) error) error {
	var field []byte
	depth := 0
	for i := 0; i < len(encoded); {
		start := i
		switch encoded[i] {
		case '{', '[':
			depth++
			i++
			continue
		case '}', ']':
			depth--
			i++
			continue
		case ',', ':':
			i++
			continue
		}
		i = valueEnd(encoded, start)
		if depth == 1 && encoded[i] == ':' {
			field = encoded[start:i]
		}
		if err := check(encoded[start:i]); err != nil && field != nil {
			return &FieldError{unquote(field), err}
		} else if err != nil {
			return err
		}
	}
	return nil
}

func mayHideInvalidText(encoded []byte) bool {
	return !utf8.Valid(encoded) || bytes.Contains(encoded, []byte(`\u`)) || bytes.Contains(encoded, []byte("\ufffd"))
}

func hasReplacement(text []byte) bool {
	return bytes.Contains(text, []byte(`\ufffd`)) || bytes.Contains(text, []byte("\ufffd"))
}

// hasLoneSurrogate finds half of a UTF-16 pair, which raw JSON can spell and no database can store.
func hasLoneSurrogate(text []byte) bool {
	escapeAt := func(i int) rune {
		if !bytes.HasPrefix(text[i:], []byte(`\u`)) {
			return 0
		}
		unit, _ := strconv.ParseUint(string(text[i+2:i+6]), 16, 16) // the JSON is valid
		return rune(unit)
	}
	const escapeLength = len(`\u0000`)
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			continue
		}
		if first := escapeAt(i); utf16.IsSurrogate(first) {
			i += escapeLength
			if utf16.DecodeRune(first, escapeAt(i)) == utf8.RuneError {
				return true
			}
		}
		i++ // what follows a backslash starts no escape
	}
	return false
}
