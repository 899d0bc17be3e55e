package rowjson

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"

	"github.com/surewrite/surewrite"
)

var secretType = reflect.TypeFor[surewrite.Secret]()

// describer walks a Go value beside its JSON, and fills in each node's goValue.
type describer struct {
	// intoInterfaces looks for structs in them. A decoder puts none there, but an edit may.
	intoInterfaces bool
}

func (d describer) describe(n *node, v reflect.Value, custom bool) {
	for (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface && d.intoInterfaces) && !v.IsNil() {
		// Pointers to empty structs may all be equal, so they identify nothing.
		if v.Kind() == reflect.Pointer && v.Elem().Kind() == reflect.Struct && v.Type().Elem().Size() > 0 && n.isObject() && v.CanInterface() {
			n.pointer = v.Interface()
		}
		v = v.Elem()
	}
	facts := factsOf(v.Type())
	n.goType, n.custom = v.Type(), custom || facts.decodesItself || facts.encodesItself
	switch {
	case v.Type() == secretType && v.CanInterface():
		n.secret = v.Interface().(surewrite.Secret).Reveal()
	case facts.encodesItself && v.Kind() == reflect.Struct:
		d.describeOwnEncoding(n, v)
	case facts.encodesItself || v.Kind() == reflect.Interface:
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
			for inner := range child.all() {
				inner.goType, inner.custom = n.goType, n.custom
			}
		}
	}
}

// describeOwnEncoding goes into the fields that a struct's MarshalJSON passes on
// unchanged, whether as its members or, as an optional value does, as the whole.
func (d describer) describeOwnEncoding(n *node, v reflect.Value) {
	for _, f := range fieldsOf(v.Type()) {
		value, reachable := f.in(v)
		if !reachable {
			continue
		}
		encoded, _ := f.encode(value) // a field that does not encode matches nothing
		if bytes.Equal(encoded, n.raw) {
			d.describe(n, value, true)
			return
		}
		if member := n.member(f.name); member != nil && bytes.Equal(encoded, member.raw) {
			d.describe(member, value, true)
		}
	}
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
		// A value in a map is not addressable, so a copy is described.
		value := reflect.New(v.Type().Elem()).Elem()
		value.Set(v.MapIndex(key))
		d.describe(child, value, n.custom)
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
