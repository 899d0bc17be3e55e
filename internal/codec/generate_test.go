package codec

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

var (
	numbers = strings.Fields(`0 -0 1 -1 7 01 +1 1. .5 - 1.0 1.5 -0.0 1e2 1E+2 1e-400 1e39 1e309 0x10 1_0 NaN
		127 128 -128 -129 255 256 32768 65536 2147483647 2147483648 -2147483649 4294967296 9007199254740993
		9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809 18446744073709551615
		18446744073709551616 28446744073709551616 123456789012345678901234567890 3.4028235e38 3.4028236e38
		1.00000005960464477539062500000001 4.9e-324 2.2250738585072011e-308 0.1234567890123456789`)
	pieces = []string{
		"", "a", "A", " ", "null", "true", "é", "日本", "😀", "aGk=", "aGk", strings.Repeat("x", 31), strings.Repeat("é", 40),
		`\n`, `\"`, `\\`, `\/`, `\u0000`, `\u0041`, `\ud83d\ude00`, `\ud83d`, `\ude00`, `\ud83d\u0041`, `\ufffd`,
		"\xff", "\xc3", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xc0\x80", "\x7f", "\u2028",
	}
	texts = []string{
		"2026-01-02T03:04:05Z", "2026-01-02T03:04:05.123+01:00", `2026-01-02T03:04:05\u005a`, "2026-13-02T03:04:05Z",
		"10.0.0.1", "6ba7b810-9dad-11d1-80b4-00c04fd430c8", "true", "null",
	}
	damage = []string{
		"\x00", "\x01", "\x1f", "\n", "\t", "\f", "\xff", "\ufeff", " ", ",", ":", `"`, `\`, `\x`, `\u12`, `\'`,
		"{", "}", "[", "]", "0", "-", ".", "e", "null", "/**/",
	}
)

// generator writes JSON that mostly fits a type.
type generator struct{ *rand.Rand }

func seeded(seed int) generator { return generator{rand.New(rand.NewPCG(uint64(seed), 1))} }

func pick[T any](g generator, from []T) T { return from[g.IntN(len(from))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) several(open, end string, item func() string) string {
	items := make([]string, g.IntN(4))
	for i := range items {
		items[i] = item()
	}
	space := pick(g, []string{"", "", " ", "\r\n\t"})
	return open + space + strings.Join(items, space+","+space) + space + end
}

func (g generator) number() string {
	if g.oneIn(3) {
		return strconv.FormatFloat(g.NormFloat64()*1e3, pick(g, []byte("ef")), g.IntN(20)-1, 64)
	}
	return pick(g, numbers)
}

func (g generator) text() string {
	switch g.IntN(6) {
	case 0:
		return `"` + pick(g, texts) + `"`
	case 1:
		return `"` + g.number() + `"`
	}
	return `"` + pick(g, pieces) + pick(g, pieces) + pick(g, pieces) + `"`
}

func (g generator) key(name string) string {
	switch g.IntN(10) {
	case 0:
		name = strings.ToUpper(name)
	case 1:
		name = strings.ToLower(name)
	case 2: // the Kelvin sign and the long s fold to ASCII letters
		name = strings.NewReplacer("k", "\u212a", "K", `\u212a`, "s", "ſ", "Σ", "ς").Replace(name)
	case 3:
		runes := []rune(name)
		name = fmt.Sprintf(`\u%04x%s`, runes[0], string(runes[1:]))
	case 4:
		name += pick(g, pieces)
	}
	return `"` + name + `"`
}

func (g generator) value(t reflect.Type, depth int) string {
	if depth == 0 || g.oneIn(10) {
		return "null"
	}
	if t.Kind() == reflect.Interface || g.oneIn(12) {
		t = pick(g, []reflect.Type{of[bool](), of[int](), of[string](), of[[]any](), of[map[string]any]()})
	}
	if _, isText := reflect.PointerTo(t).MethodByName("UnmarshalText"); (isText || t == of[[]byte]()) && !g.oneIn(4) {
		return g.text()
	}
	switch t.Kind() {
	case reflect.Bool:
		return strconv.FormatBool(g.oneIn(2))
	case reflect.String:
		return g.text()
	case reflect.Pointer:
		return g.value(t.Elem(), depth)
	case reflect.Slice, reflect.Array:
		return g.several("[", "]", func() string { return g.value(t.Elem(), depth-1) })
	case reflect.Map:
		return g.several("{", "}", func() string {
			return pick(g, []string{`"1"`, g.text()}) + ":" + g.value(t.Elem(), depth-1)
		})
	case reflect.Struct:
		fields := append(reflect.VisibleFields(t), reflect.StructField{Name: "unknown", Type: of[any]()})
		return g.several("{", "}", func() string { return g.member(pick(g, fields), depth-1) })
	}
	return g.number()
}

func (g generator) member(field reflect.StructField, depth int) string {
	name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
	value := g.value(field.Type, depth)
	if options == "string" && !g.oneIn(4) {
		value = strconv.Quote(pick(g, []string{"", "", "", " "}) + value + pick(g, []string{"", "", "", " "}))
	}
	return g.key(cmp.Or(name, field.Name)) + ":" + value
}

// document damages one value in three.
func (g generator) document(t reflect.Type) []byte {
	data := []byte(g.value(t, 5))
	if g.oneIn(3) {
		at := g.IntN(len(data) + 1)
		data = slices.Replace(data, at, min(at+g.IntN(2), len(data)), []byte(pick(g, damage))...)
	}
	return data
}

// structType builds a type that the program was not compiled with.
func (g generator) structType(depth int) reflect.Type {
	fields := make([]reflect.StructField, 1+g.IntN(20/(depth*depth+1)))
	for i := range fields {
		t := pick(g, leaves)
		if depth < 2 && g.oneIn(6) {
			t = g.structType(depth + 1)
		}
		t = pick(g, []reflect.Type{t, t, reflect.PointerTo(t), reflect.SliceOf(t), reflect.MapOf(of[string](), t)})
		tag := pick(g, []reflect.StructTag{"", "", "", `json:"same"`, `json:"Same"`, `json:"f0,omitempty"`})
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: t, Tag: tag}
	}
	return reflect.StructOf(fields)
}
