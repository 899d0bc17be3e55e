package rowjson

import (
	"bytes"
	"iter"
	"reflect"
	"strconv"
	"strings"
)

// node is one JSON value in a parsed row.
type node struct {
	raw        []byte
	offset     int    // of raw in the row
	name       string // of the member that holds it, if its parent is an object
	quotedName []byte
	index      int // among its parent's children
	parent     *node
	children   []*node
	byName     map[string]*node // made on first use, for large objects

	goValue
	storage

	// origin is the node before the edit that this one, after it, comes from.
	// heir is the reverse.
	origin, heir *node
	// intact says that the edit changed nothing between origin and this node.
	intact bool
}

// goValue is what the Go value behind a node adds to its JSON.
type goValue struct {
	// goType is the value's type. Inside a value that encodes itself, it is that value's.
	goType reflect.Type
	// pointer is the pointer to a struct through which the value was reached, if there is one.
	pointer any
	// omitted marks a field that omitempty or omitzero left out. The node has its value all the same.
	omitted bool
	// custom says that a method of the caller's stands between the stored JSON and this.
	custom bool
	secret string // the text behind a Secret's mask
}

// parse takes valid JSON.
func parse(data []byte) *node {
	root, _ := parseAt(data, nextToken(data, 0))
	return root
}

func parseAt(data []byte, start int) (n *node, end int) {
	n = &node{offset: start}
	switch data[start] {
	case '{', '[':
		i := nextToken(data, start+1)
		for data[i] != '}' && data[i] != ']' {
			var name []byte
			if data[start] == '{' {
				name = data[i:stringEnd(data, i)]
				i = nextToken(data, i+len(name))
			}
			child, childEnd := parseAt(data, i)
			n.adopt(child, name)
			i = nextToken(data, childEnd)
		}
		end = i + 1
	default:
		end = valueEnd(data, start)
	}
	n.raw = data[start:end]
	return n, end
}

// adopt adds a last child, which has a name if n is an object.
func (n *node) adopt(child *node, quotedName []byte) {
	if quotedName != nil {
		child.name, child.quotedName = unquote(quotedName), quotedName
	}
	child.parent, child.index = n, len(n.children)
	n.children = append(n.children, child)
	if n.byName != nil {
		n.byName[child.name] = child
	}
}

func (n *node) isObject() bool { return n != nil && n.raw[0] == '{' }
func (n *node) isList() bool   { return n != nil && n.raw[0] == '[' }
func (n *node) isString() bool { return n.raw[0] == '"' }
func (n *node) isNull() bool   { return n.raw[0] == 'n' }
func (n *node) isScalar() bool { return !n.isObject() && !n.isList() }

// isRecord reports whether n is an object that can have unseen members. A Go map sees all of its own.
func (n *node) isRecord() bool { return n.isObject() && !n.isGoMap() }

func (n *node) isGoMap() bool {
	kind := n.goType.Kind()
	return (kind == reflect.Map || kind == reflect.Interface) && !hasOwnEncoding(n.goType)
}

func (n *node) equals(other *node) bool {
	return bytes.Equal(n.raw, other.raw) && n.secret == other.secret
}

func (n *node) spelling() string { return string(n.raw) }

// member returns the named member, or nil if n is no object or lacks it.
func (n *node) member(name string) *node {
	const mostToScan = 16
	if !n.isObject() {
		return nil
	}
	if len(n.children) <= mostToScan {
		for _, child := range n.children {
			if child.name == name {
				return child
			}
		}
		return nil
	}
	if n.byName == nil {
		n.byName = make(map[string]*node, len(n.children))
		for _, child := range n.children {
			n.byName[child.name] = child
		}
	}
	return n.byName[name]
}

// foldedMembers indexes an object's members as encoding/json matches them, without regard to case.
func (n *node) foldedMembers() map[string]*node {
	folded := make(map[string]*node, len(n.children))
	for _, child := range n.children {
		folded[foldCase(child.name)] = child
	}
	return folded
}

// foldCase goes through upper case, since some letters have two lower-case forms.
func foldCase(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// all yields n and everything in it, parents first.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(yield) }
}

// inner yields everything in n, parents first.
func (n *node) inner() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		n.walk(func(inner *node) bool { return inner == n || yield(inner) })
	}
}

func (n *node) walk(yield func(*node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, child := range n.children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// path spells n's place in the row, such as items[2].price.
func (n *node) path() string {
	switch {
	case n.parent == nil:
		return ""
	case n.parent.isList():
		return n.parent.path() + "[" + strconv.Itoa(n.index) + "]"
	case n.parent.parent == nil:
		return n.name
	}
	return n.parent.path() + "." + n.name
}
