package rowjson

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/surewrite/surewrite/internal/secret"
)

var secretType = reflect.TypeFor[secret.String]()

// address is a place in memory. A struct and its first field share one, so it
// includes the type. The pointer is only compared, and keeps the place from being used again.
type address struct {
	pointer unsafe.Pointer
	goType  reflect.Type
}

// describer walks a Go value beside its JSON, and fills in each node's goValue.
type describer struct {
	// separateStrings gives each string memory of its own, since decoders let equal strings share theirs.
	separateStrings bool
}

func (d describer) describe(n *node, v reflect.Value, custom bool) {
	if v.Kind() == reflect.Pointer && !v.IsNil() {
		n.byPointer = true
		if v.Type().Elem().Size() > 0 { // all empty values have one address
			n.address = address{v.UnsafePointer(), v.Type()}
		}
	}
	for v.Kind() == reflect.Pointer && !v.IsNil() {
		v = v.Elem()
	}
	facts := factsOf(v.Type())
	n.goType, n.custom = v.Type(), custom || facts.decodesItself
	if !n.byPointer {
		n.address = d.addressOf(v)
	}
	if v.Type() == secretType && v.CanInterface() {
		n.secret = v.Interface().(secret.String).Reveal()
	}
	switch {
	case facts.encodesItself || v.Kind() == reflect.Interface:
		for inner := range n.all() {
			inner.goType, inner.custom = v.Type(), n.custom || facts.encodesItself
		}
	case n.isList():
		for i, child := range n.children {
			d.describe(child, v.Index(i), n.custom)
		}
	case n.isObject() && v.Kind() == reflect.Map:
		d.describeMap(n, v)
	case n.isObject():
		d.describeStruct(n, v)
	}
	// What reflection did not reach is known by its JSON alone.
	for _, child := range n.children {
		if child.goType == nil {
			d.describe(child, reflect.ValueOf(new(any)).Elem(), true)
		}
	}
}

// addressOf returns the zero address for a value that points nowhere.
func (d describer) addressOf(v reflect.Value) address {
	switch kind := v.Kind(); {
	case kind == reflect.String && v.Len() > 0:
		if d.separateStrings && v.CanSet() {
			v.SetString(strings.Clone(v.String()))
		}
	case kind == reflect.Slice && v.Cap() > 0:
	case kind == reflect.Map && !v.IsNil():
	default:
		return address{}
	}
	return address{v.UnsafePointer(), v.Type()}
}

func (d describer) describeStruct(n *node, v reflect.Value) {
	for _, f := range fieldsOf(v.Type()) {
		value, reachable := f.in(v)
		child := n.member(f.name)
		if reachable && child == nil && f.omittable {
			child = omittedNode(f, value)
			n.adopt(child, quote(f.name))
		}
		if reachable && child != nil {
			d.describe(child, value, n.custom)
		}
	}
}

// omittedNode stands for a field that was left out. A zero value that refuses to encode counts as null.
func omittedNode(f field, value reflect.Value) *node {
	encoded, err := f.encode(value)
	if err != nil {
		encoded = null
	}
	n := parse(encoded)
	n.omitted = true
	return n
}

func (d describer) describeMap(n *node, v reflect.Value) {
	if !v.CanInterface() {
		return
	}
	for _, key := range v.MapKeys() {
		child := n.member(keyName(key))
		if child == nil {
			continue
		}
		// A value in a map cannot be changed in place, so its strings are separated in a copy.
		value := reflect.New(v.Type().Elem()).Elem()
		value.Set(v.MapIndex(key))
		d.describe(child, value, n.custom)
		if d.separateStrings {
			v.SetMapIndex(key, value)
		}
	}
}

// keyName spells a map's key as encoding/json does.
func keyName(key reflect.Value) string {
	marshaler, isText := reflect.TypeAssert[encoding.TextMarshaler](key)
	switch {
	case key.Kind() == reflect.String:
		return key.String()
	case isText && (key.Kind() != reflect.Pointer || !key.IsNil()):
		text, _ := marshaler.MarshalText() // the map has encoded once already
		return string(text)
	case key.CanInt():
		return fmt.Sprint(key.Int())
	case key.CanUint():
		return fmt.Sprint(key.Uint())
	}
	return ""
}
